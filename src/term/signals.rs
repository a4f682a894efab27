//! The signals that ask Stratum to stop. Catching them lets it end its children first.

use std::io;
#[cfg(unix)]
use std::sync::Arc;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[cfg(unix)]
use super::stall;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has only Ctrl-C"))]
pub enum Order {
    Stop,
    /// Stop when the work in hand is done.
    Finish,
    Reload,
}

#[cfg(unix)]
pub struct Signals {
    caught: Vec<(Signal, Order)>,
    _file_too_large: Signal,
}

#[cfg(unix)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        Self::taking(Order::Stop, (!ignores_hangup()).then_some(Order::Stop))
    }

    pub fn catch_as_service() -> io::Result<Self> {
        Self::taking(Order::Finish, Some(Order::Reload))
    }

    fn taking(terminate: Order, hangup: Option<Order>) -> io::Result<Self> {
        let kinds = [
            (SignalKind::interrupt(), Order::Stop),
            (SignalKind::quit(), Order::Stop),
            (SignalKind::terminate(), terminate),
        ];
        let mut caught = Vec::new();
        for (kind, order) in
            kinds.into_iter().chain(hangup.map(|order| (SignalKind::hangup(), order)))
        {
            if order == Order::Stop {
                signal_hook::flag::register(kind.as_raw_value(), Arc::clone(&stall::IS_STOPPING))?;
            }
            caught.push((signal(kind)?, order));
        }
        // Caught, a write past the size limit is an error to report and not the end of the process.
        let file_too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        Ok(Self { caught, _file_too_large: signal(file_too_large)? })
    }

    pub async fn next(&mut self) -> Order {
        let waiting = self.caught.iter_mut().map(|(signal, _)| Box::pin(signal.recv()));
        let (_, index, _) = futures::future::select_all(waiting).await;
        self.caught[index].1
    }
}

impl Signals {
    pub async fn stop(&mut self) {
        self.next().await;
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

    pub fn catch_as_service() -> io::Result<Self> {
        Self::catch()
    }

    pub async fn next(&mut self) -> Order {
        self.0.recv().await;
        Order::Stop
    }
}
