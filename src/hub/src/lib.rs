//! The bus that leads to every tool, with the config and the policy that its gate applies.

pub mod address;
pub mod bus;
pub mod config;
pub mod policy;
pub mod schema;
