//! The prompts of every server, and the completion of their arguments.

use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, CompleteRequest, CompleteRequestParams, CompleteResult, ErrorCode,
    GetPromptRequest, GetPromptRequestParams, GetPromptResult, JsonObject, Prompt, Reference, Role,
    ServerResult,
};

use super::request::{Failure, Requester};
use super::{Bus, Grant, Link, outcome};

#[derive(Clone)]
pub struct PromptEntry {
    /// What hosts call it. `prompt.name` is what its server calls it.
    pub name: String,
    pub prompt: Prompt,
    pub link: Arc<Link>,
}

impl Bus {
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: Option<JsonObject>,
        grant: &Grant,
        requester: Requester<'_>,
    ) -> Result<GetPromptResult, ErrorData> {
        let PromptEntry { prompt, link, .. } = self.prompt(name, grant).await?;
        let mut params = GetPromptRequestParams::new(prompt.name);
        params.arguments = arguments;
        match link
            .request(
                ClientRequest::GetPromptRequest(GetPromptRequest::new(params)),
                requester,
                link.time_limit(),
            )
            .await?
        {
            ServerResult::GetPromptResult(result) => Ok(result),
            _ => Err(ErrorData::internal_error(
                format!("The server {} replied with something that is not a prompt.", link.name),
                None,
            )),
        }
    }

    pub async fn complete(
        &self,
        mut params: CompleteRequestParams,
        grant: &Grant,
        requester: Requester<'_>,
    ) -> Result<CompleteResult, ErrorData> {
        let link = match params.r#ref.as_prompt_name() {
            Some(name) => {
                let entry = self.prompt(name, grant).await?;
                params.r#ref = Reference::for_prompt(entry.prompt.name);
                Some(entry.link)
            }
            None => self
                .holders(params.r#ref.as_resource_uri().unwrap_or_default(), grant)
                .await
                .into_iter()
                .next()
                .map(|(link, _)| link)
                .filter(|link| self.screen_resource(link, "", grant).is_ok()),
        };
        let Some(link) = link else { return Ok(CompleteResult::default()) };
        params.meta = None;
        match link
            .request(
                ClientRequest::CompleteRequest(CompleteRequest::new(params)),
                requester,
                link.time_limit(),
            )
            .await
        {
            Ok(ServerResult::CompleteResult(result)) => Ok(result),
            Err(Failure::Refused(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                Ok(CompleteResult::default())
            }
            other => Ok(other.map(|_| CompleteResult::default())?),
        }
    }

    async fn prompt(&self, name: &str, grant: &Grant) -> Result<PromptEntry, ErrorData> {
        let catalogue = self.catalogue_with(|catalogue| catalogue.prompts.contains_key(name)).await;
        self.screen_prompt(name, grant)?;
        let entry = catalogue.prompts.get(name).filter(|entry| grant.reaches(&entry.link)).cloned();
        entry.ok_or_else(|| ErrorData::invalid_params(format!("there is no prompt {name}"), None))
    }
}

/// As one message from the user.
pub fn prompt_text(prompt: &GetPromptResult) -> String {
    let parts = prompt.messages.iter().map(|message| match message.role {
        Role::Assistant => format!("[Assistant] {}", outcome::block_text(&message.content)),
        Role::User => outcome::block_text(&message.content),
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
