//! `${file:<path>}` and `${cmd:<command>}` in a server's entry. They are read when it starts, and so only once it is trusted.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use stratum_kit::{Redactor, files, program, text};
use tokio::time::timeout;

use super::External;
use crate::config::SECRET_OPENINGS;
use crate::config::settings::McpServer;

const FILE: &str = SECRET_OPENINGS[0];
const COMMAND: &str = SECRET_OPENINGS[1];
const MAX_BYTES: usize = 64 << 10;
const COMMAND_TIME: Duration = Duration::from_secs(60);
const SAID_CHARS: usize = 300;

impl External {
    pub async fn with_secrets(&self) -> Result<Self> {
        if let Some(variable) = self.site.unset_secrets.get(&self.server.name) {
            bail!("its secret ${{{variable}}} is not set, so it was not started");
        }
        let mut unlocked = self.clone();
        for text in texts(&mut unlocked.server) {
            *text = self.expand(text).await?;
        }
        Ok(unlocked)
    }

    /// They may have changed while the config has not.
    pub(super) fn has_outside_secrets(&self) -> bool {
        texts(&mut self.server.clone()).any(|text| start_of_reference(text).is_some())
    }

    async fn expand(&self, mut rest: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some(start) = start_of_reference(rest) {
            let (before, reference) = rest.split_at(start);
            let (reference, after) =
                reference.split_once('}').with_context(|| format!("{reference} lacks its }}"))?;
            let secret = self
                .read(reference)
                .await
                .with_context(|| format!("its secret {reference}}} could not be read"))?;
            self.site.redactor.learn(&Redactor::new([secret.clone()]));
            expanded.extend([before, &secret]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    async fn read(&self, reference: &str) -> Result<String> {
        let bytes = match reference.strip_prefix(FILE) {
            Some(path) => {
                let path = files::resolve(&self.site.cwd, Path::new(path));
                let file = fs_err::metadata(&path)?;
                ensure!(
                    file.is_file() && file.len() <= MAX_BYTES as u64,
                    "it is not a file of at most 64 KiB"
                );
                fs_err::read(path)?
            }
            None => self.output_of(reference.trim_start_matches(COMMAND)).await?,
        };
        let secret = String::from_utf8(bytes)?.trim_start_matches('\u{FEFF}').trim().to_owned();
        ensure!((1..=MAX_BYTES).contains(&secret.len()), "it is empty, or over 64 KiB");
        Ok(secret)
    }

    async fn output_of(&self, script: &str) -> Result<Vec<u8>> {
        let mut command = program::in_system_shell(script);
        command.current_dir(&self.site.cwd).stdin(Stdio::null()).kill_on_drop(true);
        let output =
            timeout(COMMAND_TIME, command.output()).await.context("it took over a minute")??;
        let said = text::one_line(&String::from_utf8_lossy(&output.stderr), SAID_CHARS);
        ensure!(output.status.success(), "it failed ({}): {said}", output.status);
        Ok(output.stdout)
    }
}

fn texts(server: &mut McpServer) -> impl Iterator<Item = &mut String> {
    let McpServer { args, env, url, headers, oauth, .. } = server;
    args.iter_mut()
        .chain(env.values_mut())
        .chain(url)
        .chain(headers.values_mut())
        .chain(&mut oauth.client_secret)
}

fn start_of_reference(text: &str) -> Option<usize> {
    SECRET_OPENINGS.into_iter().filter_map(|opening| text.find(opening)).min()
}
