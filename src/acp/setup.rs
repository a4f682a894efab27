//! `_stratum/setup`: the page finds a model server, tests it and saves it. No reply holds a key.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use stratum_agent::provider::{self, Client, Endpoint, Kind, Request};
use stratum_hub::config::settings::Provider;
use stratum_hub::config::{self, Config, NewProvider, Places, Trust};
use stratum_kit::Redactor;
use stratum_protocol::message::Message;

use crate::term;

/// A local server may have to load the model first.
const REPLY_TIME: Duration = Duration::from_secs(120);
const REPLY_TOKENS: usize = 16;

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    Find,
    ListModels(Server),
    /// Asks the model for one short reply.
    Test(Server),
    /// In the global config, as the default.
    Save(Server),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Server {
    alias: String,
    base_url: String,
    /// The key itself, or `${VAR}`. Empty for none.
    api_key: String,
    model: String,
}

impl Step {
    pub async fn take(self) -> Result<Value> {
        let places = Places { trust: Trust::Withheld, ..Places::find()? };
        match self {
            Self::Find => {
                let saved = Config::load(places)?.settings.provider.providers;
                Ok(
                    json!({ "servers": provider::local_servers().await, "taken": Vec::from_iter(saved.keys()) }),
                )
            }
            Self::ListModels(server) => match Client::new(&server.settings()?)?.models().await {
                Err(failure) if failure.kind == Kind::Unauthorised => {
                    bail!("{failure}\nThe server wants another API key.")
                }
                models => Ok(json!({ "models": models? })),
            },
            Self::Test(server) => {
                let endpoint = Endpoint::new(&server.alias, &server.settings()?, &places.state)?;
                let history = [Message::user("Say hello.")];
                let request = Request {
                    system: "Be brief.",
                    history: &history,
                    max_tokens: Some(REPLY_TOKENS),
                    ..Request::default()
                };
                let reply = tokio::time::timeout(
                    REPLY_TIME,
                    endpoint.complete(&request, None, &mut |_| {}),
                )
                .await;
                reply.context("no reply came in two minutes. Try again once the model has loaded, or use a smaller one")??;
                Ok(json!({}))
            }
            Self::Save(server) => {
                server.settings()?;
                let provider = NewProvider {
                    alias: server.alias.trim(),
                    base_url: server.base_url.trim(),
                    api_key: unless_blank(&server.api_key),
                    model: unless_blank(&server.model),
                    context_window: None,
                    is_default: true,
                };
                provider.save(&places.global_config(), &places).map(|_| json!({}))
            }
        }
    }
}

impl Server {
    /// From now on its key is masked, since a server's refusal may quote it.
    fn settings(&self) -> Result<Provider> {
        let mut unset = None;
        let api_key = unless_blank(&self.api_key)
            .map(|key| config::expand_text(key, |name| unset = Some(name.to_owned())));
        ensure!(
            unset.is_none(),
            "the variable {} is not set where Stratum runs. Set it and start Stratum again, or give the key itself.",
            unset.unwrap_or_default()
        );
        term::REDACTOR.learn(&Redactor::new(api_key.clone()));
        Ok(Provider {
            base_url: Some(self.base_url.trim().into()),
            api_key,
            model: unless_blank(&self.model).map(String::from),
            ..Provider::default()
        })
    }
}

fn unless_blank(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
