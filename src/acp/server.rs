//! One connection: it reads the client's messages, and passes each to the session that it names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{ClientNotification, ClientRequest, SessionId};
use agent_client_protocol::{Agent, ConnectTo, Error, on_receive_notification, on_receive_request};
use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use stratum_hub::config::Places;
use stratum_kit::lock;
use stratum_protocol::Op;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::client::{Abilities, Client};
use super::opening::Wanted;
use super::relay::{self, Order};
use super::sessions::{self, Sessions};
use super::{Connection, Peer, invalid, not_found, respond};

struct Server {
    sessions: Arc<Sessions>,
    peer: Peer,
    abilities: Mutex<Abilities>,
    /// Of the sessions that this client has opened or joined, by id.
    relays: Mutex<HashMap<String, UnboundedSender<Order>>>,
}

/// Until the client leaves. Its sessions stay open.
pub async fn serve(
    sessions: Arc<Sessions>,
    peer: Peer,
    transport: impl ConnectTo<Agent> + 'static,
) -> Result<()> {
    let server =
        Arc::new(Server { sessions, peer, abilities: Mutex::default(), relays: Mutex::default() });
    let for_requests = Arc::clone(&server);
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
                    server.order(&cancel.session_id, Order::Cancel);
                }
                Ok(())
            },
            on_receive_notification!(),
        );
    serving.connect_to(transport).await.map_err(|error| anyhow!("{error}"))
}

impl Server {
    /// It must not wait, since the next message is read only after it. Orders keep the order of their messages.
    fn take(
        self: &Arc<Self>,
        request: ClientRequest,
        responder: Responder<Value>,
        connection: Connection,
    ) {
        let (id, cwd, servers, meta, replays) = match request {
            ClientRequest::InitializeRequest(hello) => {
                *lock(&self.abilities) = Abilities::of(&json!(hello.client_capabilities));
                return respond(responder, introduction());
            }
            ClientRequest::NewSessionRequest(new) => {
                (None, new.cwd, new.mcp_servers, new.meta, false)
            }
            ClientRequest::LoadSessionRequest(load) => {
                (Some(load.session_id), load.cwd, load.mcp_servers, load.meta, true)
            }
            ClientRequest::ResumeSessionRequest(resume) => {
                (Some(resume.session_id), resume.cwd, resume.mcp_servers, resume.meta, false)
            }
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
                return respond(responder, self.sessions.list(list.cwd, list.cursor));
            }
            ClientRequest::CloseSessionRequest(close) => {
                return self.close_then(&close.session_id, responder, |_| Ok(json!({})));
            }
            ClientRequest::DeleteSessionRequest(delete) => {
                return self.close_then(&delete.session_id, responder, sessions::delete);
            }
            ClientRequest::ExtMethodRequest(own) => {
                return respond(responder, self.extension(&own.method, own.params.get()));
            }
            _ => return respond(responder, Err(Error::method_not_found().into())),
        };
        let trusted =
            Some(json!(meta)["stratum"]["trusted"].clone()).filter(|_| self.peer == Peer::Page);
        let wanted = Wanted { id: id.map(|id| id.to_string()), cwd, servers, trusted };
        tokio::spawn(Arc::clone(self).join(wanted, replays, responder, connection));
    }

    async fn join(
        self: Arc<Self>,
        wanted: Wanted,
        replays: bool,
        responder: Responder<Value>,
        connection: Connection,
    ) {
        // An editor may bring other servers this time.
        if let (Some(id), Peer::Editor) = (&wanted.id, self.peer) {
            self.sessions.close(id).await;
        }
        let (handle, subscription) = match self.sessions.join(wanted).await {
            Ok(joined) => joined,
            Err(error) => return respond(responder, Err(error)),
        };
        let session = handle.id().to_owned();
        let (sender, orders) = mpsc::unbounded_channel();
        lock(&self.relays).insert(session.clone(), sender);
        let client =
            Client { connection, session, peer: self.peer, abilities: *lock(&self.abilities) };
        // A relay ends when its orders do, so it must not keep their sender alive.
        drop(self);
        relay::run(handle, subscription, client, replays, responder, orders).await;
    }

    fn order(&self, id: &SessionId, order: Order) {
        let undelivered = match lock(&self.relays).get(&id.to_string()) {
            Some(orders) => orders.send(order).err().map(|error| error.0),
            None => Some(order),
        };
        if let Some(responder) = undelivered.and_then(Order::into_responder) {
            respond(responder, Err(not_open(id)));
        }
    }

    fn close_then(
        &self,
        id: &SessionId,
        responder: Responder<Value>,
        then: fn(&str) -> Result<Value>,
    ) {
        let id = id.to_string();
        lock(&self.relays).remove(&id);
        let closed = self.sessions.close(&id);
        tokio::spawn(async move {
            closed.await;
            respond(responder, then(&id));
        });
    }

    fn extension(&self, method: &str, params: &str) -> Result<Value> {
        let params: Value = serde_json::from_str(params)?;
        let text = |name: &str| {
            params[name].as_str().ok_or_else(|| invalid(format!("{name} must be a string.")))
        };
        match method {
            "_stratum/steer" => {
                let id = text("sessionId")?;
                self.sessions.handle(id).ok_or_else(|| not_open(id))?.send(Op::line(text("text")?));
            }
            "_stratum/rename" => {
                let store = sessions::store()?;
                store.rename(&store.find(text("sessionId")?)?, text("title")?)?;
            }
            _ => return Err(Error::method_not_found().into()),
        }
        Ok(json!({}))
    }
}

fn not_open(id: impl std::fmt::Display) -> anyhow::Error {
    not_found(format!("the session {id} is not open. Load it first."))
}

fn introduction() -> Result<Value> {
    let here = Places::find()?;
    Ok(json!({
        "protocolVersion": 1,
        "agentInfo": { "name": "stratum", "title": "Stratum", "version": env!("CARGO_PKG_VERSION") },
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "resume": {}, "close": {}, "delete": {} },
            "_meta": { "stratum": { "steer": {}, "rename": {}, "cwd": here.cwd.to_string_lossy() } },
        },
    }))
}
