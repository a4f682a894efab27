//! The data that front ends, the core and session files share.

pub mod message;
pub mod plan;
pub mod subagent;
