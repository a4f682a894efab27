//! `stratum doctor`.

use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use serde::Serialize;
use stratum_index::Source;
use stratum_kit::{Confinement, text};
use stratum_protocol::message::Message;
use tokio::task::spawn_blocking;

use super::options::Listing;
use super::{Exit, Loader, mcp};
use crate::term;
use stratum_agent::provider::guided::{self, Choice, Preamble};
use stratum_agent::provider::{
    self, Endpoint, Guidance, Request, Router, ToolSpec, served, window,
};
use stratum_core::conventions::Finding;
use stratum_core::undo::Store;
use stratum_core::{Workspace, workspace};
use stratum_hub::bus::Scope;
use stratum_hub::config::settings::Startup;
use stratum_hub::config::{Config, Untrusted};
use stratum_protocol::{Condition, ServerKind};

/// The tools and the system prompt take about 1,500 tokens.
const LEAST_WINDOW: usize = 8192;
const REPLY_TIME: Duration = Duration::from_secs(120);

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warn,
    Fail,
}

impl Status {
    fn of(self, name: impl Display, detail: impl Display, fix: &str) -> Check {
        Check {
            name: name.to_string(),
            status: self,
            detail: format!("{detail:#}"),
            fix: (self != Self::Ok).then(|| fix.into()),
        }
    }
}

fn ok(name: impl Display, detail: impl Display) -> Check {
    Status::Ok.of(name, detail, "")
}

pub async fn run(listing: Listing, loader: Loader) -> Result<Exit> {
    let mut config = match loader.load_quietly() {
        Ok(config) => config,
        Err(error) => {
            let check = match error.downcast_ref::<Untrusted>() {
                Some(untrusted) => Status::Fail.of(
                    "config",
                    untrusted.listing(),
                    "If you accept them, run `stratum trust`.",
                ),
                None => Status::Fail.of(
                    "config",
                    error,
                    "Mend the file. `stratum config example` shows a sound one.",
                ),
            };
            return report(&[check], &listing);
        }
    };
    let mut checks = vec![files(&config)];
    let sandbox =
        sandbox(config.settings.tools.sandbox.enabled, config.settings.tools.sandbox.network);
    // Neither a missing sandbox nor a cached list of tools may hide the rest.
    (config.settings.tools.sandbox.enabled, config.settings.mcp.startup) = (false, Startup::Eager);
    mcp::with_workspace(config, Scope::default(), async |workspace| {
        let warnings = workspace.config.warnings.iter().cloned().chain(workspace.warnings());
        checks.extend(
            warnings.map(|warning| Status::Warn.of("config", warning, "Mend it, or delete it.")),
        );
        checks.extend(
            workspace
                .memory
                .list()
                .faults
                .iter()
                .map(|fault| Status::Fail.of("memory", fault, "Mend the file, or move it away.")),
        );
        checks.extend(workspace.inventory().into_iter().map(|finding| match finding {
            Finding::Loaded(kind, names) => ok(kind, names),
            Finding::Skipped(why) => Check { fix: None, ..Status::Warn.of("skipped", why, "") },
        }));
        term::passing("Checking. The model is asked for one short reply.");
        let (providers, servers, hosts, embeddings) = tokio::join!(
            providers(&workspace.config),
            servers(workspace),
            hosts(&workspace.config),
            embeddings(workspace)
        );
        term::passing("");
        checks.extend(
            [providers, servers, hosts, vec![embeddings?, sandbox, undo(&workspace.config)]]
                .into_iter()
                .flatten(),
        );
        checks
            .iter_mut()
            .for_each(|check| check.detail = workspace.config.redactor.mask(&check.detail));
        report(&checks, &listing)
    })
    .await
}

fn report(checks: &[Check], listing: &Listing) -> Result<Exit> {
    if listing.json {
        term::json(&checks)?;
    }
    let width = checks.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
    for Check { name, status, detail, fix } in checks.iter().filter(|_| !listing.json) {
        let mark = match status {
            Status::Ok => "ok",
            Status::Warn => "warn",
            Status::Fail => "FAIL",
        };
        let lines = [detail.clone()]
            .into_iter()
            .chain(fix.iter().map(|fix| format!("→ {fix}")))
            .collect::<Vec<_>>()
            .join("\n");
        term::line(term::safe(&format!(
            "{mark:<4}  {name:<width$}  {}",
            lines.replace('\n', &format!("\n{:1$}", "", width + 8))
        )))?;
    }
    Ok(if checks.iter().any(|check| check.status == Status::Fail) {
        Exit::Failed
    } else {
        Exit::Done
    })
}

