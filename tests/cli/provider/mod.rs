//! Imperfect model servers. How single replies are read is tested in `src/agent/src/provider/wire`.

mod commands;
mod endings;
mod guided;
mod quirks;
mod replies;
mod router;
mod window;
