//! The `shell` server: runs commands here or on hosts, bounded in time and output.

mod audit;
mod frames;
mod jobs;
mod local;
mod masking;
mod run;
pub mod sandbox;
mod tail;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::Tool;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::host::{Command, Hosts};
use stratum_kit::{
    AuditLog, Builtin, Call, Clip, CommandTimes, Declaration, ToolResult, UnsentReport,
    add_argument,
};

use audit::Entry;
use jobs::Job;
pub use jobs::Jobs;
pub use local::shell;
pub use run::Secrets;
use run::{Order, Site};

/// The language of the commands that `exec` takes on this machine.
pub const LANGUAGE: &str = if cfg!(windows) { "PowerShell" } else { "bash" };

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const MAX_COMMAND_BYTES: usize = 1 << 20;
/// Kept free for the lines that say how the command ended.
const FOOTER_BYTES: usize = 250;
/// A background command that fails at once says so in its first result.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const SUDO_WANTS_PASSWORD: [&str; 3] = [
    "a terminal is required to read the password",
    "sudo: a password is required",
    "sudo: no tty present",
];

/// Whatever would wait for a person fails instead. An editor of `true` would accept a rebase unseen.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

pub struct Shell {
    /// For a local call that names no timeout.
    pub timeout: Duration,
    /// The most output that any caller gets.
    pub max_bytes: usize,
    pub audit: AuditLog,
    pub hosts: Hosts,
    pub jobs: Jobs,
    pub secrets: Secrets,
    pub times: CommandTimes,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    cwd: Option<String>,
    stdin: Option<String>,
    /// Milliseconds
    timeout: Option<u64>,
    /// For a server or long build
    background: Option<bool>,
    #[schemars(skip)]
    target: Option<String>,
    #[schemars(skip)]
    sudo: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct JobArgs {
    id: String,
    #[serde(default)]
    action: Action,
    /// Milliseconds
    timeout: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Action {
    #[default]
    Read,
    Wait,
    Stop,
}

/// A command's output with the notes on how it ended, and whether it succeeded.
type Report = (String, bool);

impl Builtin for Shell {
    const NAME: &'static str = "shell";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }

    fn describe(&self, tool: &mut Tool) {
        if let Some(target) = Declaration::of(tool).target.filter(|_| !self.hosts.0.is_empty()) {
            add_argument(
                tool,
                &target,
                "string",
                &format!("local, {}. A * matches several", self.hosts.targets()),
            );
        }
        self.hosts.add_arguments(tool);
    }
}

fn declaration() -> Declaration {
    Declaration {
        command: Some("command".into()),
        stdin: Some("stdin".into()),
        cwd: Some("cwd".into()),
        times_itself: true,
        ..Declaration::on("target")
    }
    .not_listing(&["stdin"])
    .briefly(3, "run a shell command: mv, rm, chmod, wc, awk, tests")
}

#[tool_router]
impl Shell {
    /// Run a shell command, with no terminal. cd does not last.
    #[tool(meta = declaration().into_meta())]
    async fn exec(&self, Parameters(args): Parameters<Args>, call: Call) -> ToolResult {
        let order = self.order(args, &call)?;
        let (report, is_success) = match order.command.is_background {
            true => self.start_job(&order, &call).await?,
            false => self.run(&order, &call).await,
        };
        let has_output = || report.lines().count() > 1;
        if let Some(UnsentReport(slot)) =
            call.caller.handles.get().filter(|_| call.is_cancelled() && has_output())
        {
            slot.get_or_init(|| report.clone());
        }
        if is_success { Ok(report) } else { Err(anyhow!(report).into()) }
    }

    /// Read, await or stop a background command.
    #[tool(meta = Declaration { times_itself: true, polls: true, ..Declaration::default() }.not_listing(&["timeout"]).into_meta())]
    async fn job(&self, Parameters(args): Parameters<JobArgs>, call: Call) -> ToolResult {
        let job = self.jobs.find(&args.id, Some(&call.caller.session))?;
        match args.action {
            Action::Read => {}
            Action::Stop => job.stop().await,
            Action::Wait => tokio::select! {
                () = job.wait(limit(args.timeout, self.timeout)) => {}
                // Its output stays unread.
                () = call.cancelled() => return Ok(String::new()),
            },
        }
        Ok(self.look_at(&job, None, &call))
    }
}

impl Shell {
    fn order(&self, args: Args, call: &Call) -> Result<Order> {
        let host = self.hosts.one(args.target.as_deref(), args.sudo)?;
        let is_background = args.background == Some(true);
        let command = Command {
            script: args.command,
            cwd: args.cwd,
            stdin: args.stdin,
            env: UNATTENDED,
            is_background,
        };
        ensure!(!command.script.contains('\0'), "The command holds a NUL character.");
        ensure!(
            command.script.len() <= MAX_COMMAND_BYTES,
            "The command is over 1 MiB. Write it to a file, and run that."
        );
        let (site, timeout) = match host {
            Some(host) => (Site::Host(Arc::clone(&host)), host.rules().timeout),
            None => {
                let cwd = call.caller.resolve(command.cwd.as_deref().unwrap_or("."));
                ensure!(cwd.is_dir(), "cwd {} is not a folder.", cwd.display());
                (Site::Here(cwd), self.timeout)
            }
        };
        Ok(Order {
            command,
            site,
            secrets: self.secrets.clone(),
            timeout: limit(args.timeout, timeout),
        })
    }

    fn room(&self, call: &Call) -> usize {
        call.caller.output_limit.min(self.max_bytes).saturating_sub(FOOTER_BYTES)
    }

    async fn run(&self, order: &Order, call: &Call) -> Report {
        let (mut clip, started) =
            (Clip::new(self.room(call), &call.caller.spill_dir), Instant::now());
        let ending = order.run(&mut clip, call).await;
        self.times.record(&call.caller, order.site.alias(), started.elapsed());
        let (session, truncated) = (&call.caller.session, clip.is_clipped());
        let unaudited =
            Entry { session, order, ending: Some(&ending), started, truncated }.write(&self.audit);
        let (output, mut notes) = (clip.finish(), ending.notes());
        if !ending.is_success() && SUDO_WANTS_PASSWORD.iter().any(|words| output.contains(words)) {
            notes.push(match order.site {
                Site::Host(_) => "sudo wants a password: set sudo to true, and leave the word out of the command".into(),
                Site::Here(_) => "sudo wants a password, and none can be typed here; tell the user, who can add a NOPASSWD rule".into(),
            });
        }
        let confinement = call.caller.handles.get();
        notes.extend(
            confinement.and_then(|confinement| {
                sandbox::explain(confinement, &output, !ending.is_success())
            }),
        );
        notes.extend(unaudited);
        (with_notes(&output, notes), ending.is_success())
    }

    async fn start_job(&self, order: &Order, call: &Call) -> Result<Report> {
        self.jobs.make_room(&call.caller.session)?;
        let (session, started) = (&call.caller.session, Instant::now());
        let running = order.start(call).await;
        let unaudited =
            Entry { session, order, ending: running.as_ref().err(), started, truncated: false }
                .write(&self.audit);
        let job = match running {
            Ok(running) => self.jobs.adopt(session, order.clone(), running, self.audit.clone()),
            Err(ending) => return Ok((with_notes("", ending.notes()), false)),
        };
        job.wait(FIRST_LOOK).await;
        Ok((self.look_at(&job, unaudited, call), !job.has_failed()))
    }

    fn look_at(&self, job: &Job, note: Option<String>, call: &Call) -> String {
        let state = format!("{} is {}", job.id, job.state());
        let (output, confinement) = (
            Clip::new(self.room(call), &call.caller.spill_dir)
                .fit(frames::without_frames(&job.take_output())),
            call.caller.handles.get(),
        );
        let refusal = confinement
            .and_then(|confinement| sandbox::explain(confinement, &output, job.has_failed()));
        with_notes(&output, note.into_iter().chain(refusal).chain([state]))
    }
}

fn limit(asked: Option<u64>, usual: Duration) -> Duration {
    asked.filter(|&ms| ms > 0).map_or(usual, Duration::from_millis).min(MAX_TIMEOUT)
}

fn with_notes(output: &str, notes: impl IntoIterator<Item = String>) -> String {
    let output = Some(output.trim_end().to_owned()).filter(|text| !text.is_empty());
    let lines: Vec<String> =
        output.into_iter().chain(notes.into_iter().map(|note| format!("[{note}]"))).collect();
    if lines.is_empty() { "[no output, exit code 0]".into() } else { lines.join("\n") }
}
