//! `stratum provider add`, and its wizard.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};

use crate::term;
use stratum_agent::provider::{self, Client};
use stratum_hub::config::settings::Provider;
use stratum_hub::config::{self, Config, NewProvider};

const USUAL_URL: &str = "http://localhost:11434/v1";

#[derive(clap::Args, Default)]
pub struct Args {
    /// A short name for it [default: default]
    alias: Option<String>,
    /// Such as http://localhost:11434/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the API key. The config stores ${VAR}, not the key
    #[arg(long, value_name = "VAR", conflicts_with = "api_key")]
    api_key_env: Option<String>,
    /// The API key itself, which is then stored in the clear
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    #[arg(long)]
    model: Option<String>,
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<NonZeroUsize>,
    /// Make it the default. The first provider always is
    #[arg(long)]
    default: bool,
    /// Write the global config, even in a project that has its own
    #[arg(long)]
    pub global: bool,
}

pub async fn run(mut args: Args, config: &Config) -> Result<()> {
    if args.base_url.is_none() {
        ensure!(
            term::can_ask(),
            "the wizard needs a terminal. Without one, give --base-url <url>."
        );
        wizard(&mut args, config).await?;
    }
    let alias = args.alias.as_deref().unwrap_or("default");
    let api_key = args.stored_key()?;
    let provider = NewProvider {
        alias,
        base_url: args.base_url.as_deref().unwrap_or_default(),
        api_key: api_key.as_deref(),
        model: args.model.as_deref(),
        context_window: args.context_window,
        is_default: args.default || config.settings.provider.providers.is_empty(),
    };
    let file = config.places.config_to_write(args.global);
    let verb = if provider.save(&file, &config.places)? { "Updated" } else { "Added" };
    term::note(format!("{verb} {alias} in {}.", file.display()));
    Ok(())
}

impl Args {
    pub fn global() -> Self {
        Self { global: true, ..Self::default() }
    }

    fn stored_key(&self) -> Result<Option<String>> {
        let Some(name) = &self.api_key_env else { return Ok(self.api_key.clone()) };
        ensure!(
            config::is_variable_name(name),
            "--api-key-env takes the name of a variable, such as OPENAI_API_KEY, and not the key"
        );
        ensure!(
            std::env::var_os(name).is_some(),
            "the variable {name} is not set. Export it first."
        );
        Ok(Some(format!("${{{name}}}")))
    }
}

async fn wizard(args: &mut Args, config: &Config) -> Result<()> {
    let found = provider::discover().await.ok();
    let mut url = found.and_then(|(_, provider)| provider.base_url).unwrap_or(USUAL_URL.into());
    let models = loop {
        url = answer("Base URL of the model server", &url).await?;
        match models_at(&url, args).await {
            Ok(models) => break models,
            Err(error) => term::warn(format!("{error:#}")),
        }
        if term::is_yes(&answer("Save it anyway? (y/n)", "n").await?) {
            break Vec::new();
        }
    };
    args.base_url = Some(url);
    if args.model.is_none() {
        models.iter().zip(1..).for_each(|(model, number)| {
            term::aside(&[
                (term::DIM, &format!("{number:>3}  ")),
                (Default::default(), &format!("{model}\n")),
            ])
        });
        let chosen = answer(
            if models.is_empty() { "Model" } else { "Model, by number or name" },
            models.first().map_or("", |_| "1"),
        )
        .await?;
        let numbered = chosen
            .parse()
            .ok()
            .and_then(|number: usize| models.get(number.checked_sub(1)?))
            .cloned();
        args.model = numbered.or(Some(chosen)).filter(|model| !model.is_empty());
    }
    if args.alias.is_none() {
        let taken = &config.settings.provider.providers;
        let free =
            (2..).map(|number| format!("server{number}")).find(|alias| !taken.contains_key(alias));
        args.alias = Some(
            answer(
                "A short name for it",
                &free.filter(|_| !taken.is_empty()).unwrap_or("default".into()),
            )
            .await?,
        );
    }
    Ok(())
}

/// Asks for a key only if the server wants one.
async fn models_at(url: &str, args: &mut Args) -> Result<Vec<String>> {
    let list = async |args: &Args| {
        let api_key = args.stored_key()?.map(|key| config::expand_text(&key, |_| {}));
        anyhow::Ok(
            Client::new(&Provider { base_url: Some(url.into()), api_key, ..Provider::default() })?
                .models()
                .await,
        )
    };
    match list(args).await? {
        Err(failure) if failure.kind == provider::Kind::Unauthorised => {
            let name = answer(
                "It needs an API key. Which environment variable holds it?",
                "OPENAI_API_KEY",
            )
            .await?;
            (args.api_key, args.api_key_env) = (None, Some(name));
            Ok(list(args).await.inspect_err(|_| args.api_key_env = None)??)
        }
        listed => Ok(listed?),
    }
}

async fn answer(question: &str, default: &str) -> Result<String> {
    let prompt = if default.is_empty() {
        format!("{question}:")
    } else {
        format!("{question} [{default}]:")
    };
    let typed = term::ask(&prompt).await.context("no answer, so nothing was saved")?;
    Ok(if typed.is_empty() { default.into() } else { typed })
}
