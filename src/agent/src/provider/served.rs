//! What a server says of itself and of a model, asked in each server's own way.

use serde_json::{Value, json};

use super::client::Client;
use super::window::SMALLEST;
use super::wire::number;

#[derive(Clone, Copy, Default)]
pub struct Served {
    pub server: Server,
    /// Ollama and LM Studio only know once the model is loaded.
    pub window: Option<usize>,
    pub has_tool_calls: Option<bool>,
    pub sees: Option<bool>,
    pub parameters: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Server {
    Ollama,
    /// llama.cpp, vLLM or SGLang, which pass arguments on to the chat template.
    Templated,
    OpenRouter,
    #[default]
    Other,
}

pub async fn probe(client: &Client, model: &str) -> Served {
    let get = async |url| client.get(url).await.unwrap_or_default();
    let listing = get(client.address.api("models")).await;
    let listed = match listing["data"].as_array().map(Vec::as_slice) {
        // Outside its router mode, llama.cpp takes any name.
        Some([only]) if only["owned_by"] == "llamacpp" => only,
        _ => entry(&listing["data"], "id", model),
    };
    let owner = listed["owned_by"].as_str().unwrap_or_default();
    let is_local = client.address.is_private() || matches!(owner, "llamacpp" | "library");
    let native = async |path, is_offered: bool| match is_offered {
        true => get(client.address.native(path)).await,
        false => Value::Null,
    };
    let is_lm_studio = owner == "organization_owner";
    let (mut props, running, tags, studio, old_studio) = tokio::join!(
        native("props", is_local),
        native("api/ps", is_local),
        native("api/tags", is_local),
        native("api/v1/models", is_lm_studio),
        native("api/v0/models", is_lm_studio),
    );
    if props["role"] == "router" {
        let mut url = client.address.native("props");
        url.query_pairs_mut().append_pair("model", model);
        props = get(url).await;
    }
    let running = entry(&running["models"], "name", model);
    let stored = entry(&tags["models"], "name", model);
    let studio = entry(&studio["models"], "key", model);
    let old_studio = entry(&old_studio["data"], "id", model);

    let windows = [
        &listed["meta"]["n_ctx"],
        &listed["max_model_len"],
        &listed["context_length"],
        &listed["max_context_length"],
        &listed["context_window"],
        &props["default_generation_settings"]["n_ctx"],
        &running["context_length"],
        &studio["loaded_instances"][0]["config"]["context_length"],
        &old_studio["loaded_context_length"],
    ];
    let abilities = ["supports_tools", "supports_tool_calls"]
        .map(|key| props["chat_template_caps"][key].as_bool());
    let signs_of_sight = [
        props["modalities"]["vision"].as_bool(),
        listed["capabilities"]["vision"].as_bool(),
        lists(&listed["architecture"]["input_modalities"], "image"),
        lists(&stored["capabilities"], "vision"),
        studio["capabilities"]["vision"].as_bool(),
        old_studio["type"].as_str().map(|kind| kind == "vlm"),
    ];
    Served {
        server: match owner {
            "llamacpp" | "vllm" | "sglang" => Server::Templated,
            _ if props["default_generation_settings"].is_object() => Server::Templated,
            _ if owner == "library" || running.is_object() || stored.is_object() => Server::Ollama,
            _ if listed["supported_parameters"].is_array() => Server::OpenRouter,
            _ => Server::Other,
        },
        window: windows
            .into_iter()
            .filter_map(number)
            .filter(|tokens| (SMALLEST..u32::MAX as usize).contains(tokens))
            .min(),
        has_tool_calls: abilities.into_iter().flatten().min(),
        sees: signs_of_sight.into_iter().flatten().next(),
        parameters: listed["meta"]["n_params"]
            .as_f64()
            .or_else(|| scaled(stored["details"]["parameter_size"].as_str()?))
            .filter(|count| *count > 0.0),
    }
}

/// It reads the model's file to answer, so it is asked only once there is an image.
pub async fn ollama_sees(client: &Client, model: &str) -> Option<bool> {
    let shown = client.post(client.address.native("api/show"), &json!({ "model": model })).await;
    lists(&shown.ok()?["capabilities"], "vision")
}

fn lists(list: &Value, word: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|item| item == word))
}

/// Ollama writes `134.52M` and `3.1B`.
fn scaled(count: &str) -> Option<f64> {
    [('M', 1e6), ('B', 1e9), ('T', 1e12)]
        .into_iter()
        .find_map(|(unit, scale)| Some(count.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
}

/// Null if the list does not have the model.
fn entry<'a>(list: &'a Value, key: &str, model: &str) -> &'a Value {
    let is_it = |entry: &&Value| {
        let name = entry[key].as_str().unwrap_or_default();
        name == model
            || name.strip_suffix(":latest") == Some(model)
            || lists(&entry["aliases"], model) == Some(true)
    };
    list.as_array().into_iter().flatten().find(is_it).unwrap_or(&Value::Null)
}
