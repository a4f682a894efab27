//! An MCP server's question to the user, as fields that are each answered with a line of text.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Form {
    pub server: String,
    pub message: String,
    /// A page to visit, in place of fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub schema: Value,
    pub is_required: bool,
}

/// `None` declines.
pub type Filled = Option<Map<String, Value>>;

impl Form {
    /// Who asks, and what.
    pub fn heading(&self) -> String {
        let url = self.url.as_ref().map(|url| format!("\nOpen this page, if you trust it: {url}"));
        format!("The server {} asks: {}{}", self.server, self.message, url.unwrap_or_default())
    }
}

impl Field {
    pub fn title(&self) -> &str {
        self.schema["title"].as_str().unwrap_or(&self.name)
    }

    /// What it means, and what may be typed.
    pub fn help(&self) -> String {
        let options = self.options();
        let numbered =
            options.iter().zip(1..).map(|((_, title), number)| format!("{number} {title}"));
        let hints = [
            self.schema["description"].as_str().map(String::from),
            (self.schema["type"] == "boolean").then(|| "y or n".into()),
            (!options.is_empty()).then(|| numbered.collect::<Vec<_>>().join(", ")),
            (self.schema["type"] == "array").then(|| "any, with commas between".into()),
            self.schema.get("default").map(|default| format!("default {default}")),
            (!self.is_required).then(|| "optional".into()),
        ];
        hints.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// `None` leaves the field out.
    pub fn parse(&self, typed: &str) -> Result<Option<Value>, String> {
        let typed = typed.trim();
        let value = match self.schema["type"].as_str() {
            _ if typed.is_empty() => {
                let default = self.schema.get("default").cloned();
                return if default.is_none() && self.is_required {
                    Err("an answer is needed".into())
                } else {
                    Ok(default)
                };
            }
            Some("boolean") => match typed.to_lowercase().as_str() {
                "y" | "yes" | "s" | "si" | "sí" | "true" => true.into(),
                "n" | "no" | "false" => false.into(),
                _ => return Err("answer y or n".into()),
            },
            Some("integer" | "number") => {
                serde_json::from_str(typed).map_err(|_| "answer with a number")?
            }
            Some("array") => typed.split(',').map(|item| self.option(item.trim())).collect(),
            _ => self.option(typed),
        };
        let validator = jsonschema::validator_for(&self.schema).ok();
        match validator
            .and_then(|validator| validator.validate(&value).err().map(|error| error.to_string()))
        {
            Some(violation) => Err(violation),
            None => Ok(Some(value)),
        }
    }

    /// By its value, its title or its number.
    fn option(&self, typed: &str) -> Value {
        let options = self.options();
        let named = options
            .iter()
            .find(|(value, title)| value == typed || title.eq_ignore_ascii_case(typed));
        let numbered = || options.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
        named.or_else(numbered).map_or(typed.into(), |(value, _)| value.clone())
    }

    /// Values and their titles.
    fn options(&self) -> Vec<(Value, String)> {
        let schema = self.schema.get("items").unwrap_or(&self.schema);
        let listed = |key: &str| schema[key].as_array().into_iter().flatten();
        let plain =
            listed("enum").enumerate().map(|(index, value)| (value, &schema["enumNames"][index]));
        let titled = listed("oneOf")
            .chain(listed("anyOf"))
            .map(|option| (&option["const"], &option["title"]));
        let option = |(value, title): (&Value, &Value)| {
            (
                value.clone(),
                title.as_str().or(value.as_str()).map_or(value.to_string(), String::from),
            )
        };
        plain.chain(titled).map(option).collect()
    }
}
