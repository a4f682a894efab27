//! Imperfect model servers. How single replies are read is tested in `src/agent/src/provider/wire`.

mod commands;
mod endings;
mod gateways;
mod guided;
mod quirks;
mod replies;
mod router;
mod settings;
mod window;
