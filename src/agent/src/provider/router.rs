//! Gets a reply from some provider: retries, falls back, and returns to the preferred one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use stratum_kit::{Redactor, lock};
use stratum_protocol::Effort;
use tokio_util::task::AbortOnDropHandle;

use super::endpoint::Endpoint;
use super::failure::{Failure, Kind};
use super::shown::Shown;
use super::{FILTERED, Flaw, Progress, Reply, Request, discover};
use stratum_hub::config::Config;
use stratum_hub::config::settings::{Fallback, Providers};

const LOADING_POLL: Duration = Duration::from_secs(1);
/// Health checks slow down, to this many times their interval, while a provider keeps failing.
const MAX_SLOWDOWN: u32 = 16;

pub struct Router {
    settings: Providers,
    redactor: Redactor,
    state: Mutex<State>,
}

struct State {
    endpoints: Vec<Arc<Endpoint>>,
    preferred: Arc<Endpoint>,
    active: Arc<Endpoint>,
    /// Ends when the preferred provider answers again.
    recovery: Option<AbortOnDropHandle<()>>,
    slowdown: u32,
    /// The user's choice, which outweighs the config of every provider.
    effort: Option<Effort>,
}

impl Router {
    /// Also returns what the user should know of how the provider was chosen.
    pub async fn new(
        config: &Config,
        alias: Option<&str>,
        model: Option<&str>,
    ) -> Result<(Self, Vec<String>)> {
        let (mut settings, mut notices) = (config.settings.provider.clone(), Vec::new());
        let is_discovered = settings.providers.is_empty() && alias.is_none();
        if is_discovered {
            let (alias, provider) = discover::discover().await?;
            settings.default = None;
            settings.providers.insert(alias, provider);
        }
        let chosen = choose(&settings, alias)?;
        let mut endpoints = Vec::new();
        for (alias, provider) in &settings.providers {
            match Endpoint::new(alias, provider, &config.places.state) {
                Ok(endpoint) => endpoints.push(Arc::new(endpoint)),
                Err(error) if alias == chosen => return Err(error),
                Err(error) => notices.push(format!("{error:#}")),
            }
        }
        if let Fallback::To(aliases) = &settings.fallback {
            let unknown = aliases.iter().filter(|alias| !settings.providers.contains_key(*alias));
            notices.extend(
                unknown.map(|alias| {
                    format!("provider.fallback names {alias}, which is not a provider.")
                }),
            );
        }
        let preferred = Arc::clone(
            endpoints.iter().find(|endpoint| endpoint.alias == chosen).context("no provider")?,
        );
        notices.extend(is_discovered.then(|| {
            format!("no provider is configured; using {chosen} at {}.", preferred.client.address)
        }));
        let state = State::new(endpoints, preferred);
        let router = Self { settings, redactor: config.redactor.clone(), state: Mutex::new(state) };
        if let Some(model) = model {
            router.use_model(model);
        }
        Ok((router, notices))
    }

    pub fn active(&self) -> Arc<Endpoint> {
        Arc::clone(&lock(&self.state).active)
    }

    pub fn endpoints(&self) -> Vec<Arc<Endpoint>> {
        lock(&self.state).endpoints.clone()
    }

    pub fn use_provider(&self, alias: &str) -> Result<()> {
        choose(&self.settings, Some(alias))?;
        let mut state = lock(&self.state);
        let endpoint = state.endpoints.iter().find(|endpoint| endpoint.alias == alias).cloned();
        state.prefer(endpoint.with_context(|| format!("{alias} has no usable baseUrl"))?);
        Ok(())
    }

    pub fn use_model(&self, model: &str) {
        let mut state = lock(&self.state);
        let changed = Arc::new(state.active.with_model(model));
        state
            .endpoints
            .iter_mut()
            .filter(|endpoint| endpoint.alias == changed.alias)
            .for_each(|endpoint| *endpoint = Arc::clone(&changed));
        state.prefer(changed);
    }

    pub fn use_effort(&self, effort: Option<Effort>) {
        lock(&self.state).effort = effort;
    }

    /// That of the next request.
    pub fn effort(&self) -> Option<Effort> {
        self.chosen_effort().or(self.active().tuning().effort)
    }

    fn chosen_effort(&self) -> Option<Effort> {
        lock(&self.state).effort
    }

