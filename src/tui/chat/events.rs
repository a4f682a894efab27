//! What the agent's events do.

use std::time::{Duration, Instant};

use stratum_kit::text::amount;
use stratum_protocol::plan::{Plan, Stage};
use stratum_protocol::subagent::Transcript;
use stratum_protocol::{Event, Outcome, Query, Question, Status, Stop};

use super::{Activity, Chat, Effect, Pending};
use crate::term;
use crate::tui::answering::Answering;
use crate::tui::dialog::{Dialog, Purpose};
use crate::tui::editor::Editor;
use crate::tui::form::Filling;
use crate::tui::plan::{self, Reviewing};
use crate::tui::status::Health;
use crate::tui::style::{CAUTION, PLAIN};
use crate::tui::tool::Tool;
use crate::tui::{patch, subagents, text};

impl Chat {
    pub fn event(&mut self, event: Event) {
        match event {
            Event::Request { .. } => {
                self.end_reply();
                self.is_users_command = false;
                self.begin(Activity::Waiting);
            }
            Event::Text { text } => {
                self.is_writing();
                self.transcript.write(&text);
            }
            Event::Reasoning { text } => {
                self.is_writing();
                self.transcript.think(&text);
            }
            Event::CallProgress { name, bytes } => {
                self.is_writing();
                self.transcript.end_thought();
                if let Some((activity @ (Activity::Writing | Activity::Calling { .. }), _)) =
                    &mut self.activity
                {
                    *activity = Activity::Calling { name, bytes };
                }
            }
            Event::Discard => self.transcript.discard(),
            Event::Retry { reason, wait_ms } => {
                if std::mem::replace(&mut self.bar.health, Health::Retrying) != Health::Retrying {
                    self.transcript.warn(&reason);
                }
                self.begin(Activity::Retrying {
                    until: Instant::now() + Duration::from_millis(wait_ms),
                });
            }
            Event::Notice { text } => self.notice(text),
            Event::Compacting => self.begin(Activity::Compacting),
            Event::Compacted { tokens_before, tokens_after } => {
                let [before, after] = [tokens_before, tokens_after].map(amount);
                self.transcript
                    .note(&format!("Compacted the context from {before} to {after} tokens."));
            }
            Event::ToolCall { id, name, subject, arguments } => {
                self.end_reply();
                let mut tool = Tool::new(id, name, subject, arguments);
                tool.is_users = self.is_users_command;
                self.transcript.tools.push(tool);
            }
            Event::ToolStart { id } => self.transcript.tool(&id).into_iter().for_each(Tool::start),
            Event::ToolOutput { id, text } => {
                self.transcript.tool(&id).into_iter().for_each(|tool| tool.print(&text))
            }
            Event::ToolResult { id, failed, output, duration_ms, notes, .. } => {
                let has_run = self.transcript.tool(&id).is_some_and(|tool| tool.is_running());
                self.transcript.end_tool(
                    &id,
                    &output,
                    failed,
                    has_run.then(|| Duration::from_millis(duration_ms)),
                );
                self.transcript.annotate(notes);
            }
            Event::Question { id, question } => {
                self.question = id;
                // A command's own question follows a key at once.
                if !matches!(question, Question::Choose(_)) {
                    self.effects.push(Effect::Notify("a question is waiting".into()));
                }
                self.put(question);
            }
            Event::Settled { .. } => self.hold(None),
            Event::Plan(plan) => self.follow_plan(plan),
            Event::Todos { steps } => {
                // The list itself shows what the call did.
                self.transcript.tools.retain(|tool| !tool.is_running());
                self.todos = if self.activity.is_some() { steps } else { Vec::new() };
            }
            Event::Subagent(subagent) => {
                self.transcript
                    .tool(&subagent.call)
                    .into_iter()
                    .for_each(|tool| tool.subagent = Some(subagent.clone()));
                self.subagents.update(subagent);
            }
            Event::FromSubagent { name, event } => match *event {
                Event::Notice { text } | Event::Retry { reason: text, .. } => {
                    self.notice(format!("[{name}] {text}"))
                }
                event => self.subagents.follow(&name, event),
            },
            Event::Status(status) => self.status(status),
            Event::Result(outcome) => self.end_turn(outcome),
            Event::Began { typed } => {
                self.end_reply();
                self.begin(Activity::Starting);
                self.turn_began.get_or_insert_with(Instant::now);
                self.is_users_command = typed.as_ref().is_some_and(|typed| typed.starts_with('!'));
                if let Some(typed) = typed {
                    self.has_spoken = true;
                    self.transcript.user(&typed);
                }
            }
            Event::Queued { inputs } => self.queued = inputs,
            Event::Returned { inputs } => {
                let texts = inputs.into_iter().chain([self.draft.take()]);
                self.draft
                    .set(&texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"));
            }
            Event::Idle => {
                self.end_reply();
                let was_stopped = matches!(self.activity.take(), Some((Activity::Stopping, _)));
                let is_long =
                    self.turn_began.take().is_some_and(|began| began.elapsed() >= self.long_turn);
                if is_long && !was_stopped {
                    self.effects.push(Effect::Notify("the turn has ended".into()));
                }
            }
            Event::Note { text } => self.transcript.note(&text),
            Event::Warning { text } => self.transcript.warn(&text),
            Event::Error { text } => self.transcript.error(&text),
            Event::Preview { text } => self.transcript.note(&format!("It would write:\n{text}")),
            Event::Listing { title, entries } => self.transcript.listing(&title, &entries),
            Event::Patch { text } => patch::show(&text, &mut self.transcript),
            Event::Transcript(Transcript { subagent, messages }) => {
                self.transcript.inset(&subagent.name, &subagents::facts(&subagent), &messages)
            }
            Event::Pick { command, menu } => {
                self.dialog.get_or_insert(Dialog::pick(Purpose::ArgumentOf(command), menu));
            }
            Event::Switch { opening, model, is_copy } => {
                self.effects.push(Effect::Switch { opening, model, is_copy })
            }
            Event::Mode { mode } => self.bar.mode = mode,
            Event::Surroundings { branch, jobs, environment } => {
                self.bar.environment = environment;
                self.bar.branch = branch;
                self.bar.jobs = jobs;
            }
            Event::Commands { commands } => {
                self.set_commands(commands);
                self.refresh_palette();
            }
            Event::Servers { servers } => self.bar.servers = servers,
            // A terminal cannot take back what has scrolled away. A note says what the model has forgotten.
            Event::Rewritten { .. } => {}
            Event::Health { provider, is_up } => {
                if provider == self.bar.status.provider && self.activity.is_none() {
                    self.bar.health = if is_up { Health::Up } else { Health::Down };
                }
            }
            Event::Suggestions { query, typed, values } => self.suggest(query, typed, values),
        }
    }

    fn put(&mut self, question: Question) {
        match question {
            Question::Confirm(question) => {
                let typing =
                    question.word.clone().map(|word| Dialog::Typing(word, Editor::default()));
                self.hold(typing.or(Some(Dialog::Confirm(question.reach))));
                self.confirmation = Some(Pending::new(question));
            }
            Question::Form(form) => {
                let heading = form.heading();
                self.hold(Some(Dialog::Form(Filling::new(form))));
                self.transcript.question(text::hanging(
                    ("? ", CAUTION.bold()),
                    &heading,
                    PLAIN,
                    self.transcript.width,
                ));
            }
            Question::Review(plan) => {
                self.transcript.block(plan::proposal(&plan, self.transcript.width));
                self.hold(Some(Dialog::Review(Reviewing::new(&plan))));
            }
            Question::Open { text, options } => {
                self.hold(Some(Dialog::Answer(Answering::new(options))));
                self.transcript.question(Answering::heading(&text, self.transcript.width));
            }
            Question::Password(what) => self.hold(Some(Dialog::Password(what, Editor::default()))),
            Question::Choose(menu) => self.hold(Some(Dialog::pick(Purpose::Reply, menu))),
        }
    }

    fn follow_plan(&mut self, plan: Plan) {
        // The plan itself shows what the call that changed it did.
        self.transcript.tools.retain(|tool| !tool.is_running());
        if plan.stage == Stage::Done {
            self.transcript.block(plan::checklist(
                "Plan",
                &plan.steps,
                false,
                self.transcript.width,
            ));
        }
        self.bar.plan = plan;
    }

    /// An earlier question that is still open has been given up.
    fn hold(&mut self, question: Option<Dialog>) {
        self.dialog.take_if(|dialog| dialog.is_question());
        self.confirmation = None;
        self.transcript.release(None);
        self.held = question.map(|question| (question, Instant::now()));
    }

    fn status(&mut self, status: Status) {
        let before = std::mem::replace(&mut self.bar.status, status);
        let Status { provider, model, .. } = &self.bar.status;
        if !before.provider.is_empty()
            && (&before.provider, &before.model) != (provider, model)
            && !model.is_empty()
        {
            let note = format!("Now using {model} on {provider}.");
            self.end_reply();
            self.transcript.note(&note);
        }
        if before.provider != self.bar.status.provider {
            self.bar.health = Health::Unknown;
            self.ask(Query::Health);
        }
    }

    /// It waits for the end of an answer that it would cut in two.
    fn notice(&mut self, text: String) {
        self.notices.push(text);
        if !matches!(self.activity, Some((Activity::Writing | Activity::Calling { .. }, _))) {
            self.notices.drain(..).for_each(|text| self.transcript.warn(&text));
        }
    }

    fn end_reply(&mut self) {
        self.transcript.end_reply();
        self.notices.drain(..).for_each(|text| self.transcript.warn(&text));
    }

    fn is_writing(&mut self) {
        self.bar.health = Health::Up;
        if !matches!(
            self.activity,
            Some((Activity::Writing | Activity::Calling { .. } | Activity::Stopping, _))
        ) {
            self.begin(Activity::Writing);
        }
    }

    fn end_turn(&mut self, Outcome { stop_reason, error, files_changed, text, .. }: Outcome) {
        self.end_reply();
        let todos = std::mem::take(&mut self.todos);
        if !todos.is_empty() {
            self.transcript.block(plan::checklist("To do", &todos, false, self.transcript.width));
        }
        if !text.is_empty() {
            self.last_answer = text;
        }
        let time = term::duration(self.turn_began.map(|began| began.elapsed()).unwrap_or_default());
        self.transcript.sum_up(&format!("{time} · {}", files_changed.summary()));
        let why = error.unwrap_or_default();
        match stop_reason {
            Stop::Answered => self.bar.health = Health::Up,
            Stop::Cancelled => self.transcript.note("Stopped."),
            Stop::Error => {
                self.bar.health = Health::Down;
                self.transcript.error(&why);
            }
            Stop::PlanNotApproved | Stop::PlanUnfinished => {
                self.transcript.note(&format!("Stopped: {why}."))
            }
            _ => self.transcript.warn(&format!("Stopped: {why}. Say \"continue\" to go on.")),
        }
        self.show_open_plan();
    }

    pub fn show_open_plan(&mut self) {
        let plan = &self.bar.plan;
        if plan.stage == Stage::Executing {
            self.transcript.block(plan::checklist(
                "Plan",
                &plan.steps,
                false,
                self.transcript.width,
            ));
        }
        if plan.stage.is_open() {
            self.transcript.note("/plan goes on with the plan, and /plan off drops it.");
        }
    }
}
