//! The headers that a provider's config asks for. Any of them may be a key.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use stratum_hub::config::settings::Provider;

pub struct Headers {
    pub common: HeaderMap,
    by_model: IndexMap<String, HeaderMap>,
}

impl Headers {
    pub fn new(settings: &Provider) -> Result<Self> {
        let mut common = parse(&settings.headers)?;
        if let Some(key) = settings.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
        {
            let bearer = secret(&format!("Bearer {key}"))
                .context("its apiKey holds a line break or a control character")?;
            common.entry(AUTHORIZATION).or_insert(bearer);
        }
        let by_model =
            settings.models.iter().map(|(id, model)| Ok((id.clone(), parse(&model.headers)?)));
        Ok(Self { common, by_model: by_model.collect::<Result<_>>()? })
    }

    pub fn of_model(&self, model: &str) -> HeaderMap {
        self.by_model.get(model).cloned().unwrap_or_default()
    }

    /// On a redirect to another host, the HTTP client takes out only the usual one.
    pub fn has_unusual(&self) -> bool {
        let all = self.by_model.values().chain([&self.common]);
        all.flat_map(HeaderMap::keys).any(|name| name != AUTHORIZATION)
    }
}

/// An empty one comes of a variable that is not set, which has been warned of.
fn parse(written: &IndexMap<String, String>) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name.trim())
            .with_context(|| format!("{name:?} cannot be the name of a header"))?;
        let value = secret(value.trim()).with_context(|| {
            format!("its header {name} holds a line break or a control character")
        })?;
        Ok((parsed, value))
    };
    written.iter().filter(|(_, value)| !value.trim().is_empty()).map(header).collect()
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
