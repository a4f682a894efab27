//! One provider and model, and what has been learnt about them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use stratum_kit::lock;
use stratum_protocol::Effort;
use stratum_protocol::message::kept_images;
use tokio::task::JoinHandle;

use super::body::Dialect;
use super::client::Client;
use super::failure::{Failure, Kind, Overflow};
use super::quirks::{self, Quirk, Quirks};
use super::served::{self, Served, Server};
use super::tool_mode::{self, Guidance};
use super::tuning::{self, Tuning};
use super::window::{self, Window};
use super::wire::Assembly;
use super::{Progress, Reply, Request, Usage};
use stratum_hub::config::Key;
use stratum_hub::config::settings::{Provider, ToolMode, Vision};

/// How long the first reply waits for the server to tell its window. A later one takes up the rest.
const PROBE_WAIT: Duration = Duration::from_millis(500);
/// Less room than this is not worth answering in.
const MIN_OUTPUT_TOKENS: usize = 256;
/// No server's window is smaller, so a shorter prompt was not cut.
const MIN_CUT_PROMPT_TOKENS: usize = 2500;

pub struct Endpoint {
    pub alias: String,
    pub client: Arc<Client>,
    pub settings: Provider,
    quirks_file: PathBuf,
    learnt: Arc<Mutex<Learnt>>,
}

#[derive(Default)]
struct Learnt {
    model: Option<String>,
    /// `None` until they have been read from the cache.
    quirks: Option<Quirks>,
    /// What the cache holds.
    saved_quirks: Quirks,
    has_asked_for_mode: bool,
    set_aside: Vec<String>,
    /// The levels that the user has been told are not sent.
    refused_efforts: Vec<Effort>,
    window: Window,
    probed: bool,
    served: Option<Served>,
    warned_of_cut: bool,
    warned_of_blindness: bool,
    notices: Vec<String>,
}

/// The server has no model or several, and the config names none.
#[derive(Debug, thiserror::Error)]
#[error("{}", match &.models[..] {
    [] => format!("{} has no models. Load one first (with Ollama: `ollama pull <model>`).", .alias),
    models => format!("no model is set, and {} has several: {}. Choose one with --model <name>.", .alias, models.join(", ")),
})]
pub struct NoModel {
    pub alias: String,
    pub models: Vec<String>,
}

impl Endpoint {
    pub fn new(alias: &str, settings: &Provider, state_dir: &Path) -> Result<Self> {
        let client = tuning::check(settings).and_then(|()| Client::new(settings));
        let client = client.with_context(|| format!("provider.providers.{alias}"))?;
        let learnt = Learnt { window: window_for(settings, None), ..Learnt::default() };
        let endpoint = Self {
            alias: alias.into(),
            client: Arc::new(client),
            settings: settings.clone(),
            quirks_file: state_dir.join("cache").join("quirks.json"),
            learnt: Arc::new(Mutex::new(learnt)),
        };
        Ok(match settings.model.as_deref().filter(|model| !model.is_empty()) {
            Some(model) => endpoint.with_model(model),
            None => endpoint,
        })
    }

    /// The same server. Nothing that was learnt about another model carries over.
    pub fn with_model(&self, model: &str) -> Self {
        let learnt = Learnt {
            model: Some(model.into()),
            window: window_for(&self.settings, Some(model)),
            ..Learnt::default()
        };
        Self {
            alias: self.alias.clone(),
            client: Arc::clone(&self.client),
            settings: self.settings.clone(),
            quirks_file: self.quirks_file.clone(),
            learnt: Arc::new(Mutex::new(learnt)),
        }
    }

    pub fn model(&self) -> Option<String> {
        lock(&self.learnt).model.clone()
    }

