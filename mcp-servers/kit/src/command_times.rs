//! When each agent's commands ran, so that a change to a file can be traced to one of them.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::{Caller, lock};

const REMEMBERED: usize = 1024;
/// File times come from a clock that lags by up to one tick of the kernel.
const TICK: Duration = Duration::from_millis(10);

/// The `shell` server writes it, and the `fs` server reads it.
#[derive(Clone, Default)]
pub struct CommandTimes(Arc<Mutex<VecDeque<Run>>>);

struct Run {
    session: String,
    subagent: Option<String>,
    host: Option<String>,
    time: RangeInclusive<SystemTime>,
}

impl CommandTimes {
    /// For a command that has just ended, on `host` or else here.
    pub fn record(&self, caller: &Caller, host: Option<&str>, duration: Duration) {
        // SFTP gives a file's time in whole seconds.
        let slack = if host.is_some() { Duration::from_secs(1) } else { TICK };
        let now = SystemTime::now();
        let mut runs = lock(&self.0);
        runs.truncate(REMEMBERED);
        runs.push_front(Run {
            session: caller.session.clone(),
            subagent: caller.subagent.clone(),
            host: host.map(String::from),
            time: now - duration - slack..=now,
        });
    }

    pub fn was_running(&self, caller: &Caller, host: Option<&str>, moment: SystemTime) -> bool {
        lock(&self.0).iter().any(|run| {
            run.session == caller.session
                && run.subagent == caller.subagent
                && run.host.as_deref() == host
                && run.time.contains(&moment)
        })
    }
}
