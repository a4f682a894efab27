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
use tokio::sync::mpsc::{self, UnboundedSender};

use super::client::{Abilities, Client};
use super::listing::Listing;
use super::opening::Wanted;
use super::relay::{self, Order};
use super::sessions::{self, Sessions};
use super::{Connection, Peer, extensions, not_open, respond, transcript};

struct Server {
    sessions: Arc<Sessions>,
    peer: Peer,
    abilities: Mutex<Abilities>,
    /// Of the sessions that this client has opened or joined, by id.
    relays: Mutex<HashMap<String, UnboundedSender<Order>>>,
}

/// Until the client leaves. The sessions that it has used stay open.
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
                let query = json!(list.meta)["stratum"]["query"].as_str().map(String::from);
                let listing = Listing { cwd: list.cwd, cursor: list.cursor, query };
                return respond_later(responder, listing.answer(Arc::clone(&self.sessions)));
            }
            ClientRequest::CloseSessionRequest(close)
                if json!(close.meta)["stratum"]["onlyLeaves"] == true =>
            {
                lock(&self.relays).remove(&close.session_id.to_string());
                return respond(responder, Ok(json!({})));
            }
            ClientRequest::CloseSessionRequest(close) => {
                return self.close_then(&close.session_id, responder, |_| Ok(json!({})));
            }
            ClientRequest::DeleteSessionRequest(delete) => {
                return self.close_then(&delete.session_id, responder, sessions::delete);
            }
            ClientRequest::ExtMethodRequest(own) => {
                let reply = extensions::call(&self.sessions, &own.method, own.params.get());
                return respond_later(responder, async { reply?.await });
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
        let mut client = Client {
            connection,
            session: wanted.id.clone().unwrap_or_default(),
            peer: self.peer,
            abilities: *lock(&self.abilities),
            held: Arc::default(),
        };
        let (handle, subscription) = match self.sessions.join(wanted).await {
            Ok(joined) => joined,
            Err(error) => {
                // The page shows it all the same, as when a terminal has it open.
                if replays && self.peer == Peer::Page {
                    transcript::replay_saved(client).await.ok();
                }
                return respond(responder, Err(error));
            }
        };
        client.session = handle.id().into();
        let (sender, orders) = mpsc::unbounded_channel();
        lock(&self.relays).insert(client.session.clone(), sender);
        let sessions = Arc::clone(&self.sessions);
        // A relay ends when its orders do, so it must not keep their sender alive.
        drop(self);
        relay::run(handle.clone(), subscription, client, replays, responder, orders).await;
        sessions.leave(&handle).await;
    }

    fn order(&self, id: &SessionId, order: Order) {
        self.sessions.note_use(&id.to_string());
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
        respond_later(responder, async move {
            closed.await;
            then(&id)
        });
    }
}

fn respond_later(
    responder: Responder<Value>,
    reply: impl Future<Output = Result<Value>> + Send + 'static,
) {
    tokio::spawn(async move { respond(responder, reply.await) });
}

fn introduction() -> Result<Value> {
    let here = Places::find()?;
    let own = json!({
        "steer": {},
        "rename": {},
        "view": {},
        "setup": {},
        // A launcher starts a program in the home folder, which is no project.
        "cwd": here.has_project().then(|| here.cwd.to_string_lossy()),
        "home": here.home().to_string_lossy(),
        "conversations": here.conversations().to_string_lossy(),
    });
    Ok(json!({
        "protocolVersion": 1,
        "agentInfo": { "name": "stratum", "title": "Stratum", "version": env!("CARGO_PKG_VERSION") },
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "resume": {}, "close": {}, "delete": {} },
            "_meta": { "stratum": own },
        },
    }))
}
