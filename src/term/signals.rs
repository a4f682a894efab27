//! The signals that ask Stratum to stop. Catching them lets it end its children first.

use std::io;
#[cfg(unix)]
use std::sync::Arc;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[cfg(unix)]
use super::stall;

#[cfg(unix)]
pub struct Signals {
    stops: Vec<Signal>,
    _file_too_large: Signal,
}

#[cfg(unix)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        let mut stops = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
        stops.extend((!ignores_hangup()).then(SignalKind::hangup));
        for stop in &stops {
            signal_hook::flag::register(stop.as_raw_value(), Arc::clone(&stall::IS_STOPPING))?;
        }
        // Caught, a write past the size limit is an error to report and not the end of the process.
        let file_too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        Ok(Self {
            stops: stops.into_iter().map(signal).collect::<io::Result<_>>()?,
            _file_too_large: signal(file_too_large)?,
        })
    }

    pub async fn stop(&mut self) {
        futures::future::select_all(self.stops.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await;
    }
}

/// As `nohup` arranges. Only Linux tells without unsafe code.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 1)
}

#[cfg(windows)]
pub struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn stop(&mut self) {
        self.0.recv().await;
    }
}
