//! The status bar.

use stratum_protocol::plan::Plan;

use super::style::{ACCENT, BAD, CAUTION, DIM, GOOD, PLAIN};
use super::text::{self, Row};
use stratum_kit::text::{amount, count, ellipsis};
use stratum_protocol::{Condition, EnvironmentInfo, Mode, ServerInfo, ServerKind, Status};

const SEPARATOR: &str = " · ";
/// The name of the model gives way down to this, and then other parts are left out.
const SHORTEST_NAME: usize = 18;
const BRANCH_CHARS: usize = 24;

/// Each has room for all that the one before has.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Room {
    Least,
    ForWindow,
    ForBranch,
    ForAll,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Unknown,
    Up,
    Retrying,
    Down,
}

#[derive(Default)]
pub struct Bar {
    pub status: Status,
    pub health: Health,
    pub servers: Vec<ServerInfo>,
    pub mode: Mode,
    pub plan: Plan,
    pub branch: Option<String>,
    pub jobs: usize,
    pub environment: Option<EnvironmentInfo>,
}

impl Bar {
    pub fn row(&self, width: usize) -> Row {
        let Status { provider, model, context_window, usage, .. } = &self.status;
        // Each has a shape of its own, for a screen with no colour.
        let health = match self.health {
            Health::Unknown => ("○ ", DIM),
            Health::Up => ("● ", GOOD),
            Health::Retrying => ("◐ ", CAUTION),
            Health::Down => ("✗ ", BAD),
        };
        let context = match self.status.percent() {
            85.. => BAD,
            60.. => CAUTION,
            _ => DIM,
        };
        let mode = match self.mode {
            _ if self.plan.stage.is_planning() => ("plan", ACCENT),
            Mode::Ask => ("asks if risky", DIM),
            Mode::AskBeforeEdits => ("asks before edits", ACCENT),
            Mode::Allow => ("allow all", CAUTION),
            Mode::Deny => ("denies if risky", DIM),
            Mode::ReadOnly => ("read-only", ACCENT),
        };
        let cost =
            usage.cost_usd.map(|cost| format!(" ${cost:.*}", if cost < 1.0 { 3 } else { 2 }));
        let spent = format!("{} tok{}", amount(usage.total_tokens), cost.unwrap_or_default());
        let percent = format!("{}%", self.status.percent());
        let pieces = |room: Room| -> Row {
            let branch = self.branch.as_ref().filter(|_| room >= Room::ForBranch);
            let window = if room >= Room::ForWindow {
                format!(" of {}", amount(*context_window))
            } else {
                String::new()
            };
            let pieces = [
                branch.map(|branch| {
                    text::row([(&format!("⎇ {}", ellipsis(branch, BRANCH_CHARS)), DIM)])
                }),
                (self.jobs > 0).then(|| text::row([(&count(self.jobs, "job"), ACCENT)])),
                self.environment.as_ref().map(|EnvironmentInfo { name, is_production }| {
                    text::row([(
                        &ellipsis(name, BRANCH_CHARS),
                        if *is_production { BAD.bold() } else { ACCENT },
                    )])
                }),
                self.mcp(),
                Some(text::row([(&percent, context), (&window, context)])),
                (room >= Room::ForAll && usage.total_tokens > 0)
                    .then(|| text::row([(&spent, DIM)])),
                Some(text::row([mode])),
            ];
            pieces
                .into_iter()
                .flatten()
                .flat_map(|piece| text::prefixed(&text::row([(SEPARATOR, DIM)]), piece))
                .collect()
        };
        let model = if model.is_empty() { "no model" } else { model };
        let name = text::row([health, (provider, DIM), (" ", PLAIN), (model, PLAIN)]);
        let fits = |rest: &Row| rest.width() + SHORTEST_NAME.min(name.width()) <= width;
        let fitting =
            [Room::ForAll, Room::ForBranch, Room::ForWindow].into_iter().map(pieces).find(fits);
        let rest = fitting.unwrap_or_else(|| pieces(Room::Least));
        text::prefixed(
            &text::clip(name, width.saturating_sub(rest.width()).max(SHORTEST_NAME)),
            rest,
        )
    }

    fn mcp(&self) -> Option<Row> {
        let external = || self.servers.iter().filter(|server| server.kind != ServerKind::Builtin);
        let [starting, down] =
            [&[Condition::Installing, Condition::Starting][..], &[Condition::Down]]
                .map(|states| external().filter(|server| states.contains(&server.state)).count());
        let (all, more) = (external().count(), if starting > 0 { "…" } else { "" });
        let words = format!("MCP {}/{all}{more}", all - starting - down);
        (all > 0).then(|| text::row([(&words, if down > 0 { BAD } else { DIM })]))
    }
}
