//! Stratum without a front end: a [`Runtime`] holds [`Workspace`]s, and opens sessions in them.
//!
//! A front end sends ops to a session's [`Handle`], and draws the events that it subscribes to.

mod commands;
mod hooks;
pub mod init;
mod runtime;
mod session;
mod supervisor;
pub mod undo;
pub mod workspace;

pub use hooks::Instructions;
pub use runtime::{Location, Options, Runtime, locate};
pub use session::{Handle, Subscription};
pub use supervisor::Parent;
pub use workspace::Workspace;
