//! The `ssh` server: copies a file or a folder to or from a host. The real name never holds half of a file.

mod download;
mod folder;
mod upload;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::Tool;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::{Builtin, Call, Declaration, ToolResult};

use crate::account::Account;
use crate::remote::Inventory;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub struct Transfers(pub Inventory);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// Its alias
    host: String,
    local_path: String,
    remote_path: String,
    #[schemars(skip)]
    sudo: Option<bool>,
}

impl Builtin for Transfers {
    const NAME: &'static str = "ssh";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }

    fn describe(&self, tool: &mut Tool) {
        self.0.hosts().add_arguments(tool);
    }
}

#[tool_router]
impl Transfers {
    /// Copy a file or a folder to a host, or to several.
    #[tool(meta = Declaration { times_itself: true, sends: Some("localPath".into()), ..Declaration::on("host").writing("remotePath") }.into_meta())]
    async fn ssh_upload(&self, Parameters(args): Parameters<Args>, call: Call) -> ToolResult {
        let copied = upload::run(&self.account(&args)?, &args, &call).await;
        Ok(copied.with_context(|| format!("{} was not uploaded", args.local_path))?)
    }

    /// Copy a file or a folder from a host.
    #[tool(meta = Declaration { times_itself: true, source: Some("host".into()), ..Declaration::default().reading("remotePath").writing("localPath") }.into_meta())]
    async fn ssh_download(&self, Parameters(args): Parameters<Args>, call: Call) -> ToolResult {
        let copied = download::run(&self.account(&args)?, &args, &call).await;
        Ok(copied.with_context(|| format!("{} was not downloaded", args.remote_path))?)
    }
}

impl Transfers {
    fn account(&self, args: &Args) -> Result<Account> {
        let hosts = self.0.hosts();
        let found = hosts.one(Some(&args.host), args.sudo)?;
        let found =
            found.and_then(|host| Some(Account::new(self.0.0.get(host.alias())?, host.is_root())));
        found.with_context(|| format!("host must be one of: {}.", hosts.targets()))
    }
}

fn preview(route: &str, replaced: Option<u64>) -> String {
    format!(
        "Copy {route}{}",
        replaced.map(|len| format!(", over the {len} bytes that are there")).unwrap_or_default()
    )
}

fn reporting(
    chunks: impl Stream<Item = Result<Vec<u8>>>,
    total: u64,
    call: &Call,
) -> impl Stream<Item = Result<Vec<u8>>> {
    let (mut done, mut reported) = (0, None::<Instant>);
    chunks.then(move |chunk| {
        done += chunk.as_ref().map_or(0, Vec::len) as u64;
        let is_due = reported.is_none_or(|last| last.elapsed() > PROGRESS_INTERVAL);
        reported = if is_due { Some(Instant::now()) } else { reported };
        async move {
            if is_due {
                call.progress(
                    done,
                    format!("{}% of {total} bytes", done * 100 / total.max(done).max(1)),
                )
                .await;
            }
            chunk
        }
    })
}
