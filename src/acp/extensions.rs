//! The `_stratum/*` methods: what the page needs, and the protocol lacks.

use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::Error;
use anyhow::Result;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stratum_kit::text;
use stratum_protocol::{Op, Span};
use tokio::task::spawn_blocking;

use super::sessions::{self, Sessions};
use super::{invalid, setup};
use crate::term;

const PATCH_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Steer {
    session_id: String,
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rename {
    session_id: String,
    title: String,
}

#[derive(Deserialize)]
#[serde(tag = "of", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum View {
    Overview {
        session_id: String,
    },
    Changes {
        session_id: String,
        span: Span,
    },
    Turns {
        session_id: String,
    },
    Host {
        session_id: String,
        alias: String,
    },
    /// Those of one folder, or with "" all below `cwd`.
    Files {
        cwd: PathBuf,
        folder: String,
    },
}

/// A line reaches its session before this returns, so that lines keep their order.
pub fn call(
    sessions: &Arc<Sessions>,
    method: &str,
    params: &str,
) -> Result<BoxFuture<'static, Result<Value>>> {
    match method {
        "_stratum/steer" => {
            let Steer { session_id, text } = parse(params)?;
            sessions.note_use(&session_id);
            sessions.handle(&session_id)?.send(Op::line(text));
        }
        "_stratum/rename" => {
            let Rename { session_id, title } = parse(params)?;
            let store = sessions::store()?;
            store.rename(&store.find(&session_id)?, &title)?;
        }
        "_stratum/view" => return Ok(parse::<View>(params)?.read(Arc::clone(sessions)).boxed()),
        "_stratum/setup" => return Ok(parse::<setup::Step>(params)?.take().boxed()),
        _ => return Err(Error::method_not_found().into()),
    }
    Ok(ready(Ok(json!({}))).boxed())
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T> {
    serde_json::from_str(params).map_err(|error| invalid(error.to_string()))
}

impl View {
    async fn read(self, sessions: Arc<Sessions>) -> Result<Value> {
        let mut view = match self {
            Self::Overview { session_id } => json!(sessions.handle(&session_id)?.overview().await?),
            Self::Changes { session_id, span } => {
                // Half of a secret could not be recognised.
                let patch =
                    term::REDACTOR.mask_known(&sessions.handle(&session_id)?.patch(span).await?);
                json!({ "patch": text::head(&patch, PATCH_BYTES), "isCut": patch.len() > PATCH_BYTES })
            }
            Self::Turns { session_id } => {
                json!({ "turns": sessions.handle(&session_id)?.turns().await? })
            }
            Self::Host { session_id, alias } => {
                json!({ "latencyMs": sessions.handle(&session_id)?.ping(&alias).await?.as_millis() })
            }
            Self::Files { cwd, folder } => {
                json!({ "paths": spawn_blocking(move || stratum_core::list_files(&cwd, &folder)).await? })
            }
        };
        mask(&mut view);
        Ok(view)
    }
}

fn mask(value: &mut Value) {
    match value {
        Value::String(text) => *text = term::REDACTOR.mask_known(text),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => {}
    }
}