fn files(config: &Config) -> Check {
    let files = [config.places.global_config(), config.places.project_config()];
    let found: Vec<_> =
        files.iter().filter(|file| file.exists()).map(|file| file.to_string_lossy()).collect();
    match stratum_kit::files::draft(&config.places.global_config(), 0o600) {
        Err(error) => Status::Fail.of(
            "config",
            format!("cannot write in {}: {error}", config.places.state.display()),
            "Make it yours, or set STRATUM_HOME.",
        ),
        Ok(_) => ok(
            "config",
            if found.is_empty() { "none, so the defaults hold".into() } else { found.join(", ") },
        ),
    }
}

async fn providers(config: &Config) -> Vec<Check> {
    let router = match Router::new(config, None, None).await {
        Ok((router, _)) => router,
        Err(error) => {
            return vec![Status::Fail.of(
                "provider",
                error,
                "`stratum provider add` asks for a server, and saves it.",
            )];
        }
    };
    let (active, endpoints) = (router.active(), router.endpoints());
    let mut checks = join_all(endpoints.iter().map(|endpoint| reach(endpoint))).await;
    let unusable = config
        .settings
        .provider
        .providers
        .iter()
        .filter_map(|(alias, settings)| Some((alias, provider::Client::new(settings).err()?)));
    let is_up = endpoints
        .iter()
        .zip(&checks)
        .any(|(endpoint, check)| endpoint.alias == active.alias && check.status != Status::Fail);
    checks.extend(unusable.map(|(alias, error)| {
        Status::Fail.of(
            format!("provider {alias}"),
            error,
            "Mend it, or run `stratum provider remove`.",
        )
    }));
    if is_up {
        // Ollama knows its window only once a request has loaded the model.
        active.settle_tool_mode().await;
        let guidance = active.guidance();
        let mut calls = call_tool(&active).await;
        if active.guidance() != guidance {
            calls = call_tool(&active).await;
        }
        let served = served::probe(&active.client, &active.model().unwrap_or_default()).await;
        checks.push(context_window(&active, served.window));
        checks.push(ok("tool mode", Guidance::describe(active.guidance())));
        checks.push(match (served.has_tool_calls, active.guidance()) {
            (Some(false), None) => Status::Fail.of(
                "tool calls",
                "the server's template drops them",
                "Set toolMode to auto.",
            ),
            _ => calls,
        });
    }
    checks
}

async fn reach(endpoint: &Endpoint) -> Check {
    let (name, address) = (format!("provider {}", endpoint.alias), &endpoint.client.address);
    let choose = "Choose one that `stratum provider models` lists, and save it with `stratum provider add --model`.";
    match (endpoint.client.models().await, endpoint.settle_model().await) {
        (Err(failure), _) if failure.kind == provider::Kind::Unreachable => {
            Status::Fail.of(name, failure.message, "Start the server, or mend its baseUrl.")
        }
        (Err(failure), Ok(_)) => {
            Status::Warn.of(name, failure.message, "Check its baseUrl and its apiKey.")
        }
        (_, Err(error)) => Status::Fail.of(name, error, choose),
        (Ok(models), Ok(model))
            if !models.iter().any(|listed| {
                listed.trim_end_matches(":latest") == model.trim_end_matches(":latest")
            }) =>
        {
            Status::Warn.of(name, format!("{address} does not list {model}"), choose)
        }
        (Ok(_), Ok(model)) => ok(name, format!("{model} at {address}")),
    }
}

async fn call_tool(endpoint: &Endpoint) -> Check {
    let (name, fix) = (
        "tool calls",
        "Set toolMode to guided, or use a model that is trained to call tools. llama-server needs --jinja, and vLLM --enable-auto-tool-choice.",
    );
    let parameters = guided::object([]);
    let tools = Vec::from_iter(ToolSpec::new("ping", "Checks that tools work.", &parameters));
    let form = endpoint
        .guidance()
        .map(|_| guided::form([Choice { name: "ping".into(), parameters }], Preamble::Thought));
    let request = Request {
        system: match form {
            Some(_) => {
                r#"Reply with JSON: {"thought": "<one sentence>", "name": "ping", "arguments": {}}"#
            }
            None => "Use the tool.",
        },
        history: &[Message::User { content: "Call the tool ping.".into() }],
        tools: &tools,
        form: form.as_ref(),
        schema: None,
        tokens: 100,
        max_tokens: Some(1024),
    };
    match tokio::time::timeout(REPLY_TIME, endpoint.complete(&request, None, &mut |_| {})).await {
        Ok(Ok(reply)) if !reply.calls.is_empty() => ok(name, "the model made one"),
        Ok(Ok(_)) => Status::Warn.of(name, "the model was asked for one, and made none", fix),
        Ok(Err(failure)) => Status::Fail.of(
            name,
            failure.message,
            &format!("Check the provider's model and apiKey. {fix}"),
        ),
        Err(_) => Status::Warn.of(
            name,
            "no reply came in two minutes",
            "Try again once the model has loaded, or use a smaller one.",
        ),
    }
}

