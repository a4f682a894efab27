//! Turns what a server reports during a call into events.

use async_trait::async_trait;
use rmcp::model::{InputResponses, RequestMetaObject, ServerNotification};
use stratum_hub::bus::{Asks, Audience, ClientId};
use stratum_protocol::Event;

use crate::Output;

/// The audience of one call. Its progress becomes events.
pub struct CallAudience<'a> {
    pub audience: &'a dyn Audience,
    pub output: &'a dyn Output,
    pub call: &'a str,
    /// Each report is a piece of output, and not a line of its own.
    pub streams: bool,
}

#[async_trait]
impl Audience for CallAudience<'_> {
    fn client(&self) -> ClientId {
        self.audience.client()
    }

    fn meta(&self) -> RequestMetaObject {
        self.audience.meta()
    }

    async fn hear(&self, notification: ServerNotification) {
        if let ServerNotification::ProgressNotification(report) = notification {
            let text = match (report.params.message, report.params.total) {
                (Some(piece), None) if self.streams => piece,
                (Some(message), None) => format!("{}\n", message.trim_end()),
                (message, Some(total)) => format!(
                    "{}/{total} {}\n",
                    report.params.progress,
                    message.unwrap_or_default().trim_end()
                ),
                (None, None) => return,
            };
            self.output.emit(Event::ToolOutput { id: self.call.into(), text });
        }
    }

    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        self.audience.ask(server, asks).await
    }
}
