//! Answers one host's requests from the bus.
#![expect(deprecated, reason = "old hosts still set a log level and subscribe")]

use std::sync::{Arc, Mutex, OnceLock};

use futures::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ErrorCode, GetPromptRequestParams, GetPromptResponse, Implementation, InputResponses,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    LoggingLevel, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ServerCapabilities, ServerConfig, ServerResult, SetLevelRequestParams, SubscribeRequestParams,
    SubscriptionFilter, Tool, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use stratum_kit::{Role, lock};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::news::{self, Watched};
use super::work::{self, Host, Work};
use super::{Hub, MAX_CALLS, consent};
use stratum_core::Parent;
use stratum_core::undo::Tracker;
use stratum_hub::bus::external::INSTANCE;
use stratum_hub::bus::{ClientId, Entry, Failure, Nobody, Permit, Refusal, Requester, outcome};

const BUSY: ErrorCode = ErrorCode(-32000);

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

/// A new host over HTTP has no session, so each of its requests has a handler of its own.
pub struct Handler {
    hub: Arc<Hub>,
    client: ClientId,
    log_level: Mutex<Option<LoggingLevel>>,
    watched: Watched,
    teller: OnceLock<AbortOnDropHandle<()>>,
}

/// What a request that may raise questions is run with.
struct Job {
    hub: Arc<Hub>,
    host: Arc<Host>,
    cancel: CancellationToken,
    answers: Option<InputResponses>,
}

impl Job {
    async fn call(&self, permit: Permit, tracker: &Tracker) -> Result<CallToolResult, Failure> {
        let Some(effect) = permit.effect() else {
            return self.hub.bus.try_call(permit, self.requester()).await;
        };
        let begun = self.cancel.run_until_cancelled(tracker.before_change(&effect)).await;
        begun.ok_or(Failure::Lost("Interrupted, and not run.".into()))?;
        let result = self.hub.bus.try_call(permit, self.requester()).await;
        tracker.after_change(&effect, result.as_ref().map_or(true, outcome::failed));
        result
    }

    fn requester(&self) -> Requester<'_> {
        Requester { audience: &*self.host, cancel: &self.cancel, answers: self.answers.as_ref() }
    }
}

impl Handler {
    pub fn new(hub: &Arc<Hub>) -> Self {
        let (hub, client) = (Arc::clone(hub), ClientId::unique());
        Self {
            hub,
            client,
            log_level: Mutex::default(),
            watched: Watched::default(),
            teller: OnceLock::new(),
        }
    }

    /// Starts the request, or with a `state` goes on with it.
    async fn run<Run: Future<Output = Answer<ServerResult>> + Send + 'static>(
        &self,
        subject: Value,
        (state, answers): (Option<String>, Option<InputResponses>),
        context: &Context,
        start: impl FnOnce(Job) -> Run,
    ) -> Answer<ServerResult> {
        let busy = |_| {
            ErrorData::new(
                BUSY,
                format!("{MAX_CALLS} calls are running already, and this one was not; try again"),
                None,
            )
        };
        let _running = self.hub.calls.try_acquire().map_err(busy)?;
        let work = match state {
            Some(handle) => {
                self.hub.parking.resume(&handle, &subject, answers.unwrap_or_default())?
            }
            None => {
                let host = (self.client, *lock(&self.log_level));
                Work::new(host, context, self.hub.stop.child_token(), |host, cancel| {
                    start(Job { hub: Arc::clone(&self.hub), host, cancel, answers }).boxed()
                })
            }
        };
        work.drive(subject, &self.hub.parking, context).await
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
        let (catalogue, authority) = (self.hub.bus.catalogue().await, &self.hub.authority);
        let with_servers = |entry: &Arc<Entry>| {
            let mut tool = served(entry)?;
            if entry.role() == Some(Role::FindsTools) {
                tool.description =
                    Some(format!("{} {}", tool.description?, catalogue.unlisted(authority)).into());
            }
            Some(tool)
        };
        Ok(ListToolsResult::with_all_items(match self.hub.bus.scope().tool_search {
            true => catalogue.with_search(authority).filter_map(with_servers).collect(),
            false => catalogue.offered(authority).filter_map(|entry| served(entry)).collect(),
        }))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        served(self.hub.bus.snapshot().get(name)?)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        let (name, arguments) = (request.name, Value::from(request.arguments.unwrap_or_default()));
        let mut caller = self.hub.caller.clone();
        if work::is_old(&context) {
            // What one host has read says nothing of what another knows.
            caller.session += &format!("_{}", self.client);
        }
        let subject = json!(["tool", name, arguments]);
        let call = async move |job: Job| {
            let Hub { bus, workspace, authority, .. } = &*job.hub;
            let authority = authority.clone().asking(consent::approver(&job.host));
            let tracker = workspace.track_call(&caller);
            let caller = Parent::new(workspace, &authority, job.host.clone())
                .tracked_by(&tracker)
                .attend(tracker.equip(caller));
            let vet = bus.vet(&name, arguments, caller, &authority);
            let result = match job.cancel.run_until_cancelled(vet).await {
                Some(Ok(permit)) => match job.call(permit, &tracker).await {
                    Err(Failure::Refused(error)) => Err(error),
                    result => Ok(result.unwrap_or_else(|lost| outcome::error(lost.to_string()))),
                },
                Some(Err(Refusal::Unknown(why))) => Err(ErrorData::invalid_params(why, None)),
                Some(Err(refusal)) => Ok(outcome::error(refusal.to_string())),
                None => Ok(outcome::error("Cancelled, and not run.")),
            };
            tracker.end().await;
            result.map(ServerResult::CallToolResult)
        };
        match self
            .run(subject, (request.request_state, request.input_responses), &context, call)
            .await?
        {
            ServerResult::CallToolResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Answer<ListPromptsResult> {
        let prompts =
            self.hub.bus.catalogue().await.prompts.clone().into_values().map(|mut entry| {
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
        let subject = json!(["prompt", name, arguments]);
        let get = async move |job: Job| {
            job.hub
                .bus
                .get_prompt(&name, arguments, job.requester())
                .await
                .map(ServerResult::GetPromptResult)
        };
        match self
            .run(subject, (request.request_state, request.input_responses), &context, get)
            .await?
        {
            ServerResult::GetPromptResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn list_resources(&self, _: Page, _: Context) -> Answer<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(self.hub.bus.resources().await))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Answer<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(self.hub.bus.templates().await))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let (subject, uri) = (json!(["resource", request.uri]), request.uri);
        let read = async move |job: Job| {
            job.hub
                .bus
                .read_resource(&uri, job.requester())
                .await
                .map(ServerResult::ReadResourceResult)
        };
        match self
            .run(subject, (request.request_state, request.input_responses), &context, read)
            .await?
        {
            ServerResult::ReadResourceResult(result) => Ok(result.into()),
            other => round(other),
        }
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Answer<CompleteResult> {
        self.hub.bus.complete(request, Requester::new(&Nobody, &context.ct)).await
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Answer<()> {
        *lock(&self.log_level) = Some(request.level);
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, _: Context) -> Answer<()> {
        self.watched.add(&self.hub.bus, request.uri).await
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Answer<()> {
        self.watched.remove(&request.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let tell = self.watched.clone().tell(self.hub.bus.news(), context.peer);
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
            .run_until_cancelled(news::listen(&self.hub.bus, &subscription))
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