fn context_window(endpoint: &Endpoint, served: Option<usize>) -> Check {
    let (name, configured) = ("context window", endpoint.configured_window());
    match (served, configured) {
        (None, None) => Status::Warn.of(
            name,
            format!("the server does not say, so {} tokens are assumed", endpoint.window()),
            "Set the provider's contextWindow.",
        ),
        (Some(served), Some(configured)) if served < configured => Status::Warn.of(
            name,
            format!("the server has {served} tokens, and contextWindow says {configured}"),
            &format!("Make them agree. {}", window::OLLAMA_FIX),
        ),
        _ => match served.into_iter().chain(configured).min().unwrap_or_default() {
            tokens @ ..LEAST_WINDOW => Status::Warn.of(
                name,
                format!("{tokens} tokens leave little room for work"),
                &format!("Give it 16384 or more: llama-server takes -c. {}", window::OLLAMA_FIX),
            ),
            tokens => ok(name, format!("{tokens} tokens")),
        },
    }
}

async fn servers(workspace: &Workspace) -> Vec<Check> {
    workspace.bus.catalogue().await;
    let external =
        workspace.bus.servers().into_iter().filter(|server| server.kind != ServerKind::Builtin);
    let checks = external.map(|server| {
        let name = format!("mcp {}", server.name);
        match server.state {
            Condition::Ready => ok(name, text::count(server.tools, "tool")),
            state => Status::Fail.of(
                name,
                server.error.unwrap_or(format!("it is still {state}")),
                "Mend its entry in mcp.servers, or set \"enabled\": false there.",
            ),
        }
    });
    or_none("mcp", checks.collect())
}

async fn hosts(config: &Config) -> Vec<Check> {
    let inventory = workspace::inventory(config);
    let checks = inventory.0.values().map(async |remote| {
        match (format!("ssh {}", remote.alias), remote.latency().await) {
            (name, Ok(latency)) => ok(name, term::duration(latency)),
            (name, Err(error)) => Status::Fail.of(
                name,
                error,
                "Check its entry in ssh.hosts. A new host needs `stratum ssh trust`.",
            ),
        }
    });
    or_none("ssh", join_all(checks).await)
}

fn or_none(name: &str, checks: Vec<Check>) -> Vec<Check> {
    if checks.is_empty() { vec![ok(name, "none configured")] } else { checks }
}

async fn embeddings(workspace: &Workspace) -> Result<Check> {
    let (name, embedder) = ("embeddings", workspace.memory.settings().embedder.clone());
    Ok(match embedder.source() {
        Source::Off => ok(name, "off, so searches go by words"),
        source @ Source::Hub { name: model, .. } if source.needs_download() => ok(name, format!("{model} will be downloaded at the first search")),
        _ => match spawn_blocking(move || embedder.embed("check", &())).await? {
            Ok(vector) => ok(name, format!("{} dimensions", vector.len())),
            Err(error) => Status::Fail.of(name, error, "Mend memory.embeddingModel or memory.embeddingEndpoint. Until then, searches go by words."),
        },
    })
}

fn sandbox(is_on: bool, has_network: bool) -> Check {
    match stratum_shell::sandbox::check(&Confinement {
        writable: Vec::new(),
        has_network,
        is_required: true,
    }) {
        Ok(()) => ok("sandbox", if is_on { "on" } else { "off; --sandbox would work" }),
        Err(error) if is_on => Status::Fail.of(
            "sandbox",
            error,
            "Set tools.sandbox to false, or use a kernel that has Landlock on.",
        ),
        Err(error) => {
            Status::Warn.of("sandbox", error, "To confine commands here, use a container.")
        }
    }
}

fn undo(config: &Config) -> Check {
    match std::process::Command::new("git").arg("--version").output() {
        _ if !config.settings.tools.undo => ok("undo", "off"),
        Ok(version) if version.status.success() => {
            match config.places.has_project().then(|| Store::new(&config.places).check()) {
                Some(Err(error)) => Status::Warn.of(
                    "undo",
                    format!("no snapshot can be taken: {error:#}"),
                    "Mend that, or set tools.undo to false.",
                ),
                _ => ok("undo", String::from_utf8_lossy(&version.stdout).trim()),
            }
        }
        _ => Status::Warn.of("undo", "git is not installed", "Install git."),
    }
}
