//! Stratum: a terminal agent and MCP hub. The command line is its interface; see `docs/`.

mod agent;
mod app;
mod cli;
mod init;
mod logging;
mod provider;
mod serve;
mod term;
mod tui;

pub use cli::main;
