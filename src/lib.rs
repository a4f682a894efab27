//! Stratum: a terminal agent and MCP hub. The command line is its interface; see `docs/`.

mod acp;
mod cli;
mod command_text;
mod logging;
mod serve;
mod term;
mod tui;
mod web;

pub use cli::main;
