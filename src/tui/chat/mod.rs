//! The chat's state. Keys and events go in; rows and [`Effect`]s come out.

mod completion;
mod confirmation;
mod events;
mod help;
mod keys;

use std::time::{Duration, Instant};

use ratatui::layout::Size;
use stratum_kit::text::{amount, ellipsis};
use stratum_protocol::message::Message;
use stratum_protocol::plan::{Stage, Step};
use stratum_protocol::{
    CommandInfo, Condition, ModelChoice, Op, Opening, Query, QuestionId, Snapshot,
};

use super::dialog::{self, Dialog};
use super::editor::Editor;
use super::history::History;
use super::screen::Frame;
use super::status::Bar;
use super::style::{ACCENT, BOLD, DIM, USER};
use super::subagents::Subagents;
use super::text::{self, Row};
use super::transcript::Transcript;
use super::{plan, tool};
use completion::Completion;
use confirmation::Pending;

/// A question takes the keyboard only after this long without a key, so that no typing answers it.
const QUIET: Duration = Duration::from_millis(600);
/// Long enough for the keys that were on their way to arrive.
const SETTLING: Duration = Duration::from_millis(100);
/// A window that is narrower for a moment must not leave a column of letters in the scrollback.
const MIN_WIDTH: usize = 19;
const SLOW_MODEL: Duration = Duration::from_secs(10);

/// What the chat needs done outside itself.
pub enum Effect {
    Send(Op),
    Switch {
        opening: Opening,
        model: ModelChoice,
        is_copy: bool,
    },
    PasteImage,
    /// With the draft.
    OpenEditor(String),
    Copy(String),
    Notify(String),
    Suspend,
    Quit,
}

#[derive(Clone, Copy, PartialEq)]
enum Armed {
    Leave,
    Rewind,
}

enum Activity {
    Starting,
    Waiting,
    Writing,
    Calling { name: String, bytes: usize },
    Compacting,
    Retrying { until: Instant },
    Stopping,
}

pub struct Chat {
    pub transcript: Transcript,
    pub bar: Bar,
    pub dialog: Option<Dialog>,
    pub effects: Vec<Effect>,
    subagents: Subagents,
    commands: Vec<CommandInfo>,
    /// The model's list, if this turn has changed it.
    todos: Vec<Step>,
    draft: Editor,
    history: History,
    completion: Completion,
    /// `None` while the agent is idle.
    activity: Option<(Activity, Instant)>,
    /// Sent, and not begun.
    queued: Vec<String>,
    /// The one that the dialog answers.
    question: QuestionId,
    /// A question that does not take keys yet, and since when.
    held: Option<(Dialog, Instant)>,
    /// One that is shown in the live area, and leaves nothing behind.
    confirmation: Option<Pending>,
    /// From this length on, the end of a turn calls the user back.
    long_turn: Duration,
    turn_began: Option<Instant>,
    last_answer: String,
    notices: Vec<String>,
    last_key: Instant,
    /// The last key asked to be repeated.
    armed: Option<Armed>,
    /// What runs is a `!command`.
    is_users_command: bool,
    /// In this process.
    has_spoken: bool,
    /// The session was resumed with some.
    has_earlier_messages: bool,
}

impl Chat {
    pub fn new(history: History, long_turn: Duration) -> Self {
        Self {
            long_turn,
            turn_began: None,
            last_answer: String::new(),
            confirmation: None,
            transcript: Transcript::default(),
            bar: Bar::default(),
            dialog: None,
            effects: Vec::new(),
            subagents: Subagents::default(),
            commands: Vec::new(),
            todos: Vec::new(),
            draft: Editor::default(),
            history,
            completion: Completion::default(),
            activity: None,
            queued: Vec::new(),
            question: 0,
            held: None,
            notices: Vec::new(),
            last_key: Instant::now(),
            armed: None,
            is_users_command: false,
            has_spoken: false,
            has_earlier_messages: false,
        }
    }

    pub fn ask(&mut self, query: Query) {
        self.effects.push(Effect::Send(Op::Query(query)));
    }

    pub fn begin_session(&mut self, snapshot: Snapshot) {
        if !snapshot.transcript.is_empty() {
            let is_answer = |message: &&Message| matches!(message, Message::Assistant { calls, .. } if calls.is_empty());
            self.last_answer = snapshot
                .transcript
                .iter()
                .rfind(is_answer)
                .map(Message::content)
                .unwrap_or_default()
                .into();
            self.transcript.replay(&snapshot.transcript);
            self.transcript.abandon_calls();
            self.transcript.note(&format!("Resumed {}.", snapshot.id));
            self.has_earlier_messages = true;
        }
        snapshot.notes.iter().for_each(|note| self.transcript.note(note));
        snapshot.warnings.iter().for_each(|warning| self.transcript.warn(warning));
        self.bar.plan = snapshot.plan;
        self.show_open_plan();
        self.ask(Query::Servers);
    }

    fn send_line(&mut self, line: impl Into<String>) {
        self.effects.push(Effect::Send(Op::line(line)));
    }

    pub fn resize(&mut self, size: Size) {
        // The last column stays empty: terminals differ on what writing there does.
        self.transcript.width = usize::from(size.width).saturating_sub(1).max(MIN_WIDTH);
    }

