//! Stratum: a terminal agent and MCP hub. The command line is its interface; see `docs/`.

mod address;
mod agent;
mod app;
mod bus;
mod cli;
mod config;
mod init;
mod logging;
mod policy;
mod provider;
mod schema;
mod serve;
mod term;
mod tui;
mod undo;

pub use cli::main;
