//! Shows a run: the result on stdout, and everything else on stderr.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use anstyle::Style;
use anyhow::Result;
use stratum_kit::text;
use stratum_protocol::plan::{Plan, Stage, Status};
use stratum_protocol::subagent::{State, Subagent};

use stratum_protocol::{Event, Outcome, Snapshot, Stop};

use super::command::CommandOutput;
use super::{Format, json};
use crate::term::{self, BOLD, DIM, GREEN, RED, YELLOW};

const PLAIN: Style = Style::new();
const LINE_CHARS: usize = 200;

pub struct Report {
    format: Format,
    /// The answer goes to a person, as it comes.
    streams: bool,
    shows_output: bool,
    /// The terminal's cursor is not at the start of a line.
    mid_line: bool,
    /// `name subject`, by the tag and the id of the call.
    labels: HashMap<(String, String), String>,
    plan: Plan,
    /// The model has been asked.
    has_begun: bool,
    command: CommandOutput,
    /// The input started no turn.
    was_command: bool,
    /// What a command says on the way goes to stderr, and is not its result.
    notes_are_asides: bool,
    /// The answer is JSON that fits a schema, and nothing else may pass for it.
    has_schema: bool,
}

impl Report {
    /// It shows the calls, and not the answer.
    pub fn of_work_only() -> Self {
        Self { streams: false, notes_are_asides: true, ..Self::new(Format::Text, false) }
    }

    pub(super) fn new(format: Format, has_schema: bool) -> Self {
        let streams = format == Format::Text && !has_schema && std::io::stdout().is_terminal();
        Self {
            format,
            streams,
            shows_output: std::io::stderr().is_terminal(),
            mid_line: false,
            labels: HashMap::new(),
            plan: Plan::default(),
            has_begun: false,
            command: CommandOutput::default(),
            was_command: false,
            notes_are_asides: false,
            has_schema,
        }
    }

    pub fn show(&mut self, event: &Event) -> Result<()> {
        if self.format == Format::StreamJson
            && let Some(line) = json::event(event)
        {
            term::line(line)?;
        }
        match event {
            Event::Note { text } if self.notes_are_asides => return self.aside(DIM, text),
            // A command's question is about what it has just said.
            Event::Question { .. } => match self.command.take_text() {
                preview if preview.is_empty() => {}
                preview => self.aside(PLAIN, &preview)?,
            },
            _ => self.command.add(event),
        }
        self.has_begun |= matches!(event, Event::Request { .. });
        self.show_tagged("", event)
    }

    /// A subagent's lines start with its name.
    fn show_tagged(&mut self, tag: &str, event: &Event) -> Result<()> {
        match event {
            Event::FromSubagent { name, event } => {
                self.show_tagged(&format!("[{name}] "), event)?
            }
            Event::Plan(plan) => self.show_plan(plan)?,
            Event::Text { text } if self.streams => {
                self.mid_line = !text.ends_with('\n');
                term::out(text)?;
            }
            Event::Discard if self.streams => {
                self.aside(DIM, "(the text above is not part of the answer)")?
            }
            Event::Notice { text } => {
                self.end_line()?;
                term::warn(format!("{tag}{text}"));
            }
            Event::Retry { reason, wait_ms } => {
                self.aside(
                    YELLOW,
                    &format!(
                        "{tag}{reason} Retrying in {}.",
                        term::duration(Duration::from_millis(*wait_ms))
                    ),
                )?;
            }
            Event::Compacting => self.aside(DIM, "Summarising the earlier steps…")?,
            Event::Compacted { tokens_before, tokens_after } => {
                self.aside(
                    DIM,
                    &format!(
                        "Compacted the context from about {tokens_before} to {tokens_after} tokens."
                    ),
                )?;
            }
            Event::Request { .. } | Event::Question { .. } => self.end_line()?,
            _ if self.format == Format::Text => self.show_tool(tag, event)?,
            _ => {}
        }
        Ok(())
    }

    fn show_plan(&mut self, plan: &Plan) -> Result<()> {
        let before = std::mem::replace(&mut self.plan, plan.clone());
        let steps = plan.steps.iter().zip(1..).filter(|(step, _)| !before.steps.contains(step));
        for (step, number) in steps {
            let (style, mark) = match step.status {
                Status::InProgress => (BOLD, "▸"),
                Status::Done => (GREEN, "✓"),
                Status::Skipped => (DIM, "- skipped:"),
                Status::Pending => continue,
            };
            if self.format == Format::Text {
                self.aside(
                    style,
                    &format!("{mark} step {number} of {}: {}", plan.steps.len(), step.title),
                )?;
            }
        }
        Ok(())
    }

    pub fn start_from(&mut self, snapshot: &Snapshot) {
        snapshot.notes.iter().for_each(term::note);
        snapshot.warnings.iter().for_each(term::warn);
        self.plan = snapshot.plan.clone();
        // A new session that only had a command has no file.
        self.command.session_id =
            (snapshot.is_saved && !snapshot.transcript.is_empty()).then(|| snapshot.id.clone());
    }

    pub fn note_interrupt(&mut self) {
        self.command.is_interrupted = true;
    }

