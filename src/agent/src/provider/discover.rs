//! Finds a provider when the config has none.

use std::time::Duration;

use futures::future::join_all;

use super::client::Client;
use stratum_hub::config::ENVIRONMENT_ALIAS;
use stratum_hub::config::settings::Provider;

const USUAL_SERVERS: [(&str, &str); 4] = [
    ("ollama", "http://127.0.0.1:11434/v1"),
    ("llama-cpp", "http://127.0.0.1:8080/v1"),
    ("lm-studio", "http://127.0.0.1:1234/v1"),
    ("vllm", "http://127.0.0.1:8000/v1"),
];
/// Base URLs, separated by commas, to try in place of the usual ones.
const OVERRIDE_VARIABLE: &str = "STRATUM_DISCOVER_URLS";
const ANSWER_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error(
    "no provider is configured, and no Ollama, llama.cpp, LM Studio or vLLM answers on its usual port.\n\
     Start one (for example `ollama serve`), set OPENAI_BASE_URL, or save a provider:\n  \
     stratum provider add --global desk --base-url http://localhost:11434/v1 --model <model>"
)]
pub struct NoProvider;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalServer {
    alias: &'static str,
    base_url: String,
    models: Vec<String>,
}

/// An alias and its settings.
pub async fn discover() -> Result<(String, Provider), NoProvider> {
    let variable = |name| std::env::var(name).ok().filter(|value: &String| !value.is_empty());
    if let base_url @ Some(_) = variable("OPENAI_BASE_URL") {
        let provider = Provider {
            base_url,
            api_key: variable("OPENAI_API_KEY"),
            model: variable("OPENAI_MODEL"),
            ..Provider::default()
        };
        return Ok((ENVIRONMENT_ALIAS.into(), provider));
    }
    // An idle Ollama with no models must not hide a server that has one.
    let found = local_servers().await.into_iter().min_by_key(|server| server.models.is_empty());
    let LocalServer { alias, base_url, .. } = found.ok_or(NoProvider)?;
    Ok((alias.into(), Provider { base_url: Some(base_url), ..Provider::default() }))
}

/// Those that answer on their usual ports.
pub async fn local_servers() -> Vec<LocalServer> {
    let overrides = std::env::var(OVERRIDE_VARIABLE).ok();
    let checks = candidates(overrides.as_deref()).into_iter().map(async |(alias, url)| {
        let client =
            Client::new(&Provider { base_url: Some(url.into()), ..Provider::default() }).ok()?;
        let models = tokio::time::timeout(ANSWER_TIME, client.models()).await.ok()?.ok()?;
        Some(LocalServer { alias, base_url: url.into(), models })
    });
    join_all(checks).await.into_iter().flatten().collect()
}

fn candidates(overrides: Option<&str>) -> Vec<(&'static str, &str)> {
    overrides
        .map_or(USUAL_SERVERS.into(), |urls| urls.split(',').map(|url| ("local", url)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_servers_are_on_loopback_at_their_default_ports() {
        let urls = candidates(None).into_iter().map(|(_, url)| url::Url::parse(url).unwrap());
        let found: Vec<_> =
            urls.map(|url| (url.host_str() == Some("127.0.0.1"), url.port().unwrap())).collect();
        assert_eq!(found, [(true, 11434), (true, 8080), (true, 1234), (true, 8000)]);
    }
}
