//! The model that a session has chosen.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};
use stratum_agent::provider::Router;
use stratum_hub::config::Config;
use stratum_hub::config::profile::Profile;
use stratum_kit::lock;
use stratum_protocol::{Effort, ModelChoice};

pub struct Model(Mutex<State>);

struct State {
    router: Arc<Router>,
    choice: ModelChoice,
    /// The part of the config that the router was made from.
    settings: Value,
}

impl Model {
    /// The user's choice wins. A profile's model is no use on another provider.
    pub(super) async fn new(
        config: &Config,
        mut choice: ModelChoice,
        profile: Option<&Profile>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        if let Some(profile) = profile
            .filter(|profile| choice.provider.is_none() || choice.provider == profile.provider)
        {
            choice = ModelChoice {
                provider: profile.provider.clone(),
                model: choice.model.or(profile.model.clone()),
                effort: choice.effort,
            };
        }
        let (router, notices) =
            Router::new(config, choice.provider.as_deref(), choice.model.as_deref()).await?;
        notes.extend(notices);
        router.use_effort(choice.effort);
        Ok(Self(Mutex::new(State {
            router: Arc::new(router),
            choice,
            settings: json!(config.settings.provider),
        })))
    }

    pub fn router(&self) -> Arc<Router> {
        Arc::clone(&lock(&self.0).router)
    }

    pub fn choice(&self) -> ModelChoice {
        lock(&self.0).choice.clone()
    }

    pub(super) fn use_provider(&self, alias: &str, config: &Config) -> Result<()> {
        let mut state = lock(&self.0);
        state.router.use_provider(alias)?;
        // A server that was found by itself has no name in the config.
        let provider = config.settings.provider.providers.contains_key(alias).then(|| alias.into());
        state.choice.provider = provider;
        state.choice.model = state.router.active().model();
        Ok(())
    }

    pub(super) fn use_effort(&self, effort: Option<Effort>) {
        let mut state = lock(&self.0);
        state.router.use_effort(effort);
        state.choice.effort = effort;
    }

    pub(super) fn use_model(&self, model: &str, config: &Config) -> Result<()> {
        let router = self.router();
        router.use_model(model);
        self.use_provider(&router.active().alias, config)
    }

    /// A router has learnt things of its servers, so it stays if their settings do.
    pub(super) async fn reload(&self, config: &Config) -> Result<()> {
        if lock(&self.0).settings == json!(config.settings.provider) {
            return Ok(());
        }
        let next = Self::new(config, self.choice(), None, &mut Vec::new()).await?;
        next.router().active().settle_model().await?;
        std::mem::swap(&mut *lock(&self.0), &mut *lock(&next.0));
        Ok(())
    }
}