    fn is_busy(&self) -> bool {
        self.activity.is_some() || !self.queued.is_empty()
    }

    /// For the start of the terminal's title.
    pub fn state_mark(&self) -> &'static str {
        match self.activity {
            _ if self.is_asking() || self.held.is_some() => "? ",
            Some(_) => "… ",
            None => "",
        }
    }

    /// Whether the screen changes with time alone.
    pub fn is_animated(&self) -> bool {
        self.held.is_some() || self.activity.is_some() && !self.is_asking()
    }

    /// The rows that are finished since the last call, and the live area.
    pub fn view(&mut self, size: Size) -> (Vec<Row>, Frame) {
        let is_ready = |(_, since): &mut (Dialog, Instant)| {
            since.elapsed() > SETTLING && self.last_key.elapsed() > QUIET
        };
        if let Some((question, _)) = self.held.take_if(is_ready) {
            self.dialog = Some(question);
        }
        let width = self.transcript.width;
        let height = usize::from(size.height);
        let confirmation = self.confirmation_rows(height);
        let (finished, mut rows) = self.transcript.rows();
        if self.is_asking() || self.held.is_some() {
            // The answer belongs right under the question.
            rows = confirmation;
        } else {
            rows.extend(self.subagents.tree(width));
            if let Some(activity) =
                self.activity_row().filter(|_| !self.transcript.shows_activity())
            {
                rows.extend([Row::default(), activity]);
            }
            if self.activity.is_some() && self.bar.plan.stage == Stage::Executing {
                rows.push(Row::default());
                rows.extend(plan::checklist("Plan", &self.bar.plan.steps, true, width));
            } else if self.activity.is_some() && !self.todos.is_empty() {
                rows.push(Row::default());
                rows.extend(plan::checklist("To do", &self.todos, true, width));
            }
        }
        if self.activity.is_some() {
            rows.extend(self.queued.iter().map(|input| text::row([("↳ ", ACCENT), (input, DIM)])));
        }
        rows.push(Row::default());

        let input = match &self.dialog {
            Some(dialog) => dialog.frame(width, height.saturating_sub(6)),
            None => self.draft_frame(width, height),
        };
        let Frame { mut rows, caret } = input.below(rows);
        let footer = match self.armed {
            Some(Armed::Leave) => text::row([("  Press Ctrl-C again to leave.", DIM)]),
            Some(Armed::Rewind) => {
                text::row([("  Press Esc again to go back to an earlier message.", DIM)])
            }
            None => self.bar.row(width),
        };
        rows.extend(self.dialog.is_some().then(Row::default));
        rows.push(footer);
        (finished, Frame { rows, caret })
    }

    fn draft_frame(&self, width: usize, height: usize) -> Frame {
        let hint = match self.activity {
            Some(_) => "Type to steer, Esc to stop",
            None => "Ask anything. / commands, @ files, ! shell",
        };
        let mut frame =
            dialog::field(text::row([("› ", USER)]), &self.draft, hint, width, height / 2);
        frame.caret.take_if(|_| self.activity.is_some() && self.draft.is_empty());
        let rule = text::row([(&"─".repeat(width), DIM)]);
        frame.rows.push(rule.clone());
        let mut frame = frame.below(vec![rule]);
        let room = height.saturating_sub(frame.rows.len() + 4);
        frame.rows.extend(self.completion.menu().into_iter().flat_map(|menu| menu.rows(room)));
        frame
    }

    fn activity_row(&self) -> Option<Row> {
        let (activity, since) = self.activity.as_ref()?;
        let mut time = tool::timer(*since);
        let is_slow = since.elapsed() > SLOW_MODEL;
        let is_mcp_starting = self
            .bar
            .servers
            .iter()
            .any(|server| matches!(server.state, Condition::Installing | Condition::Starting));
        let words = match activity {
            Activity::Starting if is_mcp_starting => "Waiting for MCP servers",
            Activity::Starting => "Working",
            Activity::Waiting if is_slow => "The model is loading or reading the prompt",
            Activity::Waiting => "Waiting for the model",
            Activity::Writing => "Writing",
            Activity::Calling { name, bytes } => {
                time = format!("{} bytes · {time}", amount(*bytes));
                &format!(
                    "Writing {}",
                    if name.is_empty() { "a call".into() } else { ellipsis(name, 64) }
                )
            }
            Activity::Compacting => "Summarising the earlier steps",
            Activity::Stopping => "Stopping",
            Activity::Retrying { until } => match until.checked_duration_since(Instant::now()) {
                Some(left) => {
                    time = format!("in {}s", left.as_secs() + 1);
                    "Retrying"
                }
                None => "Waiting for the model",
            },
        };
        Some(text::row([
            (tool::spinner(*since), ACCENT),
            (&format!(" {words}"), BOLD),
            (&format!(" · {time}"), DIM),
        ]))
    }

    fn is_asking(&self) -> bool {
        self.dialog.as_ref().is_some_and(Dialog::is_question)
    }

    fn begin(&mut self, activity: Activity) {
        self.activity = Some((activity, Instant::now()));
    }
}
