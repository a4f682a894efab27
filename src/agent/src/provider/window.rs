//! How many tokens a model can take: what the config says, what the server says, what errors show.

use serde_json::Value;

use super::client::Client;
use super::wire::number;

/// For when nobody has said. An overflow error corrects it.
const ASSUMED: usize = 32_768;
/// Anything smaller is a misreading.
const SMALLEST: usize = 256;

pub const OLLAMA_FIX: &str = "With Ollama, start the server with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in a Modelfile.";

#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub configured: Option<usize>,
    pub served: Option<usize>,
}

impl Window {
    pub fn tokens(self) -> usize {
        self.configured.into_iter().chain(self.served).min().unwrap_or(ASSUMED)
    }

    /// Returns a notice if that is news, and differs from the config.
    pub fn learn(&mut self, served: usize) -> Option<String> {
        if served < SMALLEST || self.served.is_some_and(|known| known <= served) {
            return None;
        }
        self.served = Some(served);
        let configured = self.configured.filter(|&configured| configured != served)?;
        Some(format!(
            "the server's context window is {served} tokens and contextWindow says {configured}; using {}.",
            self.tokens()
        ))
    }
}

#[derive(Default)]
pub struct Served {
    pub window: Option<usize>,
    pub has_tool_calls: Option<bool>,
    pub parameters: Option<f64>,
    pub is_ollama: bool,
}

/// Asks in each server's own way. Ollama only knows once the model is loaded.
pub async fn probe(client: &Client, model: &str) -> Served {
    let get = async |url| client.get(url).await.unwrap_or_default();
    let listing = get(client.address.api("models")).await;
    let listed = entry(&listing["data"], "id", model)
        .or(listing["data"].get(0).filter(|only| only["owned_by"] == "llamacpp"));
    let listed = listed.unwrap_or(&Value::Null);
    let may_be_ours = client.address.is_private()
        || matches!(listed["owned_by"].as_str(), Some("llamacpp" | "library"));
    let native = |path| get(client.address.native(path));
    let (props, loaded, stored) = match may_be_ours {
        true => tokio::join!(native("props"), native("api/ps"), native("api/tags")),
        false => Default::default(),
    };
    let stored = entry(&stored["models"], "name", model).unwrap_or(&Value::Null);
    let abilities = ["supports_tools", "supports_tool_calls"]
        .map(|key| props["chat_template_caps"][key].as_bool());
    let loaded = entry(&loaded["models"], "name", model);
    let windows = [
        &listed["meta"]["n_ctx"],
        &listed["max_model_len"],
        &listed["context_length"],
        &props["default_generation_settings"]["n_ctx"],
        &loaded.unwrap_or(&Value::Null)["context_length"],
    ];
    Served {
        window: windows
            .into_iter()
            .filter_map(number)
            .filter(|tokens| (SMALLEST..u32::MAX as usize).contains(tokens))
            .min(),
        has_tool_calls: abilities.into_iter().flatten().min(),
        parameters: listed["meta"]["n_params"]
            .as_f64()
            .or_else(|| scaled(stored["details"]["parameter_size"].as_str()?))
            .filter(|count| *count > 0.0),
        is_ollama: loaded.is_some(),
    }
}

/// Ollama writes `134.52M` and `3.1B`.
fn scaled(count: &str) -> Option<f64> {
    [('M', 1e6), ('B', 1e9), ('T', 1e12)]
        .into_iter()
        .find_map(|(unit, scale)| Some(count.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
}

fn entry<'a>(list: &'a Value, key: &str, model: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|entry| {
        entry[key]
            .as_str()
            .is_some_and(|name| name == model || name.strip_suffix(":latest") == Some(model))
    })
}
