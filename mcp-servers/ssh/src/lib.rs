//! SSH: the pool of connections behind each [`stratum_kit::host::Host`], and the `ssh` server that copies files.

mod account;
mod auth;
mod connect;
pub mod import;
mod keys;
mod known_hosts;
mod process;
mod proxy;
mod remote;
mod script;
mod settings;
mod sftp;
mod sudo;
mod transfer;

pub use keys::{Key, KnownHosts};
pub use remote::{Inventory, Remote};
pub use settings::Settings;
pub use transfer::Transfers;
