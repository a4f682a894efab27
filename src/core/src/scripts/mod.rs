//! Runs the user's hooks. The code calls them scripts, since a `Hook` is what joins the loop.

mod dialect;
mod process;
mod verdict;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use stratum_agent::Output;
use stratum_hub::config::hooks::{Handler, HookEvent, OnFailure, UserHook};
use stratum_hub::config::{Config, Places};
use stratum_kit::{Caller, Clip, CommandTimes, Redactor, program, text};
use tokio::process::Command;

pub use dialect::ToolUse;
pub use verdict::Verdict;

const USUAL_LIMIT: Duration = Duration::from_secs(600);
/// Nobody should wait long to leave.
const LIMIT_AT_END: Duration = Duration::from_secs(10);
/// After this the user is told what the agent waits for.
const SLOW: Duration = Duration::from_secs(5);
/// Of one hook's words for the model.
const MAX_TEXT_BYTES: usize = 10_000;

pub struct Scripts {
    hooks: Vec<UserHook>,
    places: Places,
    redactor: Redactor,
    withheld: Vec<OsString>,
    times: CommandTimes,
}

/// Something that has happened, as hooks are told of it.
pub struct Occasion<'a> {
    pub event: HookEvent,
    /// What a matcher is held against.
    pub names: &'a [&'a str],
    /// The fields of stdin that are particular to the event.
    pub input: Value,
}

impl Scripts {
    pub fn new(config: &Config, times: CommandTimes) -> Arc<Self> {
        let hooks = config.hooks.all.clone();
        Arc::new(Self {
            withheld: if hooks.is_empty() { Vec::new() } else { config.secret_variables() },
            places: config.places.clone(),
            redactor: config.redactor.clone(),
            hooks,
            times,
        })
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    /// Runs the hooks that match, side by side. The user hears of each that fails.
    pub async fn run(
        self: &Arc<Self>,
        occasion: Occasion<'_>,
        caller: &Caller,
        output: &Arc<dyn Output>,
    ) -> Verdict {
        let Occasion { event, names, mut input } = occasion;
        let mut handlers = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.event == event && hook.matches(names)) {
            let is_wanted = hook
                .handler
                .r#if
                .as_ref()
                .is_none_or(|rule| dialect::matches_rule(rule, names, &input));
            if is_wanted && !handlers.contains(&&hook.handler) {
                handlers.push(&hook.handler);
            }
        }
        if handlers.is_empty() {
            return Verdict::default();
        }
        let transcript =
            self.places.state.join("sessions").join(format!("{}.jsonl", caller.session));
        input["session_id"] = json!(caller.session);
        input["transcript_path"] = json!(transcript.to_string_lossy());
        input["cwd"] = json!(caller.cwd.to_string_lossy());
        input["hook_event_name"] = json!(event.name());
        if let Some(name) = &caller.subagent {
            input["agent_id"] = json!(name);
            input["agent_type"] = json!(profile_of(name));
        }
        let run = |handler: &Handler| {
            Arc::clone(self).run_one(event, handler.clone(), input.to_string(), Arc::clone(output))
        };
        let (unawaited, awaited): (Vec<_>, Vec<_>) =
            handlers.into_iter().partition(|handler| handler.r#async);
        for handler in unawaited {
            tokio::spawn(run(handler));
        }
        let started = Instant::now();
        let verdicts = join_all(awaited.into_iter().map(run)).await;
        // A file that a formatter has changed was not changed by someone else.
        self.times.record(caller, None, started.elapsed());
        let fit = |text: String| {
            Clip::new(MAX_TEXT_BYTES, &caller.spill_dir).fit(self.redactor.hide(&text))
        };
        verdicts
            .into_iter()
            .fold(Verdict::default(), |all, verdict| all.and(verdict.map_texts(fit)))
    }

    async fn run_one(
        self: Arc<Self>,
        event: HookEvent,
        handler: Handler,
        input: String,
        output: Arc<dyn Output>,
    ) -> Verdict {
        let name = format!("the {} hook `{}`", event.name(), text::one_line(&handler.command, 80));
        let usual = if event == HookEvent::SessionEnd { LIMIT_AT_END } else { USUAL_LIMIT };
        let limit = handler.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limit = limit.filter(|limit| !limit.is_zero()).unwrap_or(usual);
        let tell_if_slow = async {
            tokio::time::sleep(SLOW).await;
            if !handler.r#async {
                let doing = handler.status_message.clone();
                output.notice(
                    doing
                        .unwrap_or(format!("waiting for {name}, for up to {} s.", limit.as_secs())),
                );
            }
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = process::run(self.command(&handler), input, limit) => ended,
            never = tell_if_slow => never,
        };
        match ended.and_then(|ended| Verdict::of(event, ended)) {
            Ok(mut verdict) => {
                verdict
                    .for_user
                    .drain(..)
                    .for_each(|text| output.notice(self.redactor.mask(&text)));
                verdict
            }
            Err(why) => {
                let failure = self.redactor.mask(&format!("{name} failed: {why:#}"));
                output.notice(failure.clone());
                Verdict {
                    block: (handler.on_failure == OnFailure::Block).then_some(failure),
                    ..Verdict::default()
                }
            }
        }
    }

    fn command(&self, handler: &Handler) -> Command {
        let project = &self.places.project;
        let expand =
            |word: &String| word.replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy());
        let (mut command, arguments) = match &handler.args {
            Some(arguments) => (
                program::command(expand(&handler.command), project),
                arguments.iter().map(expand).collect(),
            ),
            None => (stratum_shell::shell(), vec![handler.command.clone()]),
        };
        // A relative path names the script that was trusted, wherever Stratum was started.
        command.args(arguments).current_dir(project).env("CLAUDE_PROJECT_DIR", project);
        for name in &self.withheld {
            command.env_remove(name);
        }
        command
    }
}

/// A subagent is named `<profile>-<number>`.
pub fn profile_of(subagent: &str) -> &str {
    subagent.rsplit_once('-').map_or(subagent, |(profile, _)| profile)
}