    /// The model that is set, or else the server's only one.
    pub async fn settle_model(&self) -> Result<String> {
        if let Some(model) = self.model() {
            return Ok(model);
        }
        let models =
            self.client.models().await.with_context(|| {
                format!("no model is set, and {} did not list its own", self.alias)
            })?;
        let [model] = <[String; 1]>::try_from(models)
            .map_err(|models| NoModel { alias: self.alias.clone(), models })?;
        let mut learnt = lock(&self.learnt);
        (learnt.model, learnt.window) =
            (Some(model.clone()), window_for(&self.settings, Some(&model)));
        Ok(model)
    }

    pub fn window(&self) -> usize {
        lock(&self.learnt).window.tokens()
    }

    pub fn configured_window(&self) -> Option<usize> {
        lock(&self.learnt).window.configured
    }

    /// For a server that refused a prompt of `tokens` and did not name its limit.
    pub fn limit_window(&self, tokens: usize) {
        let window = &mut lock(&self.learnt).window;
        if tokens < window.tokens() {
            window.learn(tokens);
        }
    }

    /// In USD, where the config has prices.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        let prices = self.settings.pricing.as_ref()?;
        let cached = usage.cached.min(usage.prompt);
        let input = (usage.prompt - cached) as f64 * prices.input
            + cached as f64 * prices.cached_input.unwrap_or(prices.input);
        Some((input + usage.completion as f64 * prices.output) / 1e6)
    }

    pub fn tuning(&self) -> Tuning {
        Tuning::of(&self.settings, self.model().as_deref())
    }

    pub fn tool_mode(&self) -> ToolMode {
        let own = self.model().and_then(|model| self.settings.models.get(&model)?.tool_mode);
        own.unwrap_or(self.settings.tool_mode)
    }

    /// `None` for a model that calls tools natively.
    pub fn guidance(&self) -> Option<Guidance> {
        Guidance::of(self.tool_mode(), &self.change_quirks(|_| {}))
    }

    /// By what its server says, or else by its name.
    pub fn is_small(&self) -> bool {
        self.change_quirks(|_| {}).has(Quirk::SmallModel)
            || self.model().is_some_and(|model| tool_mode::is_named_small(&model))
    }

    /// Asks a server that is near and quick about its model, once. A later answer counts from the next step.
    pub async fn settle_tool_mode(&self) {
        let is_known_native =
            self.guidance().is_none() && self.change_quirks(|_| {}).has(Quirk::Known);
        let is_open = self.tool_mode() != ToolMode::Native
            && !is_known_native
            && !lock(&self.learnt).has_asked_for_mode;
        let Some(model) = self.model().filter(|_| is_open && self.client.address.is_private())
        else {
            return;
        };
        if let Ok(served) =
            tokio::time::timeout(PROBE_WAIT, served::probe(&self.client, &model)).await
        {
            self.change_quirks(|quirks| tool_mode::learn(quirks, &served));
            lock(&self.learnt).served = Some(served);
        }
        lock(&self.learnt).has_asked_for_mode = true;
    }

    /// For what a request cannot be written without.
    async fn served(&self, model: &str) -> Served {
        if let Some(served) = lock(&self.learnt).served {
            return served;
        }
        let served = served::probe(&self.client, model).await;
        *lock(&self.learnt).served.insert(served)
    }

    /// Whether the model takes images, by the config or else by the server. If neither says, it does not.
    pub async fn sees(&self) -> bool {
        let Some(model) = self.model() else { return false };
        if let Some(vision) = self.settings.models.get(&model).and_then(|own| own.vision.as_ref()) {
            return *vision != Vision::Flag(false);
        }
        let mut served = self.served(&model).await;
        if served.sees.is_none() && served.server == Server::Ollama {
            served.sees = served::ollama_sees(&self.client, &model).await;
            lock(&self.learnt).served = Some(served);
        }
        served.sees == Some(true)
    }

    pub fn explain_blindness(&self) -> String {
        let model = self.model().unwrap_or_default();
        let key = Key::provider(&self.alias).child("models").child(&model).child("vision");
        format!(
            "{model} is not known to see images, so it gets a note in their place. If it does see, set {key} to true."
        )
    }

    pub fn postpone_notice(&self, text: String) {
        lock(&self.learnt).notices.push(text);
    }

    pub fn note_unparsed_call(&self) {
        self.change_quirks(|quirks| quirks.set(Quirk::UnparsedCall, true));
    }

    /// Reads the cache on first use, and writes it after a change. Returns the quirks as they now are.
    fn change_quirks(&self, change: impl FnOnce(&mut Quirks)) -> Quirks {
        let mut learnt = lock(&self.learnt);
        let Some(model) = &learnt.model else { return Quirks::default() };
        let key = format!("{} {model}", self.client.address);
        let mut quirks = learnt.quirks.take().unwrap_or_else(|| {
            let mut known = quirks::recall(&self.quirks_file, &key);
            // What the server has refused outweighs the config.
            if self.settings.null_content && !known.has(Quirk::EmptyContent) {
                known.set(Quirk::NullContent, true);
            }
            learnt.saved_quirks = known.clone();
            known
        });
        change(&mut quirks);
        if quirks != learnt.saved_quirks
            && let Err(error) = quirks::remember(&self.quirks_file, &key, &quirks)
        {
            tracing::warn!(%error, "quirks not saved");
        }
        (learnt.saved_quirks, learnt.quirks) = (quirks.clone(), Some(quirks.clone()));
        quirks
    }

    /// One try, and one more for each thing that a refusal teaches.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        effort: Option<Effort>,
        on: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let model =
            self.settle_model().await.map_err(|error| Failure::rejected(format!("{error:#}")))?;
        let mut dialect = self.dialect(model, request, effort).await;
        let mut tried = Vec::new();
        let outcome = loop {
            let failure = match self.exchange(&dialect, request, on).await {
                Ok(reply) => break Ok(reply),
                Err(failure) => failure,
            };
            tracing::warn!(provider = self.alias, error = %failure, "request failed");
            let adapted = match failure.kind {
                Kind::BadRequest if request.form.is_none() && failure.refuses_tools() => {
                    self.change_quirks(|quirks| quirks.set(Quirk::NoToolCalls, true));
                    None
                }
                _ if dialect.sees && failure.refuses_images() => {
                    break Err(Failure { kind: Kind::Image, ..failure });
                }
                Kind::BadRequest => adapt(&dialect, request, &failure.body, &mut tried),
                Kind::Overflow(overflow) => {
                    self.adapt_to_overflow(&dialect, request, overflow, &mut tried)
                }
                _ => None,
            };
            match adapted {
                Some(next) => dialect = next,
                None => break Err(failure),
            }
            on(Progress::Restart);
        };
        if let Ok(reply) = &outcome {
            // That a user's schema was refused says nothing of ours.
            tried.retain(|quirk| request.schema.is_none() || *quirk != Quirk::OmitSchema);
            self.keep(dialect, &tried);
            self.watch_for_cut_prompt(request, reply);
        }
        let notices = std::mem::take(&mut lock(&self.learnt).notices);
        notices.into_iter().for_each(|notice| on(Progress::Notice(notice)));
        outcome
    }

    async fn exchange(
        &self,
        dialect: &Dialect,
        request: &Request<'_>,
        on: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let body = dialect.body(request).map_err(|error| Failure::rejected(error.to_string()))?;
        tracing::debug!(
            provider = self.alias,
            model = dialect.model,
            bytes = body.len(),
            "request"
        );
        let response = self.client.chat(&dialect.model, body).await?;
        let probe = self.start_probe(&dialect.model);
        let reply = self.client.read(response, Assembly::new(request), on).await?;
        let reply = reply.finish(request, &self.alias, on)?;
        if let Some(probe) = probe {
            tokio::time::timeout(PROBE_WAIT, probe).await.ok();
        }
        Ok(reply)
    }

    async fn dialect(
        &self,
        model: String,
        request: &Request<'_>,
        effort: Option<Effort>,
    ) -> Dialect {
        let mut tuning = self.tuning();
        tuning.effort = effort.or(tuning.effort);
        let server = match tuning.effort {
            Some(_) => self.served(&model).await.server,
            None => Server::Other,
        };
        let has_images = kept_images(request.history).next().is_some();
        let sees = has_images && self.sees().await;
        if has_images
            && !sees
            && !std::mem::replace(&mut lock(&self.learnt).warned_of_blindness, true)
        {
            self.postpone_notice(self.explain_blindness());
        }
        let mut quirks = self.change_quirks(|_| {});
        // At a server's usual temperature, a small model slips when it copies a file.
        let coldest = (self.guidance().is_some() && self.is_small()).then_some(0.0);
        tuning.temperature = tuning.temperature.or(coldest);
        let learnt = lock(&self.learnt);
        let is_refused =
            tuning.effort.is_some_and(|effort| learnt.refused_efforts.contains(&effort));
        quirks.set(Quirk::OmitEffort, is_refused);
        let room = quirks
            .has(Quirk::LimitOutput)
            .then(|| output_room(learnt.window.tokens(), request.tokens).max(MIN_OUTPUT_TOKENS));
        Dialect {
            provider: self.alias.clone(),
            model,
            max_tokens: [self.settings.max_tokens.map(usize::from), request.max_tokens, room]
                .into_iter()
                .flatten()
                .min(),
            server,
            sees,
            tuning,
            set_aside: learnt.set_aside.clone(),
            quirks,
        }
    }

    /// A change is only believed once a request with it has worked.
    fn keep(&self, dialect: Dialect, tried: &[Quirk]) {
        self.change_quirks(|quirks| {
            let lasting = tried.iter().filter(|quirk| **quirk != Quirk::OmitEffort);
            *quirks = lasting.fold(quirks.with(Quirk::Known), |all, quirk| all.with(*quirk))
        });
        let mut learnt = lock(&self.learnt);
        if let Some(effort) = dialect.tuning.effort
            && !learnt.refused_efforts.contains(&effort)
            && let Some(instead) = dialect.instead_of(effort)
        {
            learnt.refused_efforts.push(effort);
            let (model, name) = (&dialect.model, effort.name());
            learnt
                .notices
                .push(format!("{model} refuses the reasoning effort {name}, so {instead}."));
        }
        for tool in dialect.set_aside.iter().skip(learnt.set_aside.len()) {
            learnt.notices.push(format!(
                "{} refuses the schema of {tool}, so that tool is set aside.",
                self.alias
            ));
        }
        learnt.set_aside = dialect.set_aside;
    }

    /// Learns the window. If the prompt fits in it, asks for less output instead of giving up.
    fn adapt_to_overflow(
        &self,
        dialect: &Dialect,
        request: &Request,
        overflow: Overflow,
        tried: &mut Vec<Quirk>,
    ) -> Option<Dialect> {
        let mut learnt = lock(&self.learnt);
        let notice = learnt.window.learn(overflow.window?);
        learnt.notices.extend(notice);
        let prompt = match overflow.prompt? {
            at_least if overflow.is_lower_bound => {
                dialect.max_tokens.and(Some(at_least.max(request.tokens)))?
            }
            exact => exact,
        };
        let room = output_room(overflow.window?, prompt);
        if room < MIN_OUTPUT_TOKENS
            || dialect.max_tokens.is_some_and(|sent| sent <= room)
            || tried.contains(&Quirk::LimitOutput)
        {
            return None;
        }
        tried.push(Quirk::LimitOutput);
        Some(Dialect {
            quirks: dialect.quirks.with(Quirk::LimitOutput),
            max_tokens: Some(room),
            ..dialect.clone()
        })
    }

    /// Runs beside the first reply, so that it delays no request.
    fn start_probe(&self, model: &str) -> Option<JoinHandle<()>> {
        if std::mem::replace(&mut lock(&self.learnt).probed, true) {
            return None;
        }
        let (client, learnt, model) =
            (Arc::clone(&self.client), Arc::clone(&self.learnt), model.to_owned());
        Some(tokio::spawn(async move {
            let served = served::probe(&client, &model).await;
            let mut learnt = lock(&learnt);
            let sees = served.sees.or(learnt.served.and_then(|earlier| earlier.sees));
            learnt.served = Some(Served { sees, ..served });
            let is_smaller = served.window.is_some_and(|tokens| tokens < learnt.window.tokens());
            if let Some(notice) = served.window.and_then(|tokens| learnt.window.learn(tokens)) {
                learnt.notices.push(if served.server == Server::Ollama && is_smaller {
                    format!("{notice} {}", window::OLLAMA_FIX)
                } else {
                    notice
                });
            }
            if let Some(quirks) = &mut learnt.quirks {
                tool_mode::learn(quirks, &served);
            }
        }))
    }

    /// Only a warning, since some servers leave cached tokens out of their count.
    fn watch_for_cut_prompt(&self, request: &Request, reply: &Reply) {
        let Some(Usage { prompt: read, .. }) = reply.usage else { return };
        let mut learnt = lock(&self.learnt);
        let sent = request.tokens;
        let is_cut =
            sent > MIN_CUT_PROMPT_TOKENS && read < sent / 2 || learnt.window.served == Some(read);
        if is_cut && !std::mem::replace(&mut learnt.warned_of_cut, true) {
            learnt.notices.push(format!(
                "the server read only {read} of about {sent} prompt tokens, so it probably truncated the conversation. {}",
                window::OLLAMA_FIX
            ));
        }
    }
}

