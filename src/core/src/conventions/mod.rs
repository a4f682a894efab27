//! The files that people keep for their agents, in our folders and in those of other agents.

mod instructions;
pub(crate) mod mention;
mod reader;

pub use instructions::Instructions;
