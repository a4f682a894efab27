//! The phases of a plan: explore, approve, execute.
//!
//! Each change of phase is said in a message, and the gate enforces it. The system prompt and the
//! tools stay the same, so a local server need not read the conversation again.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use stratum_agent::{Agent, Halt, Hook, Output, Phase};
use stratum_hub::bus::{Authority, PlanRequest};
use stratum_kit::text::count;
use stratum_kit::{Caller, lock};
use stratum_plan::{Board, Draft};
use stratum_protocol::message::Message;
use stratum_protocol::plan::{Plan, Stage, Step};
use stratum_protocol::{Event, Outcome, Question, Reply, Review, Stop};
use stratum_sessions::Record;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;

/// In a row, with no step finished between them.
const MAX_REMINDERS: usize = 2;

const PLAN_MODE: &str = "PLAN MODE: you cannot change anything yet. Study the task with the tools, then call \
    present_plan with a few concrete steps, the last of which checks the result.";
const PLAN_MODE_IS_OVER: &str = "Plan mode is over.";
const PRESENT_PLAN: &str =
    "Call present_plan now, with summary and steps. A plan written as text does not count.";
const FOLLOW_PLAN: &str = "Do the open steps in order. Call update_plan with in_progress when you begin one, \
    and with done or skipped when it is over.";

pub struct Planning {
    board: Board,
    feed: Arc<Feed>,
    state: Mutex<State>,
    request: PlanRequest,
}

#[derive(Default)]
struct State {
    /// The model has been told where the plan stands, since the session was opened or rewound.
    is_known: bool,
    /// The plan as the last turn left it. While it is the same, the user may be asking about something else.
    resting: Option<Plan>,
    reminders: usize,
    /// At the latest reminder.
    open_steps: usize,
}

