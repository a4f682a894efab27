//! What Stratum's built-in MCP servers share with each other and with the bus.

mod audit;
mod caller;
mod clip;
mod command_times;
mod declaration;
pub mod files;
pub mod host;
mod locks;
pub mod lookalike;
pub mod net;
pub mod picture;
mod process;
mod process_table;
pub mod program;
mod read_stamps;
mod redact;
mod server;
pub mod text;
pub mod versioned;

pub use audit::AuditLog;
pub use caller::{Call, Caller, Confinement, Excerpt, Guided, Screen, UnsentReport};
pub use clip::Clip;
pub use command_times::CommandTimes;
pub use declaration::{Brief, Declaration, Role};
pub use locks::Locks;
pub use process::{Exit, MARK_VARIABLE, Process, ProcessTree};
pub use read_stamps::{FileKey, ReadStamps, Stamp};
pub use redact::{HIDDEN, MASK, Redactor, is_private_key};
pub use server::{Builtin, Server, ToolError, ToolResult, add_argument};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks through poison, because a panic must cost one call and not every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
