//! One running language server, which is asked for nothing but diagnostics.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde_json::{Value, json};
use stratum_kit::ProcessTree;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{sleep, timeout};
use url::Url;

use super::{presets, read_source, wire};

/// A server may publish a file's diagnostics in several rounds.
const QUIET: Duration = Duration::from_millis(300);
/// "Content modified" and "server cancelled", which ask for another try.
const PASSING_ERRORS: [i64; 2] = [-32801, -32802];
const MAX_OPEN: usize = 32;

pub struct Client {
    outgoing: UnboundedSender<Value>,
    incoming: UnboundedReceiver<Value>,
    /// Numbers the requests, and the versions of files.
    count: i64,
    answers_requests: bool,
    /// What the server holds of each, the latest last.
    open: IndexMap<PathBuf, String>,
    _process: ProcessTree,
}

impl Client {
    pub async fn start(mut process: ProcessTree, root: &Path, options: &Value) -> Result<Self> {
        let (Some(stdin), Some(stdout), _) = process.take_pipes() else { bail!("it has no pipes") };
        let (outgoing, incoming) = wire::connect(stdin, stdout);
        let mut client = Self {
            outgoing,
            incoming,
            count: 0,
            answers_requests: false,
            open: IndexMap::new(),
            _process: process,
        };
        let documents = json!({ "synchronization": { "didSave": true }, "publishDiagnostics": { "versionSupport": true }, "diagnostic": {} });
        let params = json!({
            "processId": std::process::id(),
            "rootUri": uri(root),
            "workspaceFolders": [{ "uri": uri(root), "name": "project" }],
            "initializationOptions": options,
            "capabilities": { "textDocument": documents },
        });
        let result = client.request("initialize", &params).await?;
        client.answers_requests = result["capabilities"]["diagnosticProvider"].is_object();
        client.notify("initialized", json!({}));
        Ok(client)
    }

    pub fn is_gone(&self) -> bool {
        self.incoming.is_closed()
    }

    /// The diagnostics that `path` has with this `text`. `is_saved` if that is what the disk holds.
    pub async fn check(&mut self, path: &Path, text: &str, is_saved: bool) -> Result<Vec<Value>> {
        while let Ok(earlier) = self.incoming.try_recv() {
            self.answer(&earlier);
        }
        self.close_stale(path);
        self.count += 1;
        let version = self.count;
        let document = json!({ "uri": uri(path) });
        let is_open = self.open.shift_remove(path).is_some();
        self.open.insert(path.into(), text.into());
        if is_open {
            let changed = json!({ "uri": uri(path), "version": version });
            self.notify(
                "textDocument/didChange",
                json!({ "textDocument": changed, "contentChanges": [{ "text": text }] }),
            );
        } else {
            let opened = json!({ "uri": uri(path), "languageId": presets::language(path), "version": version, "text": text });
            self.notify("textDocument/didOpen", json!({ "textDocument": opened }));
        }
        if is_saved {
            self.notify("textDocument/didSave", json!({ "textDocument": document }));
        }
        let found = if self.answers_requests {
            self.request("textDocument/diagnostic", &json!({ "textDocument": document })).await?["items"].take()
        } else {
            let mut latest = self.published(path, version).await?;
            while let Ok(later) = timeout(QUIET, self.published(path, version)).await {
                latest = later?;
            }
            latest
        };
        serde_json::from_value(found).context("its answer has no list of diagnostics")
    }

    /// A server believes an open file over the disk, where a command may have changed it.
    fn close_stale(&mut self, wanted: &Path) {
        let excess = self.open.len().saturating_sub(MAX_OPEN);
        for (index, (path, text)) in std::mem::take(&mut self.open).into_iter().enumerate() {
            if path == wanted || index >= excess && read_source(&path).as_ref() == Some(&text) {
                self.open.insert(path, text);
            } else {
                self.notify(
                    "textDocument/didClose",
                    json!({ "textDocument": { "uri": uri(&path) } }),
                );
            }
        }
    }

    async fn published(&mut self, path: &Path, version: i64) -> Result<Value> {
        loop {
            let params = &mut self.next().await?["params"];
            let file =
                params["uri"].as_str().and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok());
            if file.as_deref() == Some(path)
                && params["version"].as_i64().is_none_or(|own| own == version)
            {
                return Ok(params["diagnostics"].take());
            }
        }
    }

    async fn request(&mut self, method: &str, params: &Value) -> Result<Value> {
        loop {
            self.count += 1;
            self.send(json!({ "id": self.count, "method": method, "params": params }));
            let mut reply = self.next().await?;
            while reply["id"] != self.count {
                reply = self.next().await?;
            }
            match reply["error"]["code"].as_i64() {
                None => return Ok(reply["result"].take()),
                Some(code) if PASSING_ERRORS.contains(&code) => sleep(QUIET).await,
                Some(_) => bail!("it answered {}", reply["error"]["message"]),
            }
        }
    }

    /// The next reply or notification.
    async fn next(&mut self) -> Result<Value> {
        loop {
            let message = self.incoming.recv().await.context("it has stopped")?;
            if message.is_object() && !self.answer(&message) {
                return Ok(message);
            }
        }
    }

    /// Returns whether it was a request. The server waits for an answer, and none needs to say anything.
    fn answer(&self, message: &Value) -> bool {
        let (Some(id), Some(_)) = (message.get("id"), message.get("method")) else { return false };
        let settings =
            message["params"]["items"].as_array().map(|items| vec![Value::Null; items.len()]);
        self.send(json!({ "id": id, "result": settings }));
        true
    }

    fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // If the server has gone, the next read tells.
        self.outgoing.send(message).ok();
    }
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}
