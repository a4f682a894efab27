//! The files that people keep for their agents, in our folders and in those of other agents.

mod instructions;
mod inventory;
mod library;
pub(crate) mod mention;
mod reader;
mod recipe;
pub(crate) mod template;

pub use instructions::Instructions;
pub use inventory::Finding;
pub use library::Library;
pub use recipe::Recipe;
