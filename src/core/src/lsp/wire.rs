//! The framing of the Language Server Protocol: JSON after a `Content-Length`.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_HEADER_BYTES: u64 = 1024;

/// Each way has a task, so that a timeout never cuts a message in two. The receiver ends when the server does.
pub fn connect(
    mut stdin: ChildStdin,
    stdout: ChildStdout,
) -> (UnboundedSender<Value>, UnboundedReceiver<Value>) {
    let (outgoing, mut to_write) = mpsc::unbounded_channel::<Value>();
    tokio::spawn(async move {
        while let Some(message) = to_write.recv().await {
            let body = message.to_string();
            stdin
                .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
                .await
                .ok()?;
        }
        Some(())
    });
    let (was_read, incoming) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut stdout = BufReader::new(stdout);
        while let Some(message) = read(&mut stdout).await {
            // Logs and progress would pile up between two edits.
            if message.get("id").is_some() || message["method"] == "textDocument/publishDiagnostics"
            {
                was_read.send(message).ok()?;
            }
        }
        Some(())
    });
    (outgoing, incoming)
}

async fn read(stdout: &mut BufReader<ChildStdout>) -> Option<Value> {
    let mut length = None;
    loop {
        let mut line = String::new();
        stdout.take(MAX_HEADER_BYTES).read_line(&mut line).await.ok().filter(|bytes| *bytes > 0)?;
        match line.trim().split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().ok()
            }
            None if line.trim().is_empty() && length.is_some() => break,
            _ => {}
        }
    }
    let mut body = vec![0; length.filter(|length| *length <= MAX_MESSAGE_BYTES)?];
    stdout.read_exact(&mut body).await.ok()?;
    serde_json::from_slice(&body).ok()
}
