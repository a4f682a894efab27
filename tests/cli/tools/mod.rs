//! The built-in tools, called over a byte transport through `mcp serve`.

mod edit;
mod exec;
mod halfway;
mod jobs;
mod read;
mod search;
