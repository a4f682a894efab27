//! The `fs` server: read, write, edit, list and search files.

mod change;
mod document;
mod excerpt;
mod grep;
mod matching;
mod pattern;
mod place;
mod placeholder;
mod read;
mod remote_search;
mod search;
mod seen;
mod spelling;

use std::sync::Arc;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, Tool};
use rmcp::{tool, tool_router};
use stratum_kit::host::Hosts;
use stratum_kit::{
    Builtin, Call, CommandTimes, Declaration, Locks, ReadStamps, Redactor, ToolError, ToolResult,
    add_argument,
};

use crate::seen::Seen;

pub struct Fs {
    hosts: Hosts,
    seen: Arc<Seen>,
    /// A part of a secret cannot be told from text, so these tools mask before they cut.
    redactor: Redactor,
}

impl Builtin for Fs {
    const NAME: &'static str = "fs";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }

    fn describe(&self, tool: &mut Tool) {
        if let Some(target) = Declaration::of(tool).target.filter(|_| !self.hosts.0.is_empty()) {
            add_argument(tool, &target, "string", "ssh:<alias>, a pattern or a tag");
        }
        self.hosts.add_arguments(tool);
    }
}

fn editing() -> Declaration {
    let declaration = Declaration::on("target").writing("path").with_text("new_string");
    declaration.replacing("old_string").briefly(1, "fix, change or add text inside a file")
}

#[tool_router]
impl Fs {
    /// Read a text file or an image.
    #[tool(annotations(read_only_hint = true), meta = Declaration::on("target").reading("path").briefly(4, "show a file").into_meta())]
    async fn read_file(
        &self,
        Parameters(args): Parameters<read::Args>,
        call: Call,
    ) -> Result<CallToolResult, ToolError> {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        let redactor = self.redactor.clone();
        self.blocking(move |seen| read::read(&args, host, &call, seen, &redactor)).await
    }

    /// Create or overwrite a file.
    #[tool(meta = Declaration::on("target").writing("path").with_text("content").briefly(2, "create a new file").into_meta())]
    async fn write_file(
        &self,
        Parameters(args): Parameters<change::WriteArgs>,
        call: Call,
    ) -> ToolResult {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        self.blocking(move |seen| change::write(&args, host, &call.caller, seen)).await
    }

    /// Replace text in a file. old_string must match once, exactly, without line numbers.
    #[tool(meta = editing().into_meta())]
    async fn edit_file(
        &self,
        Parameters(args): Parameters<change::EditArgs>,
        call: Call,
    ) -> ToolResult {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        self.blocking(move |seen| change::edit(&args, host, &call.caller, seen)).await
    }

    /// Find files by path, e.g. **/*.py
    #[tool(annotations(read_only_hint = true), meta = Declaration::on("target").reading("cwd").into_meta())]
    async fn glob(&self, Parameters(args): Parameters<search::GlobArgs>, call: Call) -> ToolResult {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        self.blocking(move |_| search::glob(&args, host, &call)).await
    }

    /// List a folder.
    #[tool(annotations(read_only_hint = true), meta = Declaration::on("target").reading("path").into_meta())]
    async fn list_directory(
        &self,
        Parameters(args): Parameters<search::ListArgs>,
        call: Call,
    ) -> ToolResult {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        self.blocking(move |_| search::list(&args, host, &call)).await
    }

    /// Search in files by regex. (?i) ignores case.
    #[tool(annotations(read_only_hint = true), meta = Declaration::on("target").reading("cwd").not_listing(&["ignore_case"]).briefly(5, "find text in the files").into_meta())]
    async fn grep(&self, Parameters(args): Parameters<grep::Args>, call: Call) -> ToolResult {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        let redactor = self.redactor.clone();
        self.blocking(move |_| grep::grep(&args, host, &call, &redactor)).await
    }
}

impl Fs {
    pub fn new(
        hosts: Hosts,
        redactor: Redactor,
        commands: CommandTimes,
        stamps: ReadStamps,
        locks: Locks,
    ) -> Self {
        Self { hosts, redactor, seen: Arc::new(Seen::new(commands, stamps, locks)) }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Seen) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, ToolError> {
        let seen = Arc::clone(&self.seen);
        Ok(tokio::task::spawn_blocking(move || work(&seen)).await??)
    }
}
