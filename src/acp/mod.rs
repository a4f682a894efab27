//! The Agent Client Protocol, version 1: a client's requests become ops, and events become its updates.

mod calls;
mod client;
mod extensions;
mod listing;
mod opening;
mod prompt;
mod questions;
mod relay;
mod selectors;
mod server;
mod sessions;
mod setup;
mod transcript;

use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Error, ErrorCode, Lines};
use anyhow::{Context, Result};
use futures::{Sink, SinkExt, Stream, TryStreamExt};
use serde_json::Value;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

use crate::term::{self, Signals};
pub use opening::Launch;
pub use sessions::Sessions;

/// It has room for a prompt with several images.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

type Connection = ConnectionTo<agent_client_protocol::Client>;

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Editor,
    /// Our own. It may come and go during a turn, and share a session with other tabs.
    Page,
}

/// Until the editor closes stdin. Every session is then stopped and saved.
pub async fn serve_stdio(launch: Launch, mut signals: Signals) -> Result<()> {
    let sessions = Sessions::new(launch);
    let input =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    let output = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let has_left = tokio_util::sync::CancellationToken::new();
    let leave = has_left.clone();
    let note_leaving = move |error| {
        if matches!(&error, LinesCodecError::Io(error) if error.kind() == io::ErrorKind::BrokenPipe)
        {
            leave.cancel();
        }
        io::Error::other(error)
    };
    let lines = Lines::new(
        SinkExt::<String>::sink_map_err(output, note_leaving),
        input.map_err(io::Error::other),
    );
    let served = tokio::select! {
        served = server::serve(Arc::clone(&sessions), Peer::Editor, lines) => served,
        () = signals.stop() => Ok(()),
    };
    sessions.close_all().await;
    // An editor may leave while a last update is on its way.
    served.or_else(|error| if has_left.is_cancelled() { Ok(()) } else { Err(error) }).context(
        "the editor's connection broke. Each message must be a line of UTF-8, of at most 64 MiB",
    )
}

/// Until the page leaves. Its turns go on.
pub async fn serve_page(
    sessions: Arc<Sessions>,
    output: impl Sink<String, Error = io::Error> + Send + 'static,
    input: impl Stream<Item = io::Result<String>> + Send + 'static,
) -> Result<()> {
    server::serve(sessions, Peer::Page, Lines::new(output, input)).await
}

fn invalid(why: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorCode::INVALID_PARAMS, why).into()
}

fn not_found(why: String) -> anyhow::Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, why).into()
}

fn not_open(id: impl std::fmt::Display) -> anyhow::Error {
    not_found(format!("the session {id} is not open. Load it first."))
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
