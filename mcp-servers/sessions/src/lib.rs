//! The session store, and the `sessions` server that lets a model or a host look into it.

mod album;
mod export;
mod legacy;
mod name;
mod recent;
mod record;
mod replay;
mod search;
mod server;
mod session;
mod store;
mod writer;

pub use record::{Header, Record};
pub use search::Found;
pub use server::Sessions;
pub use session::{Rewind, Session, Summary, Turn};
pub use store::Store;
pub use writer::{Reader, Writer};
