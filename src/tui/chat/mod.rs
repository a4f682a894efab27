//! The chat's state. Keys and events go in; rows and [`Effect`]s come out.

mod completion;
mod events;
mod keys;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ratatui::layout::Size;
use stratum_protocol::plan::Stage;

use super::dialog::{self, Dialog, Picked};
use super::editor::Editor;
use super::errands::Errand;
use super::history::History;
use super::menu::Choice;
use super::screen::Frame;
use super::status::Bar;
use super::style::{ACCENT, BOLD, DIM, USER};
use super::subagents::{self, Subagents};
use super::text::{self, Row};
use super::transcript::Transcript;
use super::{plan, tool};
use crate::agent::{Job, Op, Query, UserCall};
use crate::app::Opening;
use crate::init::Init;
use completion::Completion;
use stratum_hub::bus::Condition;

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
    Open(Opening),
    ListSessions,
    ListProfiles,
    Run(Errand),
    /// With the command as it was typed.
    Study(Init, String),
    ListJobs,
    StopJob(String),
    ReloadServers,
    ListFiles(String),
    SaveModel {
        provider: String,
        model: String,
    },
    Suspend,
    Quit,
}

enum Activity {
    Starting,
    Waiting,
    Writing,
    Compacting,
    Retrying { until: Instant },
    Stopping,
}

pub struct Chat {
    pub transcript: Transcript,
    pub bar: Bar,
    pub dialog: Option<Dialog>,
    pub effects: Vec<Effect>,
    pub providers: Vec<Choice>,
    pub subagents: Subagents,
    pub cwd: PathBuf,
    draft: Editor,
    history: History,
    completion: Completion,
    /// `None` while the agent is idle.
    activity: Option<(Activity, Instant)>,
    /// Sent, and not begun.
    queued: VecDeque<Job>,
    /// A question that does not take keys yet, and since when.
    held: Option<(Dialog, Instant)>,
    notices: Vec<String>,
    last_key: Instant,
    /// The last key was a Ctrl-C that asked to be repeated.
    is_leaving: bool,
    has_spoken: bool,
}

impl Chat {
    pub fn new(cwd: PathBuf, history: History, providers: Vec<Choice>) -> Self {
        Self {
            transcript: Transcript::default(),
            bar: Bar::default(),
            dialog: None,
            effects: Vec::new(),
            providers,
            subagents: Subagents::default(),
            cwd,
            draft: Editor::default(),
            history,
            completion: Completion::default(),
            activity: None,
            queued: VecDeque::new(),
            held: None,
            notices: Vec::new(),
            last_key: Instant::now(),
            is_leaving: false,
            has_spoken: false,
        }
    }

    pub fn ask(&mut self, query: Query) {
        self.effects.push(Effect::Send(Op::Query(query)));
    }

    pub fn queue(&mut self, job: Job) {
        self.queued.push_back(job.clone());
        self.effects.push(Effect::Send(Op::Job(job)));
    }

    pub fn picked(&mut self, what: Picked, value: String) {
        match what {
            Picked::Model => {
                let provider = self.bar.status.provider.clone();
                self.effects.push(Effect::SaveModel { provider, model: value.clone() });
                self.queue(Job::UseModel(value));
            }
            Picked::Provider => self.queue(Job::UseProvider(value)),
            Picked::Session => self.effects.push(Effect::Open(Opening::Resume(value))),
            Picked::History => self.draft.set(&value),
            Picked::Subagent => {
                match self.subagents.transcripts.0.iter().find(|known| known.subagent.name == value)
                {
                    Some(found) => self.transcript.inset(
                        &value,
                        &subagents::facts(&found.subagent),
                        &found.messages,
                    ),
                    None => self
                        .transcript
                        .warn(&format!("There is no subagent {value}. /subagents lists them.")),
                }
            }
        }
    }

    pub fn resize(&mut self, size: Size) {
        // The last column stays empty: terminals differ on what writing there does.
        self.transcript.width = usize::from(size.width).saturating_sub(1).max(MIN_WIDTH);
    }

    pub fn is_busy(&self) -> bool {
        self.activity.is_some() || !self.queued.is_empty()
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
        let (width, height) = (self.transcript.width, usize::from(size.height));
        let (finished, mut rows) = self.transcript.rows();
        if self.is_asking() || self.held.is_some() {
            // The answer belongs right under the question.
            rows.clear();
        } else {
            rows.extend(self.subagents.tree(width));
            if let Some(activity) =
                self.activity_row().filter(|_| !self.transcript.shows_activity())
            {
                rows.extend([Row::default(), activity]);
            }
            if self.activity.is_some() && self.bar.plan.stage == Stage::Executing {
                rows.push(Row::default());
                rows.extend(plan::checklist(&self.bar.plan, true, width));
            }
        }
        if self.activity.is_some() {
            rows.extend(
                self.queued.iter().map(|job| text::row([("↳ ", ACCENT), (&label(job), DIM)])),
            );
        }
        rows.push(Row::default());

        let input = match &self.dialog {
            Some(dialog) => dialog.frame(width, height.saturating_sub(6)),
            None => self.draft_frame(width, height),
        };
        let caret = input.caret.map(|mut caret| {
            caret.y = caret.y.saturating_add(rows.len().try_into().unwrap_or(u16::MAX));
            caret
        });
        rows.extend(input.rows);
        let leaving = self.is_leaving.then(|| text::row([("  Press Ctrl-C again to leave.", DIM)]));
        rows.extend([Row::default(), leaving.unwrap_or_else(|| self.bar.row(width))]);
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
        let room = height.saturating_sub(frame.rows.len() + 5);
        frame.rows.extend(self.completion.menu().into_iter().flat_map(|menu| menu.rows(room)));
        frame
    }

    fn activity_row(&self) -> Option<Row> {
        let (activity, since) = self.activity.as_ref()?;
        let (mut time, is_slow) = (tool::timer(*since), since.elapsed() > SLOW_MODEL);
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

/// As the user typed it.
fn label(job: &Job) -> String {
    match job {
        Job::Say { text, .. } => text.clone(),
        Job::Call(UserCall { typed, .. })
        | Job::Prompt { typed, .. }
        | Job::Study { typed, .. } => typed.clone(),
        Job::Plan { task, .. } => format!("/plan {task}"),
        Job::ResumePlan(_) => "/plan".into(),
        Job::DropPlan => "/plan off".into(),
        Job::Compact => "/compact".into(),
        Job::UseProvider(alias) => format!("/provider {alias}"),
        Job::UseModel(model) => format!("/model {model}"),
    }
}