    /// A router of its own for a caller that wants another provider or model.
    pub fn fork(self: &Arc<Self>, alias: Option<&str>, model: Option<&str>) -> Result<Arc<Self>> {
        if alias.is_none() && model.is_none() {
            return Ok(Arc::clone(self));
        }
        let (state, settings) =
            (State::new(self.endpoints(), self.active()), self.settings.clone());
        let fork = Self { settings, redactor: self.redactor.clone(), state: Mutex::new(state) };
        fork.use_effort(self.chosen_effort());
        alias.map(|alias| fork.use_provider(alias)).transpose()?;
        model.into_iter().for_each(|model| fork.use_model(model));
        Ok(Arc::new(fork))
    }

    /// Cancel it by dropping it.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        mut on: impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let mut shown = Shown::default();
        let mut relay = |progress| match progress {
            Progress::Text(piece) => shown.push(&piece, &mut on),
            Progress::Restart => shown.restart(),
            other => on(other),
        };
        let reply = self.complete_anywhere(request, &mut relay).await?;
        shown.finish(&reply.text, &mut on);
        Ok(reply)
    }

    /// One try with no fallback, for a request that the caller can do without.
    pub async fn complete_aside(
        &self,
        request: &Request<'_>,
        model: Option<&str>,
    ) -> Result<Reply, Failure> {
        let endpoint =
            model.map_or(self.active(), |model| Arc::new(self.active().with_model(model)));
        // Nobody watches this request, so its notices wait for the next.
        let mut postpone = |progress| {
            if let Progress::Notice(text) = progress {
                endpoint.postpone_notice(text);
            }
        };
        let reply = match endpoint.complete(request, self.chosen_effort(), &mut postpone).await {
            Ok(Reply { flaw: Some(Flaw::Filtered), .. }) => Err(Failure::rejected(FILTERED)),
            reply => reply,
        };
        reply.map_err(|failure| Failure {
            message: self.redactor.mask_known(&failure.message),
            ..failure
        })
    }

    async fn complete_anywhere(
        &self,
        request: &Request<'_>,
        on: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        if let Some(alias) = lock(&self.state).recover() {
            on(Progress::Notice(format!("{alias} answers again; back to it.")));
        }
        let (mut tried, mut failures) = (Vec::new(), Vec::new());
        let mut endpoint = self.active();
        loop {
            tried.push(endpoint.alias.clone());
            let mut failure = match self.complete_patiently(&endpoint, request, &tried, on).await {
                Ok(reply) => {
                    self.settle_on(endpoint);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if let Kind::Overflow(_) | Kind::Image = failure.kind {
                // The caller takes out what the active provider refuses.
                self.settle_on(endpoint);
                return Err(failure);
            }
            let summary = format!("{}: {failure}", endpoint.alias);
            failures.push(summary.clone());
            match self.next(&tried).await {
                Next::Endpoint(next) => {
                    on(Progress::Notice(format!("{summary}\nFalling back to {}.", next.alias)));
                    endpoint = next;
                }
                last => {
                    if let Next::OnlyPublic(alias) = last {
                        failures.push(format!(
                            "Not falling back from a private address to the public {alias}. To allow it, set provider.fallback to [\"{alias}\"]."
                        ));
                    }
                    failure.message = failures.join("\n");
                    return Err(failure);
                }
            }
        }
    }

    async fn complete_patiently(
        &self,
        endpoint: &Endpoint,
        request: &Request<'_>,
        tried: &[String],
        on: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let (retry, started, mut retries) = (&self.settings.retry, Instant::now(), 0);
        loop {
            on(Progress::Restart);
            let mut failure = match endpoint.complete(request, self.chosen_effort(), on).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            // Servers quote the key that they refuse.
            failure.message = self.redactor.mask_known(&failure.message);
            let max_wait = Duration::from_millis(retry.max_wait_ms);
            let backoff = Duration::from_millis(retry.delay_ms)
                .saturating_mul(1 << retries.min(16))
                .min(max_wait);
            let backoff = backoff.mul_f64(0.75 + fastrand::f64() / 4.0);
            let wait = match failure.kind {
                Kind::Loading if started.elapsed() < endpoint.client.headers => LOADING_POLL,
                Kind::Transient { retry_after: Some(wait) } if wait > max_wait => {
                    return Err(Failure::rejected(format!(
                        "{failure} (it asks to wait {} s)",
                        wait.as_secs()
                    )));
                }
                _ if retries >= retry.attempts => return Err(failure),
                Kind::Transient { retry_after } => retry_after.unwrap_or_default().max(backoff),
                Kind::Unreachable if !matches!(self.next(tried).await, Next::Endpoint(_)) => {
                    backoff
                }
                _ => return Err(failure),
            };
            retries += u32::from(failure.kind != Kind::Loading);
            on(Progress::Retry { reason: format!("{}: {failure}", endpoint.alias), wait });
            tokio::time::sleep(wait).await;
        }
    }

    async fn next(&self, tried: &[String]) -> Next {
        let (preferred, endpoints) = {
            let state = lock(&self.state);
            (Arc::clone(&state.preferred), state.endpoints.clone())
        };
        let named = |alias: &String| endpoints.iter().find(|endpoint| endpoint.alias == *alias);
        let others: Vec<_> = match &self.settings.fallback {
            Fallback::Automatic(false) => Vec::new(),
            Fallback::Automatic(true) => endpoints.iter().collect(),
            Fallback::To(aliases) => aliases.iter().filter_map(named).collect(),
        };
        let untried: Vec<_> = [&preferred]
            .into_iter()
            .chain(others)
            .filter(|endpoint| !tried.contains(&endpoint.alias))
            .collect();
        let Some(first) = untried.first() else { return Next::Nothing };
        if matches!(self.settings.fallback, Fallback::To(_))
            || first.alias == preferred.alias
            || preferred.client.address.is_surely_public().await
        {
            return Next::Endpoint(Arc::clone(first));
        }
        let private = untried.iter().find(|endpoint| endpoint.client.address.is_private());
        private.map_or(Next::OnlyPublic(first.alias.clone()), |endpoint| {
            Next::Endpoint(Arc::clone(endpoint))
        })
    }

    fn settle_on(&self, endpoint: Arc<Endpoint>) {
        let mut state = lock(&self.state);
        if endpoint.alias == state.preferred.alias {
            (state.recovery, state.slowdown) = (None, 1);
        } else if state.recovery.is_none() {
            let client = Arc::clone(&state.preferred.client);
            let interval = Duration::from_millis(self.settings.health_check_ms.max(1))
                .saturating_mul(state.slowdown);
            state.slowdown = MAX_SLOWDOWN.min(state.slowdown * 2);
            state.recovery = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                tokio::time::sleep(interval).await;
                while client.models().await.is_err() {
                    tokio::time::sleep(interval).await;
                }
            })));
        }
        state.active = endpoint;
    }
}

