//! One MCP client of the hub, and how a request of its is started.
#![expect(deprecated, reason = "old hosts still set a log level")]

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use rmcp::model::{CallToolRequestParams, InputResponses, LoggingLevel, ServerResult};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;
use stratum_hub::bus::{Bus, ClientId};
use stratum_kit::{Role, lock};

use super::job::Job;
use super::record::{Origin, Record};
use super::tenant::{Slot, Tenant};
use super::work::{self, Work};

pub type Context = RequestContext<RoleServer>;
pub type Answer<T> = Result<T, ErrorData>;

pub struct Client {
    pub tenant: Arc<Tenant>,
    pub log_level: Mutex<Option<LoggingLevel>>,
    id: ClientId,
}

/// A request that may raise questions.
pub struct Subject {
    pub method: &'static str,
    pub name: String,
    pub arguments: Value,
    /// As far as that is known before it runs.
    pub server: Option<String>,
}

/// A request that has been admitted.
pub struct Running {
    pub work: Work,
    subject: Value,
    slot: Slot,
}

impl Client {
    pub fn new(tenant: &Arc<Tenant>) -> Arc<Self> {
        Arc::new(Self {
            tenant: Arc::clone(tenant),
            id: ClientId::unique(),
            log_level: Mutex::default(),
        })
    }

    pub fn bus(&self) -> Arc<Bus> {
        Arc::clone(&self.tenant.hub.workspace().bus)
    }

    /// It waits until the tool is known, or cannot be.
    pub async fn begin_call(
        &self,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Answer<Running> {
        let (name, arguments) = (request.name, Value::from(request.arguments.unwrap_or_default()));
        let bus = self.bus();
        let with = async |name: &str| {
            let found = bus.catalogue_with(|catalogue| catalogue.get(name).is_some());
            context.ct.run_until_cancelled(found).await.unwrap_or_default()
        };
        let forwards =
            with(&name).await.get(&name).is_some_and(|entry| entry.role() == Some(Role::Forwards));
        let meant = arguments["name"].as_str().filter(|_| forwards).unwrap_or(&name);
        let catalogue = with(meant).await;
        let link = catalogue
            .get(meant)
            .map(|entry| &entry.link)
            .filter(|link| self.tenant.grant.reaches(link));
        let is_external = link.is_some_and(|link| link.external.is_some());
        let subject = Subject {
            method: "tools/call",
            name: meant.into(),
            arguments: arguments.clone(),
            server: link.map(|link| link.name.clone()),
        };
        let call = move |job: Job| job.call_tool(name, arguments, is_external);
        self.begin(subject, (request.request_state, request.input_responses), context, call)
    }

    /// Starts the request, or with a `state` goes on with it.
    pub fn begin<Run: Future<Output = Answer<ServerResult>> + Send + 'static>(
        &self,
        Subject { method, name, arguments, server }: Subject,
        (state, answers): (Option<String>, Option<InputResponses>),
        context: &Context,
        start: impl FnOnce(Job) -> Run,
    ) -> Answer<Running> {
        let (tenant, workspace) = (&self.tenant, self.tenant.hub.workspace());
        let mut caller = workspace.caller(&tenant.session);
        if work::is_old(context) {
            // What one host has read says nothing of what another knows.
            caller.session += &format!("_{}", self.id);
        }
        let new_record = || {
            let origin = Origin::of(tenant, &caller.session, context);
            let mut record = Record::new(origin, method, &name, &arguments);
            record.line.server = server.clone();
            record
        };
        let slot = tenant
            .take_slot(server.as_deref().unwrap_or(method))
            .inspect_err(|busy| new_record().refuse("busy", &busy.message))?;
        let record = state.is_none().then(new_record);
        let subject = Value::from([method.into(), name.into(), arguments]);
        let work = match record {
            None => tenant.parking.resume(
                &state.unwrap_or_default(),
                &subject,
                answers.unwrap_or_default(),
            )?,
            Some(record) => {
                let host = (self.id, *lock(&self.log_level));
                Work::new(host, context, tenant.stop.child_token(), |host, cancel| {
                    let tenant = Arc::clone(tenant);
                    start(Job { tenant, workspace, caller, host, cancel, answers, record }).boxed()
                })
            }
        };
        Ok(Running { work, subject, slot })
    }
}

impl Running {
    pub async fn end_unheard(self) {
        self.work.end_unheard().await;
        drop(self.slot);
    }

    pub async fn drive(self, context: &Context) -> Answer<ServerResult> {
        self.work.drive(self.subject, &self.slot.tenant.parking, context).await
    }
}
