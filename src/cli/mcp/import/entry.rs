//! One server of another agent's config, as an entry of `mcp.servers`.

use serde_json::{Value, json};

use super::Variables;

pub struct Entry {
    pub ours: Value,
    pub left_out: Vec<String>,
}

impl Entry {
    /// The formats' keys do not clash, so one table serves for all.
    pub fn of(name: &str, theirs: &Value, variables: &Variables) -> Self {
        let mut entry = Self { ours: json!({ "name": name }), left_out: Vec::new() };
        for (key, value) in fields(theirs) {
            let (ours, text) = (&mut entry.ours, || variables.translate(value));
            let times = |unit: f64| {
                value.as_f64().map_or(value.clone(), |count| json!((count * unit) as u64))
            };
            let reference = |name: &Value| format!("${{{}}}", name.as_str().unwrap_or_default());
            match (key.as_str(), value) {
                ("command", Value::Array(words)) => {
                    let mut words = words.iter().map(|word| variables.translate(word));
                    (ours["command"], ours["args"]) = (words.next().into(), words.collect());
                }
                ("command" | "args" | "cwd", _) => ours[key] = text(),
                ("url" | "serverUrl", _) if theirs["httpUrl"].is_null() => ours["url"] = text(),
                ("httpUrl", _) => ours["url"] = text(),
                ("env" | "environment", Value::Object(_)) => {
                    add_settings(&mut ours["env"], value, variables)
                }
                ("headers" | "http_headers", Value::Object(_)) => {
                    add_settings(&mut ours["headers"], value, variables)
                }
                ("env_vars", Value::Array(names)) if names.iter().all(Value::is_string) => {
                    names.iter().for_each(|name| {
                        ours["env"][name.as_str().unwrap_or_default()] = reference(name).into()
                    });
                }
                ("env_http_headers", Value::Object(headers)) => {
                    headers.iter().for_each(|(header, name)| {
                        ours["headers"][header] = reference(name).into()
                    });
                }
                ("bearer_token_env_var", _) => {
                    ours["headers"]["Authorization"] = format!("Bearer {}", reference(value)).into()
                }
                ("includeTools" | "enabled_tools", _) => ours["includeTools"] = value.clone(),
                ("excludeTools" | "disabled_tools" | "disabledTools", _) => {
                    ours["excludeTools"] = value.clone()
                }
                ("enabled", Value::Bool(false)) | ("disabled", Value::Bool(true)) => {
                    ours["enabled"] = false.into()
                }
                ("startup_timeout_sec", _) => ours["startupTimeout"] = times(1000.0),
                ("startup_timeout_ms", _) => ours["startupTimeout"] = times(1.0),
                ("tool_timeout_sec", _) => ours["toolTimeout"] = times(1000.0),
                // To opencode it is the time to list the tools. Others count seconds or milliseconds of a call.
                ("timeout", _) if theirs["type"] == "local" || theirs["type"] == "remote" => {
                    ours["startupTimeout"] = times(1.0)
                }
                ("timeout", _) if variables.takes_bare_names => ours["toolTimeout"] = times(1.0),
                ("scopes", _) => ours["oauth"]["scopes"] = value.clone(),
                ("oauth" | "auth", Value::Object(_)) => entry.add_oauth(key, value, variables),
                // Stratum finds the transport by itself.
                ("type" | "transport", Value::String(_))
                | ("enabled" | "disabled", Value::Bool(_)) => {}
                _ => entry.left_out.push(key.clone()),
            }
        }
        entry
    }

    fn add_oauth(&mut self, under: &str, theirs: &Value, variables: &Variables) {
        for (key, value) in fields(theirs) {
            let (name, value) = match (key.as_str(), value) {
                ("clientId" | "client_id" | "CLIENT_ID", _) => {
                    ("clientId", variables.translate_setting(value))
                }
                ("clientSecret" | "client_secret" | "CLIENT_SECRET", _) => {
                    ("clientSecret", variables.translate_setting(value))
                }
                ("scopes" | "scope", Value::String(scopes)) => {
                    ("scopes", scopes.split_whitespace().collect())
                }
                ("scopes", _) => ("scopes", value.clone()),
                ("callbackPort" | "callback_port", _) => ("callbackPort", value.clone()),
                ("enabled", Value::Bool(true)) => continue,
                _ => {
                    self.left_out.push(format!("{under}.{key}"));
                    continue;
                }
            };
            self.ours["oauth"][name] = value;
        }
    }
}

fn add_settings(ours: &mut Value, theirs: &Value, variables: &Variables) {
    fields(theirs).for_each(|(name, value)| ours[name] = variables.translate_setting(value));
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
}