    /// For an input that started no turn.
    pub fn outcome_of_command(&mut self) -> Outcome {
        self.was_command = true;
        let outcome = self.command.outcome();
        if !self.has_schema || outcome.stop_reason != Stop::Answered {
            return outcome;
        }
        let error = Some(format!("a command's answer is not JSON: {}", outcome.text.trim_end()));
        Outcome { stop_reason: Stop::InvalidOutput, error, ..outcome }
    }

    fn show_tool(&mut self, tag: &str, event: &Event) -> Result<()> {
        let key = |id: &String| (tag.to_owned(), id.clone());
        match event {
            Event::Subagent(Subagent { name, call, task, state, steps, tokens, duration_ms }) => {
                match state {
                    State::Running if *steps == 0 => {
                        self.aside(BOLD, &format!("[{name}] began: {}", first_line(task)))?
                    }
                    State::Completed => {
                        self.labels.remove(&key(call));
                        let (steps, time) = (
                            text::count(*steps, "step"),
                            term::duration(Duration::from_millis(*duration_ms)),
                        );
                        self.aside(
                            GREEN,
                            &format!("[{name}] completed ({steps}, {tokens} tokens, {time})"),
                        )?
                    }
                    // A failure is told with the result of its call.
                    _ => {}
                }
            }
            Event::ToolCall { id, name, subject, .. } => {
                self.labels.insert(
                    key(id),
                    format!("{name} {}", first_line(subject.as_deref().unwrap_or_default()))
                        .trim_end()
                        .into(),
                );
            }
            Event::ToolStart { id } => {
                self.aside(BOLD, &format!("{tag}→ {}", self.labels.get(&key(id)).unwrap_or(id)))?
            }
            Event::ToolOutput { text, .. } if self.shows_output => {
                for piece in text.split_inclusive('\n') {
                    term::aside(&[(DIM, if self.mid_line { "" } else { "  │ " }), (DIM, piece)]);
                    self.mid_line = !piece.ends_with('\n');
                }
            }
            Event::ToolResult { id, failed, output, duration_ms, notes, .. } => {
                self.end_line()?;
                for note in notes {
                    self.aside(DIM, &format!("{tag}  ↳ {}", first_line(note)))?;
                }
                let Some(label) = self.labels.remove(&key(id)) else { return Ok(()) };
                let time = Duration::from_millis(*duration_ms);
                if *failed {
                    term::aside(&[
                        (PLAIN, tag),
                        (RED, "✗ "),
                        (
                            PLAIN,
                            &format!(
                                "{label}: {}\n",
                                first_line(crate::term::failure_line(output))
                            ),
                        ),
                    ]);
                } else if time >= Duration::from_secs(1) {
                    term::aside(&[
                        (PLAIN, tag),
                        (GREEN, "✓ "),
                        (DIM, &format!("{label} ({})\n", term::duration(time))),
                    ]);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self, outcome: &Outcome, flags: &str) -> Result<()> {
        self.end_line()?;
        match self.format {
            Format::Json | Format::StreamJson => {
                term::line(json::result(outcome, self.has_schema))?
            }
            Format::Text if self.has_schema && outcome.stop_reason != Stop::Answered => {}
            Format::Text if self.was_command && outcome.text.is_empty() => {}
            Format::Text if self.was_command => term::line(outcome.text.trim_end())?,
            // Words on the way to a call are not an answer.
            Format::Text
                if !self.streams
                    && (matches!(outcome.stop_reason, Stop::Answered | Stop::Length)
                        || matches!(
                            outcome.stop_reason,
                            Stop::PlanNotApproved | Stop::PlanUnfinished | Stop::ContentFilter
                        ) && !outcome.text.is_empty()) =>
            {
                term::line(&outcome.text)?
            }
            Format::Text => {}
        }
        if self.has_begun && !self.was_command && self.format == Format::Text {
            self.aside(DIM, &outcome.files_changed.summary())?;
        }
        match (&outcome.error, outcome.stop_reason) {
            (None, _) => {}
            (Some(why), Stop::Error) => term::error(why),
            (Some(why), _) => term::aside(&[(YELLOW, "stopped: "), (PLAIN, &format!("{why}.\n"))]),
        }
        if let (Some(_), Some(id), false) = (&outcome.error, &outcome.session_id, self.was_command)
        {
            term::note(match self.plan.stage {
                Stage::Proposed => {
                    format!("To carry it out: stratum run{flags} --resume {id} --yes")
                }
                _ => format!("To go on: stratum run{flags} --resume {id} \"continue\""),
            });
        }
        Ok(())
    }

    fn aside(&mut self, style: Style, line: &str) -> Result<()> {
        self.end_line()?;
        term::aside(&[(style, line), (PLAIN, "\n")]);
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        match std::mem::take(&mut self.mid_line) {
            true if self.streams => term::out("\n")?,
            true => term::aside(&[(PLAIN, "\n")]),
            false => {}
        }
        Ok(())
    }
}

fn first_line(text: &str) -> String {
    let (first, more) =
        text.trim().split_once('\n').map_or((text.trim(), ""), |(first, _)| (first, " …"));
    format!("{}{more}", text::ellipsis(first, LINE_CHARS))
}