fn window_for(settings: &Provider, model: Option<&str>) -> Window {
    let own = model.and_then(|model| settings.models.get(model)?.context_window);
    Window {
        configured: own
            .or(settings.context_window)
            .map(|tokens| tokens.get().min(u32::MAX as usize)),
        served: None,
    }
}

/// Leaves a margin for counting the prompt differently.
fn output_room(window: usize, prompt: usize) -> usize {
    window.saturating_sub(prompt + prompt / 20) * 9 / 10
}

/// The next thing to try after `refusal`, if it suggests any that has not been.
fn adapt(
    dialect: &Dialect,
    request: &Request,
    refusal: &str,
    tried: &mut Vec<Quirk>,
) -> Option<Dialect> {
    if let Some(tool) = blamed_tool(dialect, request, refusal) {
        return Some(Dialect {
            set_aside: [&dialect.set_aside[..], &[tool]].concat(),
            ..dialect.clone()
        });
    }
    let refused = dialect.body(request).ok();
    let (quirk, next) = quirks::suggested_by(refusal)
        .filter(|quirk| !tried.contains(quirk))
        .map(|quirk| (quirk, Dialect { quirks: dialect.quirks.with(quirk), ..dialect.clone() }))
        .find(|(_, next)| next.body(request).ok() != refused)?;
    tried.push(quirk);
    Some(next)
}

/// OpenAI points at a tool as `tools[3]`. Others name it.
fn blamed_tool(dialect: &Dialect, request: &Request, refusal: &str) -> Option<String> {
    let index =
        refusal.split_once("tools[").and_then(|(_, rest)| rest.split(']').next()?.parse().ok());
    let is_named = |name: &str| {
        refusal.contains("schema") && refusal.contains(&format!("'{}'", name.to_lowercase()))
    };
    let mut tools = dialect.tools(request).enumerate();
    tools
        .find(|(position, tool)| {
            index.map_or(is_named(&tool.name), |index: usize| index == *position)
        })
        .map(|(_, tool)| tool.name.clone())
}
