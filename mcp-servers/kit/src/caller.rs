//! Who is calling a built-in tool, and what the tool can do for them while it runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rmcp::handler::server::common::FromContextPart;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{Extensions, ProgressNotificationParam};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use crate::{Clip, files};

/// Rides in a request's extensions, which no wire peer can write.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Names the conversation. What one has read says nothing about another.
    pub session: String,
    /// Its name, if the caller is a subagent of that conversation.
    pub subagent: Option<String>,
    pub cwd: PathBuf,
    /// Bytes of result that the caller has room for.
    pub output_limit: usize,
    /// Where output past the limit is saved.
    pub spill_dir: PathBuf,
    /// Describe the change and do not make it.
    pub preview: bool,
    /// By type: how a tool reaches back to the agent, for work that only the agent can do.
    pub handles: Extensions,
}

/// A handle from the gate, for the files that a call comes across and did not name.
#[derive(Clone)]
pub struct Screen {
    /// These two are for the machine that the call reads from.
    pub may_open: PathTest,
    pub may_list: PathTest,
    /// For the machine that it writes on.
    pub may_write: PathTest,
}

type PathTest = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// A handle from the gate: the sandbox for a local command.
#[derive(Clone)]
pub struct Confinement {
    pub writable: Vec<PathBuf>,
    pub has_network: bool,
    /// The user asked for it, so nothing runs without it.
    pub is_required: bool,
}

/// A handle from the bus: where a cancelled command leaves its report, since no reply is sent for it.
#[derive(Clone, Default)]
pub struct UnsentReport(pub Arc<OnceLock<String>>);

/// A handle from the agent: its model is in guided mode, and is shown only a few of the tools.
#[derive(Clone)]
pub struct Guided;

/// A handle from the agent: a read is to give, with no line numbers, what bears most on these words.
#[derive(Clone)]
pub enum Excerpt {
    /// For a first look: the file in a code block, or a sample of it.
    ToShow(String),
    /// The same for a README, whose sample also has its opening.
    ToIntroduce(String),
    /// One exact passage that occurs once. It is empty if there is no such file.
    ToRewrite(String),
}

impl Caller {
    /// The real file that `path` names for this caller.
    pub fn resolve(&self, path: &str) -> PathBuf {
        files::resolve(&self.cwd, Path::new(path))
    }

    /// `path` as the caller would write it: relative where it is under the working directory.
    pub fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.cwd).unwrap_or(path)
    }

    pub fn with_handle(mut self, handle: impl Clone + Send + Sync + 'static) -> Self {
        self.handles.insert(handle);
        self
    }

    /// Without one, a search would show what the gate has not judged.
    pub fn screen(&self) -> anyhow::Result<&Screen> {
        self.handles
            .get()
            .ok_or_else(|| anyhow::anyhow!("This call did not come through the gate."))
    }

    pub fn clip(&self) -> Clip {
        Clip::new(self.output_limit, &self.spill_dir)
    }
}

/// One running call. A `#[tool]` method takes it as a parameter.
pub struct Call {
    pub caller: Caller,
    context: RequestContext<RoleServer>,
}

impl Call {
    pub fn is_cancelled(&self) -> bool {
        self.context.ct.is_cancelled()
    }

    pub async fn cancelled(&self) {
        self.context.ct.cancelled().await;
    }

    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        self.context
            .ct
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(anyhow::anyhow!("interrupted")))
    }

    /// Reports output so far. `done` must grow from one report to the next.
    pub async fn progress(&self, done: u64, message: String) {
        if let Some(token) = self.context.meta.get_progress_token() {
            let report = ProgressNotificationParam::new(token, done as f64).with_message(message);
            // A caller that has gone away also cancels the call.
            self.context.peer.notify_progress(report).await.ok();
        }
    }
}

impl<S> FromContextPart<ToolCallContext<'_, S>> for Call {
    fn from_context_part(call: &mut ToolCallContext<'_, S>) -> Result<Self, ErrorData> {
        let context = call.request_context.clone();
        let caller = context.extensions.get::<Caller>().cloned();
        let caller = caller.ok_or_else(|| {
            ErrorData::invalid_request("this tool is only reachable through the bus", None)
        })?;
        Ok(Self { caller, context })
    }
}
