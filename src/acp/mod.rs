//! The Agent Client Protocol, version 1: an editor's requests become ops, and events become its updates.

mod calls;
mod client;
mod opening;
mod prompt;
mod questions;
mod relay;
mod selectors;
mod transcript;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{ClientNotification, ClientRequest, SessionId};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Error, ErrorCode, Lines, on_receive_notification, on_receive_request,
};
use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use futures::{SinkExt, TryStreamExt};
use serde_json::{Value, json};
use stratum_hub::config::Places;
use stratum_kit::{Redactor, lock};
use stratum_sessions::Store;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use crate::term::{self, Signals};
use client::{Abilities, Client};
pub use opening::Launch;
use opening::Wanted;
use relay::Order;

/// It has room for a prompt with several images.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const SESSIONS_IN_A_PAGE: usize = 100;

type Connection = ConnectionTo<agent_client_protocol::Client>;

struct Server {
    launch: Launch,
    abilities: Mutex<Abilities>,
    /// The open ones, by id.
    sessions: Mutex<HashMap<String, UnboundedSender<Order>>>,
}

/// Until the editor closes stdin. Every session is then stopped and saved.
pub async fn serve_stdio(launch: Launch, mut signals: Signals) -> Result<()> {
    let server =
        Arc::new(Server { launch, abilities: Mutex::default(), sessions: Mutex::default() });
    let input =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    let output = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let lines = Lines::new(
        SinkExt::<String>::sink_map_err(output, io::Error::other),
        input.map_err(io::Error::other),
    );
    let (for_requests, for_notifications) = (Arc::clone(&server), Arc::clone(&server));
    let serving = Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder, connection| {
                for_requests.take(request, responder, connection);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: ClientNotification, _| {
                if let ClientNotification::CancelNotification(cancel) = notification {
                    for_notifications.order(&cancel.session_id, Order::Cancel);
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(lines);
    let served = tokio::select! {
        served = serving => served,
        () = signals.stop() => Ok(()),
    };
    let open: Vec<_> = lock(&server.sessions).keys().cloned().collect();
    join_all(open.iter().map(|id| server.close(id))).await;
    served.map_err(|error| anyhow!("{error}")).context(
        "the editor's connection broke. Each message must be a line of UTF-8, of at most 64 MiB",
    )
}

impl Server {
    /// It must not wait, since the next message is read only after it. Orders keep the order of their messages.
    fn take(
        self: &Arc<Self>,
        request: ClientRequest,
        responder: Responder<Value>,
        connection: Connection,
    ) {
        let wanted = match request {
            ClientRequest::InitializeRequest(hello) => {
                *lock(&self.abilities) = Abilities::of(&json!(hello.client_capabilities));
                return respond(responder, Ok(introduction()));
            }
            ClientRequest::NewSessionRequest(new) => {
                Wanted { id: None, cwd: new.cwd, servers: new.mcp_servers, replays: false }
            }
            ClientRequest::LoadSessionRequest(load) => Wanted {
                id: Some(load.session_id.to_string()),
                cwd: load.cwd,
                servers: load.mcp_servers,
                replays: true,
            },
            ClientRequest::ResumeSessionRequest(resume) => Wanted {
                id: Some(resume.session_id.to_string()),
                cwd: resume.cwd,
                servers: resume.mcp_servers,
                replays: false,
            },
            ClientRequest::PromptRequest(prompt) => {
                return self
                    .order(&prompt.session_id, Order::Prompt { blocks: prompt.prompt, responder });
            }
            ClientRequest::SetSessionModeRequest(set) => {
                return self.order(
                    &set.session_id,
                    Order::SetMode { name: set.mode_id.to_string(), responder },
                );
            }
            ClientRequest::SetSessionConfigOptionRequest(set) => {
                let value = json!(set)["value"].as_str().unwrap_or_default().into();
                return self.order(
                    &set.session_id,
                    Order::SetOption { id: set.config_id.to_string(), value, responder },
                );
            }
            ClientRequest::ListSessionsRequest(list) => {
                return respond_later(responder, async move { sessions(list.cwd, list.cursor) });
            }
            ClientRequest::CloseSessionRequest(close) => {
                let closed = self.close(&close.session_id.to_string());
                return respond_later(responder, async {
                    closed.await;
                    Ok(json!({}))
                });
            }
            ClientRequest::DeleteSessionRequest(delete) => {
                let id = delete.session_id.to_string();
                let closed = self.close(&id);
                return respond_later(responder, async move {
                    closed.await;
                    delete_session(&id)
                });
            }
            _ => return respond(responder, Err(Error::method_not_found().into())),
        };
        tokio::spawn(Arc::clone(self).open(wanted, responder, connection));
    }

    async fn open(
        self: Arc<Self>,
        wanted: Wanted,
        responder: Responder<Value>,
        connection: Connection,
    ) {
        if let Some(id) = &wanted.id {
            self.close(id).await;
        }
        let replays = wanted.replays;
        let opened = match self.launch.open(wanted).await {
            Ok(opened) => opened,
            Err(error) => return respond(responder, Err(error)),
        };
        let session = opened.snapshot.id.clone();
        let (sender, orders) = tokio::sync::mpsc::unbounded_channel();
        lock(&self.sessions).insert(session.clone(), sender);
        let client = Client { connection, session, abilities: *lock(&self.abilities) };
        relay::run(opened, client, replays, responder, orders).await;
    }

    fn order(&self, id: &SessionId, order: Order) {
        let undelivered = match lock(&self.sessions).get(&id.to_string()) {
            Some(orders) => orders.send(order).err().map(|error| error.0),
            None => Some(order),
        };
        if let Some(responder) = undelivered.and_then(Order::into_responder) {
            respond(
                responder,
                Err(not_found(format!("the session {id} is not open. Load it first."))),
            );
        }
    }

    /// The future ends once the session is saved, and all that it started has stopped.
    fn close(&self, id: &str) -> impl Future<Output = ()> + use<> {
        let orders =
            lock(&self.sessions).remove(id).filter(|orders| orders.send(Order::Close).is_ok());
        async move {
            if let Some(orders) = orders {
                orders.closed().await;
            }
        }
    }
}

fn introduction() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": { "name": "stratum", "title": "Stratum", "version": env!("CARGO_PKG_VERSION") },
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "resume": {}, "close": {}, "delete": {} },
        },
    })
}

