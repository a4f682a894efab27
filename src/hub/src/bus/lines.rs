//! MCP on a pair of pipes, with a shortcut for the usual message.
//!
//! rmcp tries a line as every kind of message in turn, which is a sixth of the work of a call.
//! So a whole line that is plainly a call, or a call's result, is parsed here. rmcp gets all others.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bstr::ByteSlice;
use rmcp::model::{
    CallToolRequest, CallToolResult, JsonRpcMessage, JsonRpcRequest, JsonRpcResponse,
    JsonRpcVersion2_0, RequestId,
};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleClient, RoleServer};
use serde::Deserialize;
use serde::de::IgnoredAny;
use stratum_kit::host::{Reader, Writer};
use stratum_kit::lock;
use tokio::io::{AsyncBufRead, AsyncRead, BufReader, ReadBuf};

/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;

/// Passes a message from the reader to the transport, around rmcp.
type Bypass<Role> = Arc<Mutex<Option<RxJsonRpcMessage<Role>>>>;

pub trait Shortcut: ServiceRole {
    /// `None` unless the line is the usual message, and rmcp would read it the same way.
    fn parse(line: &[u8]) -> Option<RxJsonRpcMessage<Self>>;
}

pub struct Lines<Role: Shortcut> {
    rmcp: AsyncRwTransport<Role, Sieve<Role>, Writer>,
    bypass: Bypass<Role>,
}

/// Gives rmcp no more than one line at a time, so that messages stay in order.
struct Sieve<Role: Shortcut> {
    source: BufReader<Reader>,
    /// How much of the current line rmcp has been given.
    given: usize,
    has_yielded: bool,
    bypass: Bypass<Role>,
}

impl Shortcut for RoleServer {
    fn parse(line: &[u8]) -> Option<RxJsonRpcMessage<Self>> {
        let call: JsonRpcRequest<CallToolRequest> = serde_json::from_slice(line).ok()?;
        Some(JsonRpcMessage::request(call.request.into(), call.id))
    }
}

impl Shortcut for RoleClient {
    fn parse(line: &[u8]) -> Option<RxJsonRpcMessage<Self>> {
        /// With any other key, it may be another kind of result.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        #[expect(dead_code, reason = "only the keys matter")]
        struct Keys {
            content: IgnoredAny,
            structured_content: Option<IgnoredAny>,
            is_error: Option<IgnoredAny>,
            result_type: Option<IgnoredAny>,
            #[serde(rename = "_meta")]
            meta: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        #[expect(dead_code, reason = "only the keys matter")]
        struct Envelope {
            jsonrpc: JsonRpcVersion2_0,
            id: RequestId,
            result: Keys,
        }
        serde_json::from_slice::<Envelope>(line).ok()?;
        let reply: JsonRpcResponse<CallToolResult> = serde_json::from_slice(line).ok()?;
        Some(JsonRpcMessage::response(reply.result.into(), reply.id))
    }
}

impl<Role: Shortcut> Lines<Role> {
    pub fn new(reader: Reader, writer: Writer) -> Self {
        let bypass = Bypass::<Role>::default();
        let sieve = Sieve {
            source: BufReader::with_capacity(BUFFER_BYTES, reader),
            given: 0,
            has_yielded: false,
            bypass: Arc::clone(&bypass),
        };
        Self { rmcp: AsyncRwTransport::new(sieve, writer), bypass }
    }
}

impl<Role: Shortcut> Transport<Role> for Lines<Role> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<Role>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.rmcp.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        let mut by_rmcp = pin!(self.rmcp.receive());
        poll_fn(|context| match by_rmcp.as_mut().poll(context) {
            Poll::Pending => lock(&self.bypass).take().map_or(Poll::Pending, |it| Some(it).into()),
            ready => ready,
        })
        .await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.rmcp.close().await
    }
}

impl<Role: Shortcut> AsyncRead for Sieve<Role> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { source, given, has_yielded, bypass } = self.get_mut();
        let mut source = Pin::new(source);
        let ahead = ready!(source.as_mut().poll_fill_buf(context))?;
        let line = ahead.lines_with_terminator().next().unwrap_or_default();
        if *given == 0
            && line.ends_with(b"\n")
            && let Some(message) = Role::parse(line)
        {
            let length = line.len();
            source.consume(length);
            // No waker is needed: `receive` looks there as soon as rmcp has nothing.
            *lock(bypass) = Some(message);
            return Poll::Pending;
        }
        let piece = &line[..line.len().min(out.remaining())];
        let (length, ends_line) = (piece.len(), piece.ends_with(b"\n"));
        if ends_line && *given > BUFFER_BYTES && !std::mem::replace(has_yielded, true) {
            // A long parse comes next. A yield makes tokio wake another thread, to serve others meanwhile.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        out.put_slice(piece);
        (*given, *has_yielded) = (if ends_line { 0 } else { *given + length }, false);
        source.consume(length);
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::io::{AsyncWriteExt, duplex, sink};

    use super::*;

    async fn all<Role: ServiceRole>(mut transport: impl Transport<Role>) -> Vec<String> {
        let mut messages = Vec::new();
        while let Some(message) = transport.receive().await {
            messages.push(format!("{message:?} {}", json!(message)));
        }
        messages
    }

    /// However the pipe cuts the text, every message is what rmcp alone makes of it.
    async fn agrees<Role: Shortcut>(lines: &[&str], shortcuts: usize) {
        assert_eq!(lines.iter().flat_map(|line| Role::parse(line.as_bytes())).count(), shortcuts);
        let text = lines.join("\n") + "\n";
        let pipe = |size| {
            let ((mut writer, reader), text) = (duplex(size), text.clone());
            tokio::spawn(async move { writer.write_all(text.as_bytes()).await });
            Box::new(reader)
        };
        let expected = all::<Role>(AsyncRwTransport::new(pipe(1 << 20), sink())).await;
        for size in [1, 7, 90, 200, 1 << 20] {
            assert_eq!(all(Lines::<Role>::new(pipe(size), Box::new(sink()))).await, expected);
        }
    }

    #[tokio::test]
    async fn reads_a_server_as_rmcp_does() {
        let reply = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":1,"result":{result}}}"#);
        let text = |text: &str| {
            reply(&json!({ "content": [{ "type": "text", "text": text }] }).to_string())
        };
        let lines: [&str; _] = [
            &text("é"),
            r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}"#,
            &(reply(r#"{"content":[],"isError":true,"structuredContent":null,"_meta":{"a":1}}"#)
                + "\r"),
            "",
            &format!("not JSON {}", text("inside a line")),
            &reply(r#"{"contents":[],"content":[],"isError":false}"#),
            &reply(r#"{"content":[],"resultType":"input_required"}"#),
            &reply(r#"{"content":"outside the protocol"}"#),
            &text(&"long ".repeat(BUFFER_BYTES / 4)),
            &text("last"),
        ];
        agrees::<RoleClient>(&lines, 4).await;
    }

    #[tokio::test]
    async fn reads_a_client_as_rmcp_does() {
        let lines = [
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","_meta":{"progressToken":7}}}"#,
            r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#,
            r#"{"jsonrpc":"2.0","id":2,"method":"prompts/get","params":{"name":"t"}}"#,
            r#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":3}}"#,
            r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t"}}"#,
            r#"{"params":{"arguments":{"a":[1.5]},"name":"t"},"id":"x","method":"tools/call","jsonrpc":"2.0"}"#,
        ];
        agrees::<RoleServer>(&lines, 2).await;
    }
}