impl Planning {
    pub fn new(plan: Plan, feed: &Arc<Feed>) -> Self {
        let listener = Arc::clone(feed);
        let board = Board::new(plan, move |plan| {
            listener.record(Record::Plan { plan: Cow::Borrowed(plan) });
            listener.emit(Event::Plan(plan.clone()));
        });
        Self {
            board,
            feed: Arc::clone(feed),
            request: PlanRequest::default(),
            state: Mutex::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.board.stage().is_open()
    }

    /// The next request is the task.
    pub fn begin(&self) {
        self.board.begin();
        *lock(&self.state) = State::default();
    }

    /// After a rewind. The session's file has this plan already.
    pub fn restore(&self, plan: Plan) {
        self.board.restore(plan.clone());
        *lock(&self.state) = State::default();
        self.feed.emit(Event::Plan(plan));
    }

    /// Takes up the open plan where it stands, perhaps with a word from the user.
    pub fn resume(&self, agent: &mut Agent, words: Option<String>) {
        *lock(&self.state) = State { is_known: true, ..State::default() };
        self.remind_of_plan(agent);
        if let Some(words) = words {
            agent.say(Message::user(words));
        }
    }

    pub fn drop_plan(&self, agent: &mut Agent) {
        self.board.enter(Stage::None);
        agent.say(Message::note(format!(
            "[The user has dropped the plan.]\nDo none of it. {PLAN_MODE_IS_OVER}"
        )));
    }

    fn remind_of_plan(&self, agent: &mut Agent) {
        if let Some(recap) = self.restate() {
            agent.say(Message::note(recap));
        }
    }

    /// Returns once the model has something to do.
    async fn seek_approval(
        &self,
        agent: &mut Agent,
        answer: &mut String,
        cancel: &CancellationToken,
    ) -> Result<(), Halt> {
        while self.board.stage() == Stage::Proposed {
            let plan = self.board.plan();
            let asked = cancel.run_until_cancelled(self.feed.ask(Question::Review(plan.clone())));
            let Some(Some(Reply::Review(review))) = agent.wait_for_person(asked).await else {
                return Err(Halt::cancelled());
            };
            lock(&self.state).reminders = 0;
            match review {
                Review::Approve => {
                    self.board.enter(Stage::Executing);
                    agent.say(Message::note(format!(
                        "{PLAN_MODE_IS_OVER} {}",
                        self.restate().unwrap_or_default()
                    )));
                }
                Review::Edit(lines) => {
                    if let Err(error) = self.board.propose(&plan.summary, Draft::from_lines(&lines))
                    {
                        self.feed.notice(format!("{error} The plan stays as it was."));
                    }
                }
                Review::Revise(comment) => {
                    self.before_request(agent);
                    agent.say(Message::user(comment));
                }
                Review::Reject => {
                    self.drop_plan(agent);
                    answer.clear();
                    return Err(Halt(
                        Stop::PlanNotApproved,
                        "the plan was rejected, and nothing was changed".into(),
                    ));
                }
                Review::Defer => {
                    *answer = plan.to_string();
                    self.feed.emit(Event::Text { text: answer.clone() });
                    let why =
                        "nobody could approve the plan, so nothing was changed; --yes approves it";
                    return Err(Halt(Stop::PlanNotApproved, why.into()));
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Hook for Planning {
    /// All that the model needs to go on with the plan.
    fn restate(&self) -> Option<String> {
        let plan = self.board.plan();
        if plan.stage == Stage::Exploring {
            return Some(PLAN_MODE.into());
        }
        let next = plan.next_step().filter(|_| plan.stage == Stage::Executing)?;
        let line = |step: &Step| {
            let detail = if step.is_open() { &step.detail } else { "" };
            format!("{} ({}): {}\n{detail}", step.id, step.status, step.title).trim_end().to_owned()
        };
        let steps = plan.steps.iter().map(line).collect::<Vec<_>>().join("\n");
        Some(format!(
            "The user approved this plan: {}\n{steps}\n{FOLLOW_PLAN} Go on from {}.",
            plan.summary, next.id
        ))
    }

    /// What the user says to a plan that waits is a comment on it.
    fn before_request(&self, agent: &mut Agent) {
        let was_known = std::mem::replace(&mut lock(&self.state).is_known, true);
        if self.board.stage() == Stage::Proposed {
            self.board.enter(Stage::Exploring);
            let plan = self.board.plan();
            agent.say(Message::note(format!("This plan is not approved:\n{plan}\nChange it as the user says next, and call present_plan again.")));
        } else if !was_known {
            self.remind_of_plan(agent);
        }
    }

    fn restrict(&self, authority: Authority) -> Authority {
        authority.at(self.board.stage())
    }

    fn equip(&self, caller: Caller, _: &Agent, _: &str, _: &CancellationToken) -> Caller {
        caller.with_handle(self.board.clone()).with_handle(self.request.clone())
    }

    /// Making a plan and carrying it out each have the whole limit of steps.
    async fn before_step(
        &self,
        agent: &mut Agent,
        answer: &mut String,
        cancel: &CancellationToken,
    ) -> Result<Phase, Halt> {
        if self.request.take() && !self.is_open() {
            self.begin();
            self.remind_of_plan(agent);
            return Ok(Phase::New);
        }
        if self.board.stage() != Stage::Proposed {
            return Ok(Phase::Same);
        }
        self.seek_approval(agent, answer, cancel).await.map(|()| Phase::New)
    }

    async fn object_to_answer(&self, _: &Agent, _: &str) -> Result<Option<String>, Halt> {
        let plan = self.board.plan();
        let mut state = lock(&self.state);
        let open_steps = plan.steps.iter().filter(|step| step.is_open()).count();
        let (reminder, halt) = match plan.stage {
            Stage::Exploring => (
                Some(PRESENT_PLAN.into()),
                Halt(Stop::PlanNotApproved, "the model presented no plan".into()),
            ),
            Stage::Executing if state.resting.as_ref() != Some(&plan) => (
                self.restate().map(|recap| format!("The plan is not finished. {recap}")),
                Halt(
                    Stop::PlanUnfinished,
                    format!("the model left {} of the plan open", count(open_steps, "step")),
                ),
            ),
            _ => return Ok(None),
        };
        state.reminders = if open_steps < state.open_steps { 1 } else { state.reminders + 1 };
        state.open_steps = open_steps;
        if state.reminders <= MAX_REMINDERS { Ok(reminder) } else { Err(halt) }
    }

    async fn end_turn(&self, _: &mut Agent, _: &mut Outcome, _: &CancellationToken) {
        let mut state = lock(&self.state);
        state.resting = Some(self.board.plan());
        state.reminders = 0;
    }
}
