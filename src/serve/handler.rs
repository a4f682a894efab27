//! Answers one host's requests from the bus.
#![expect(deprecated, reason = "old hosts still set a log level and subscribe")]

use std::sync::{Arc, OnceLock};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
    GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
    ServerResult, SetLevelRequestParams, SubscribeRequestParams, SubscriptionFilter, Tool,
    UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use stratum_kit::{Role, lock};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Answer, Client, Context, Subject};
use super::job::Job;
use super::news::{self, Watched};
use super::quick::{self, Enrolment};
use super::tenant::Tenant;
use stratum_hub::bus::external::INSTANCE;
use stratum_hub::bus::{Bus, Entry, Nobody, Requester};

type Page = Option<PaginatedRequestParams>;

/// A new host over HTTP has no session, so each of its requests has a handler of its own.
pub struct Handler {
    tenant: Arc<Tenant>,
    client: Arc<Client>,
    watched: Watched,
    teller: OnceLock<AbortOnDropHandle<()>>,
    enrolment: OnceLock<Option<Enrolment>>,
}

impl Handler {
    pub fn new(tenant: &Arc<Tenant>) -> Self {
        Self {
            tenant: Arc::clone(tenant),
            client: Client::new(tenant),
            watched: Watched::default(),
            teller: OnceLock::new(),
            enrolment: OnceLock::new(),
        }
    }

    fn bus(&self) -> Arc<Bus> {
        self.client.bus()
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_logging()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .enable_tools()
            .enable_tool_list_changed();
        let identity =
            Implementation::new("stratum", env!("CARGO_PKG_VERSION")).with_description(&*INSTANCE);
        ServerConfig::new(capabilities.build()).with_server_info(identity)
    }

    async fn list_tools(&self, _: Page, _: Context) -> Answer<ListToolsResult> {
        let (catalogue, authority) = (self.bus().catalogue().await, &self.tenant.authority);
        let with_servers = |entry: &Arc<Entry>| {
            let mut tool = served(entry)?;
            if entry.role() == Some(Role::FindsTools) {
                tool.description =
                    Some(format!("{} {}", tool.description?, catalogue.unlisted(authority)).into());
            }
            Some(tool)
        };
        Ok(ListToolsResult::with_all_items(match self.bus().scope().tool_search {
            true => catalogue.with_search(authority).filter_map(with_servers).collect(),
            false => catalogue.offered(authority).filter_map(|entry| served(entry)).collect(),
        }))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        served(self.bus().snapshot().get(name)?)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        let running = match quick::handed_over(&context) {
            Some(running) => running,
            None => self.client.begin_call(request, &context).await?,
        };
        match running.drive(&context).await? {
            ServerResult::CallToolResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Answer<ListPromptsResult> {
        let catalogue = self.bus().catalogue().await;
        let reached =
            catalogue.prompts.values().filter(|entry| self.tenant.grant.reaches(&entry.link));
        let prompts = reached.cloned().map(|mut entry| {
            entry.prompt.name = entry.name;
            entry.prompt
        });
        Ok(ListPromptsResult::with_all_items(prompts.collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Answer<GetPromptResponse> {
        let (name, arguments) = (request.name, request.arguments);
        let catalogue = self.bus().snapshot();
        let link = catalogue
            .prompts
            .get(&name)
            .map(|entry| &entry.link)
            .filter(|link| self.tenant.grant.reaches(link));
        let subject = Subject {
            method: "prompts/get",
            name: name.clone(),
            arguments: json!(arguments),
            server: link.map(|link| link.name.clone()),
        };
        let get = async move |job: Job| {
            let prompt = job
                .workspace
                .bus
                .get_prompt(&name, arguments, &job.tenant.grant, job.requester())
                .await;
            job.finish(prompt.map(ServerResult::GetPromptResult))
        };
        let progress = (request.request_state, request.input_responses);
        match self.client.begin(subject, progress, &context, get)?.drive(&context).await? {
            ServerResult::GetPromptResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn list_resources(&self, _: Page, _: Context) -> Answer<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(self.bus().resources(&self.tenant.grant).await))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Answer<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(
            self.bus().templates(&self.tenant.grant).await,
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let uri = request.uri;
        let subject = Subject {
            method: "resources/read",
            name: uri.clone(),
            arguments: Value::Null,
            server: None,
        };
        let read = async move |job: Job| {
            let resource =
                job.workspace.bus.read_resource(&uri, &job.tenant.grant, job.requester()).await;
            job.finish(resource.map(ServerResult::ReadResourceResult))
        };
        let progress = (request.request_state, request.input_responses);
        match self.client.begin(subject, progress, &context, read)?.drive(&context).await? {
            ServerResult::ReadResourceResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Answer<CompleteResult> {
        self.bus().complete(request, &self.tenant.grant, Requester::new(&Nobody, &context.ct)).await
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Answer<()> {
        *lock(&self.client.log_level) = Some(request.level);
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, _: Context) -> Answer<()> {
        self.watched.add(&self.tenant, request.uri).await
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Answer<()> {
        self.watched.remove(&request.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.enrolment.get_or_init(|| Enrolment::of(&self.client, &context));
        let tell = self.watched.clone().tell(self.bus().news(), context.peer);
        self.teller.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(tell)));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        subscription
            .request_context()
            .ct
            .run_until_cancelled(news::listen(&self.tenant, &subscription))
            .await;
        Ok(())
    }
}

/// `None` for what only a model needs: a host reads resources itself.
fn served(entry: &Entry) -> Option<Tool> {
    let mut tool = entry.tool.clone();
    tool.name = entry.name.clone().into();
    // What a built-in tells the gate is no business of the host's.
    tool.meta.take_if(|_| entry.link.external.is_none());
    (!entry.reads_resources).then_some(tool)
}

fn round<T: From<rmcp::model::InputRequiredResult>>(result: ServerResult) -> Answer<T> {
    match result {
        ServerResult::InputRequiredResult(round) => Ok(round.into()),
        _ => Err(ErrorData::internal_error("the result is not of the request's kind", None)),
    }
}