enum Next {
    Endpoint(Arc<Endpoint>),
    OnlyPublic(String),
    Nothing,
}

impl State {
    fn new(endpoints: Vec<Arc<Endpoint>>, preferred: Arc<Endpoint>) -> Self {
        Self {
            endpoints,
            active: Arc::clone(&preferred),
            preferred,
            recovery: None,
            slowdown: 1,
            effort: None,
        }
    }

    fn prefer(&mut self, endpoint: Arc<Endpoint>) {
        (self.preferred, self.active, self.recovery, self.slowdown) =
            (Arc::clone(&endpoint), endpoint, None, 1);
    }

    fn recover(&mut self) -> Option<String> {
        drop(self.recovery.take_if(|check| check.is_finished())?);
        self.active = Arc::clone(&self.preferred);
        Some(self.active.alias.clone())
    }
}

/// The alias that was asked for, else the default, else the first.
pub fn choose<'a>(settings: &'a Providers, asked: Option<&'a str>) -> Result<&'a str> {
    let aliases: Vec<&str> = settings.providers.keys().map(String::as_str).collect();
    let chosen = asked.or(settings.default.as_deref()).or(aliases.first().copied());
    let chosen =
        chosen.context("no provider is configured; add one with `stratum provider add`")?;
    let place = if asked.is_some() { "" } else { ", which provider.default names" };
    anyhow::ensure!(
        aliases.contains(&chosen),
        "there is no provider \"{chosen}\"{place}. Choose one of [{}], or add it with `stratum provider add`.",
        aliases.join(", ")
    );
    Ok(chosen)
}