fn store() -> Result<Store> {
    Ok(Store::new(&Places::find()?.state, Redactor::default()))
}

/// Newest first. The cursor counts the sessions of the pages before.
fn sessions(cwd: Option<std::path::PathBuf>, cursor: Option<String>) -> Result<Value> {
    let skipped: usize = cursor
        .map_or(Ok(0), |cursor| cursor.parse())
        .map_err(|_| invalid("this cursor is of no earlier page. Leave it out."))?;
    let project = cwd.as_deref().map(opening::places).transpose()?.map(|places| places.project);
    let (store, here) = (store()?, Places::find()?);
    let all = store.summaries().flatten();
    let mut wanted = all
        .filter(|summary| project.as_ref().is_none_or(|project| summary.header.belongs_to(project)))
        .skip(skipped);
    let page = wanted.by_ref().take(SESSIONS_IN_A_PAGE).map(|summary| {
        let cwd = cwd.clone().unwrap_or_else(|| here.resolve(&summary.header.project));
        json!({ "sessionId": summary.header.id, "cwd": cwd.to_string_lossy(), "title": summary.title, "updatedAt": summary.updated_at })
    });
    let page: Vec<_> = page.collect();
    Ok(
        json!({ "sessions": page, "nextCursor": wanted.next().map(|_| (skipped + SESSIONS_IN_A_PAGE).to_string()) }),
    )
}

/// One that is gone already is no error.
fn delete_session(id: &str) -> Result<Value> {
    let store = store()?;
    if store.find(id).is_ok_and(|whole| whole == id) {
        store.delete(id)?;
    }
    Ok(json!({}))
}

fn invalid(why: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorCode::INVALID_PARAMS, why).into()
}

fn not_found(why: String) -> anyhow::Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, why).into()
}

/// The reason goes in the error's message, which is the part that editors show.
fn respond(responder: Responder<Value>, result: Result<Value>) {
    let internal = |error: anyhow::Error| {
        Error::new(ErrorCode::INTERNAL_ERROR, term::REDACTOR.mask_known(&format!("{error:#}")))
    };
    // If the editor has gone, the end of stdin tells.
    responder
        .respond_with_result(result.map_err(|error| error.downcast().unwrap_or_else(internal)))
        .ok();
}

fn respond_later(
    responder: Responder<Value>,
    result: impl Future<Output = Result<Value>> + Send + 'static,
) {
    tokio::spawn(async { respond(responder, result.await) });
}
