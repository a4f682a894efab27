//! Stratum without a front end: a [`Runtime`] holds [`Workspace`]s, and opens sessions in them.
//!
//! A front end sends ops to a session's [`Handle`], and draws the events that it subscribes to.

mod commands;
pub mod conventions;
mod feed;
mod hooks;
pub mod init;
mod lsp;
mod ongoing;
mod runtime;
mod scripts;
mod session;
mod supervisor;
mod team;
pub mod undo;
pub mod workspace;

pub use commands::mentions::list as list_files;
pub use runtime::{Location, Runtime, locate};
pub use session::{Handle, Options, Subscription, Terms};
pub use supervisor::Parent;
pub use workspace::Workspace;
