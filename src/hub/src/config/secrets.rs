//! Which config values are secrets.

use serde_json::Value;
use stratum_kit::{MASK, Redactor};

use super::{Key, Layer};

pub const VARIABLES: [&str; 2] = ["OPENAI_API_KEY", "STRATUM_MCP_TOKEN"];
const PUBLIC_HEADERS: [&str; 7] =
    ["referer", "title", "user-agent", "version", "beta", "accept", "content-type"];
const MAX_WORD_BYTES: usize = 12;

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let endings = [
        "key",
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "authorization",
        "credentials",
    ];
    // An SSH host's privateKey is a path.
    name != "privatekey" && endings.iter().any(|ending| name.ends_with(ending))
}

/// A secret of an MCP server, whose variable is not set.
pub struct Unset {
    pub server: String,
    pub variable: String,
    /// Where it stands in the server's entry, and what is there without it.
    place: Key,
    rest: Option<Value>,
}

impl Unset {
    /// Another file may have replaced that value.
    pub fn is_in(&self, merged: &Value) -> bool {
        let mut servers = merged["mcp"]["servers"].as_array().into_iter().flatten();
        servers.any(|server| {
            server["name"] == self.server && self.place.find(server) == self.rest.as_ref()
        })
    }
}

pub fn unset_of_servers(layer: &Layer) -> impl Iterator<Item = Unset> {
    layer.unset_variables.iter().filter_map(|(key, variable)| {
        let [index, place @ ..] = key.parts().strip_prefix(Key::from("mcp.servers").parts())?
        else {
            return None;
        };
        let is_secret =
            is_secret_name(variable) || place.last().is_some_and(|name| is_secret_name(name));
        let server =
            layer.value["mcp"]["servers"].get(index.parse::<usize>().ok()?)?["name"].as_str()?;
        is_secret.then(|| Unset {
            server: server.into(),
            variable: variable.clone(),
            place: place.iter().fold(Key::default(), |key, part| key.child(part)),
            rest: key.find(&layer.value).cloned(),
        })
    })
}

/// Masks the secrets in `value`, and returns them.
pub fn take(value: &mut Value) -> Vec<String> {
    take_under("", value)
}

/// A gateway's key can have any name. Masking a plain word, such as a team's name, would spoil every file that has it.
fn is_secret_header(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_word = value.len() <= MAX_WORD_BYTES && value.chars().all(char::is_alphabetic);
    !is_word && !PUBLIC_HEADERS.iter().any(|ending| name.ends_with(ending))
}

fn take_under(parent: &str, value: &mut Value) -> Vec<String> {
    let is_secret = |name: &str, text: &str| {
        is_secret_name(name) || parent == "headers" && is_secret_header(name, text)
    };
    match value {
        Value::Array(items) => items.iter_mut().flat_map(take).collect(),
        Value::Object(entries) => (entries.iter_mut())
            .flat_map(|(name, item)| match item {
                Value::String(text) if is_secret(name, text) && !text.is_empty() => {
                    let whole = std::mem::replace(text, MASK.into());
                    // A token is also met without its scheme, and without the line end of the file that it came from.
                    vec![whole.trim().trim_start_matches("Bearer ").into()]
                }
                _ => take_under(name, item),
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// Also masks a secret that stands under an innocent name, such as a password in a URL.
pub fn mask(value: &mut Value, redactor: &Redactor) {
    take(value);
    match value {
        Value::String(text) => *text = redactor.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, redactor)),
        Value::Object(entries) => entries.values_mut().for_each(|item| mask(item, redactor)),
        _ => {}
    }
}
