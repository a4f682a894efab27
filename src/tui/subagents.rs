//! The live tree of subagents.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use stratum_kit::text::{amount, count, ellipsis};
use stratum_protocol::subagent::{State, Subagent};

use super::style::{ACCENT, BOLD, DIM, PLAIN};
use super::text::{self, Row};
use super::tool;
use crate::term;
use stratum_protocol::Event;

#[derive(Default)]
pub struct Subagents {
    /// Those that have not ended, by name.
    branches: IndexMap<String, Branch>,
}

#[derive(Default)]
struct Branch {
    subagent: Subagent,
    started: Option<Instant>,
    /// Its open calls, by id.
    calls: IndexMap<String, String>,
}

impl Subagents {
    pub fn update(&mut self, subagent: Subagent) {
        if subagent.state.is_over() {
            self.branches.shift_remove(&subagent.name);
            return;
        }
        let branch = self.branches.entry(subagent.name.clone()).or_default();
        branch.started = branch.started.or((subagent.state == State::Running).then(Instant::now));
        branch.subagent = subagent;
    }

    pub fn follow(&mut self, name: &str, event: Event) {
        let Some(branch) = self.branches.get_mut(name) else { return };
        match event {
            Event::ToolCall { id, name, subject, .. } => {
                branch
                    .calls
                    .insert(id, format!("{name} {}", ellipsis(&subject.unwrap_or_default(), 200)));
            }
            Event::ToolResult { id, .. } => drop(branch.calls.shift_remove(&id)),
            _ => {}
        }
    }

    pub fn are_working(&self) -> bool {
        !self.branches.is_empty()
    }

    pub fn tree(&self, width: usize) -> Vec<Row> {
        let running = self.branches.values().filter(|branch| branch.started.is_some()).count();
        let queued = Some(self.branches.len() - running).filter(|&queued| queued > 0);
        let counts = format!(
            " · {running} running{}",
            queued.map(|queued| format!(", {queued} queued")).unwrap_or_default()
        );
        let mut rows =
            vec![Row::default(), text::row([("≡ ", ACCENT), ("Subagents", BOLD), (&counts, DIM)])];
        for (branch, number) in self.branches.values().zip(1..) {
            let (fork, stem) = if number == self.branches.len() {
                ("  └ ", "      ")
            } else {
                ("  ├ ", "  │   ")
            };
            let Subagent { name, task, tokens, .. } = &branch.subagent;
            let (mark, note) = match branch.started {
                Some(since) => (
                    (tool::spinner(since), ACCENT),
                    format!(" · {} tok · {}", amount(*tokens), tool::timer(since)),
                ),
                None => (("○", DIM), " · queued".into()),
            };
            let head = text::row([
                (fork, DIM),
                mark,
                (&format!(" {name} "), BOLD),
                (&ellipsis(task, 200), PLAIN),
            ]);
            let note = text::span(&note, DIM);
            rows.push(text::clip(head, width.saturating_sub(note.width())) + note);
            let doing =
                branch.calls.values().next().map_or("waiting for the model", String::as_str);
            rows.extend(
                branch.started.map(|_| text::clip(text::row([(stem, DIM), (doing, DIM)]), width)),
            );
        }
        if self.are_working() { rows } else { Vec::new() }
    }
}

pub fn facts(Subagent { state, steps, tokens, duration_ms, .. }: &Subagent) -> String {
    let time = term::duration(Duration::from_millis(*duration_ms));
    format!("{state} · {} · {} tok · {time}", count(*steps, "step"), amount(*tokens))
}
