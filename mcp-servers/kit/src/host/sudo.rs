//! Gets sudo ready on some hosts, with one question for all that need a password.

use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::Host;

const HOSTS_AT_ONCE: usize = 64;

/// Stratum has no password for that alias, or only one that was refused.
#[derive(Debug)]
pub struct WantsPassword(pub String);

impl fmt::Display for WantsPassword {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "sudo on {} wants a password, and nobody gave one. Tell the user, who can set the host's sudoPassword",
            self.0
        )
    }
}

impl std::error::Error for WantsPassword {}

/// A host on which it fails says why when it is used.
pub async fn unlock<Asking: Future<Output = Option<String>>>(
    hosts: &[Arc<dyn Host>],
    ask: impl FnOnce(String) -> Asking,
) {
    let tries = hosts.iter().filter(|host| host.is_root()).cloned().map(|host| async move {
        host.try_sudo().await.is_err_and(|error| error.is::<WantsPassword>()).then_some(host)
    });
    let locked: Vec<_> =
        stream::iter(Vec::from_iter(tries)).buffered(HOSTS_AT_ONCE).collect().await;
    let locked: Vec<_> = locked.into_iter().flatten().collect();
    let aliases: Vec<_> = locked.iter().map(|host| host.alias()).collect();
    if !aliases.is_empty()
        && let Some(password) = ask(format!("Password for sudo on {}", aliases.join(", "))).await
    {
        locked.iter().for_each(|host| host.use_sudo_password(&password));
    }
}
