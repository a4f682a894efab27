//! The phases of a plan: explore, approve, execute.

use stratum_kit::text::count;
use stratum_plan::{Board, Draft};
use stratum_protocol::message::Message;
use stratum_protocol::plan::{Plan, Stage, Step};
use tokio_util::sync::CancellationToken;

use super::turn::Halt;
use super::{Agent, Change, Event, Events, Op, Review, Stop, prompt};

/// In a row, with no step finished between them.
const MAX_REMINDERS: usize = 2;

pub struct Planning {
    pub board: Board,
    /// The plan was left by an earlier process, and the model has not been told where it stands.
    is_inherited: bool,
    /// The plan as the last turn left it. While it is the same, the user may be asking about something else.
    resting: Option<Plan>,
    /// How many have been given, and with how many steps open.
    reminders: (usize, usize),
}

impl Planning {
    pub fn new(plan: Plan, events: &Events) -> Self {
        let events = events.clone();
        let board = Board::new(plan, move |plan| {
            events.record(Change::Planned(plan));
            events.emit(Event::Plan(plan.clone()));
        });
        Self { board, is_inherited: true, resting: None, reminders: (0, 0) }
    }

    pub fn begin(&mut self) {
        self.board.begin();
        self.reminders = (0, 0);
    }

    pub fn rest(&mut self) {
        (self.resting, self.reminders) = (Some(self.board.plan()), (0, 0));
    }

    /// All that the model needs to go on with a plan that is being carried out.
    pub fn recap(&self) -> Option<String> {
        let plan = self.board.plan();
        let next = plan.next_step().filter(|_| plan.stage == Stage::Executing)?;
        let line = |step: &Step| {
            let detail = if step.is_open() { &step.detail } else { "" };
            format!("{} ({}): {}\n{detail}", step.id, step.status, step.title).trim_end().to_owned()
        };
        let steps: Vec<_> = plan.steps.iter().map(line).collect();
        let (summary, steps) = (&plan.summary, steps.join("\n"));
        Some(format!(
            "The user approved this plan: {summary}\n{steps}\n{} Go on from {}.",
            prompt::FOLLOW_PLAN,
            next.id
        ))
    }

    /// What to tell a model that has stopped. `None` if it may.
    pub fn remind(&mut self) -> Result<Option<String>, Halt> {
        let plan = self.board.plan();
        let open = plan.steps.iter().filter(|step| step.is_open()).count();
        let (reminder, halt) = match plan.stage {
            Stage::Exploring => (
                Some(prompt::PRESENT_PLAN.into()),
                Halt(Stop::PlanNotApproved, "the model presented no plan".into()),
            ),
            Stage::Executing if self.resting.as_ref() != Some(&plan) => (
                self.recap().map(|recap| format!("The plan is not finished. {recap}")),
                Halt(
                    Stop::PlanUnfinished,
                    format!("the model left {} of the plan open", count(open, "step")),
                ),
            ),
            _ => return Ok(None),
        };
        let given = if open < self.reminders.1 { 0 } else { self.reminders.0 };
        self.reminders = (given + 1, open);
        if given < MAX_REMINDERS { Ok(reminder) } else { Err(halt) }
    }
}

impl Agent {
    /// What the user says to a plan that waits is a comment on it.
    pub(super) fn set_plan_before_request(&mut self) {
        let is_inherited = std::mem::take(&mut self.planning.is_inherited);
        match self.planning.board.stage() {
            Stage::Proposed => {
                self.planning.board.enter(Stage::Exploring);
                let plan = self.planning.board.plan();
                self.note(format!("This plan is not approved:\n{plan}\nChange it as the user says next, and call present_plan again."));
            }
            Stage::Executing if is_inherited => self.recap_plan(),
            _ => {}
        }
    }

    /// Returns whether there is one.
    pub(super) fn resume_plan(&mut self, words: Option<String>) -> bool {
        (self.planning.is_inherited, self.planning.resting) = (false, None);
        match self.planning.board.stage() {
            Stage::None | Stage::Done => return false,
            Stage::Exploring if words.is_none() => {
                self.note("Go on, and end with present_plan.".into())
            }
            Stage::Exploring | Stage::Proposed => {}
            Stage::Executing => self.recap_plan(),
        }
        words.into_iter().for_each(|content| self.say(Message::User { content }));
        true
    }

    pub(super) fn drop_plan(&mut self) {
        if self.planning.board.stage().is_open() {
            self.planning.board.enter(Stage::None);
            self.note("[The user has dropped the plan.]\nDo none of it.".into());
        }
    }

    /// Returns once the model has something to do.
    pub(super) async fn seek_approval(
        &mut self,
        text: &mut String,
        cancel: &CancellationToken,
    ) -> Result<(), Halt> {
        let board = self.planning.board.clone();
        while board.stage() == Stage::Proposed {
            let plan = board.plan();
            let asked = cancel.run_until_cancelled(self.inbox.put(Event::PlanReview(plan.clone())));
            let Some(Some(Op::Review(review))) = self.clock.paused(asked).await else {
                return Err(Halt::cancelled());
            };
            self.planning.reminders = (0, 0);
            match review {
                Review::Approve => {
                    board.enter(Stage::Executing);
                    self.recap_plan();
                }
                Review::Edit(outline) => {
                    if let Err(error) = board.propose(&plan.summary, Draft::from_outline(&outline))
                    {
                        self.events.notice(format!("{error} The plan stays as it was."));
                    }
                }
                Review::Revise(content) => {
                    self.set_plan_before_request();
                    self.say(Message::User { content });
                }
                Review::Reject => {
                    self.drop_plan();
                    text.clear();
                    return Err(Halt(
                        Stop::PlanNotApproved,
                        "the plan was rejected, and nothing was changed".into(),
                    ));
                }
                Review::Defer => {
                    *text = plan.to_string();
                    self.events.emit(Event::Text { text: text.clone() });
                    let why =
                        "nobody could approve the plan, so nothing was changed; --yes approves it";
                    return Err(Halt(Stop::PlanNotApproved, why.into()));
                }
            }
        }
        Ok(())
    }

    fn recap_plan(&mut self) {
        self.planning.recap().into_iter().for_each(|recap| self.note(recap));
    }

    fn note(&mut self, content: String) {
        self.say(Message::Note { content });
    }
}
