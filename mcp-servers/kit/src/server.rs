//! Turns a set of `#[tool]` methods into an MCP server.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    IntoContents, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

pub trait Builtin: Sized + Send + Sync + 'static {
    const NAME: &'static str;

    fn tools() -> ToolRouter<Self>;

    /// Adds to a tool's listing what is only known at run time.
    fn describe(&self, _tool: &mut Tool) {}

    /// May block.
    fn resources(&self) -> anyhow::Result<Vec<Resource>> {
        Ok(Vec::new())
    }

    /// `None` for a URI that is not this server's. May block.
    fn read_resource(&self, _uri: &str) -> Option<anyhow::Result<ResourceContents>> {
        None
    }
}

pub type ToolResult = Result<String, ToolError>;

/// A failure that the model reads as the call's result.
#[derive(Debug)]
pub struct ToolError(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoContents for ToolError {
    fn into_contents(self) -> Vec<ContentBlock> {
        vec![ContentBlock::text(format!("{:#}", self.0))]
    }
}

pub struct Server<B> {
    builtin: Arc<B>,
    router: ToolRouter<B>,
}

impl<B: Builtin> Server<B> {
    pub fn new(builtin: B) -> Self {
        Self { builtin: Arc::new(builtin), router: B::tools() }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&B) -> T + Send + 'static,
    ) -> Result<T, ErrorData> {
        let builtin = Arc::clone(&self.builtin);
        let done = tokio::task::spawn_blocking(move || work(&builtin)).await;
        done.map_err(|panic| ErrorData::internal_error(panic.to_string(), None))
    }
}

impl<B: Builtin> ServerHandler for Server<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new(B::NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools: Vec<_> = self.router.list_all().into_iter().map(without_noise).collect();
        tools.iter_mut().for_each(|tool| self.builtin.describe(tool));
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn list_resources(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let listed = self.blocking(B::resources).await?;
        listed
            .map(ListResourcesResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(format!("{error:#}"), None))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        match self.blocking(move |builtin| builtin.read_resource(&request.uri)).await? {
            Some(Ok(contents)) => Ok(ReadResourceResult::new(vec![contents]).into()),
            Some(Err(error)) => Err(ErrorData::invalid_params(format!("{error:#}"), None)),
            None => Err(ErrorData::resource_not_found("there is no such resource", None)),
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request.name.clone();
        let call = self.router.call(ToolCallContext::new(&*self.builtin, request, context));
        // rmcp sends no reply for a handler that panics.
        AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| {
            let text = format!("{name} crashed, which is a bug in Stratum. Try another way.");
            Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into())
        })
    }
}

/// For an argument that is offered only where it can be used.
pub fn add_argument(tool: &mut Tool, name: &str, kind: &str, description: &str) {
    if let Some(properties) = Arc::make_mut(&mut tool.input_schema).get_mut("properties") {
        properties[name] = serde_json::json!({ "type": kind, "description": description });
    }
}

/// Drops what schemars writes and a model does not need: every request pays for each byte.
fn without_noise(mut tool: Tool) -> Tool {
    let schema = Arc::make_mut(&mut tool.input_schema);
    schema.retain(|key, _| matches!(key.as_str(), "type" | "properties" | "required"));
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|all| all.values_mut()) {
        let Some(property) = property.as_object_mut() else { continue };
        property.retain(|key, _| !matches!(key.as_str(), "format" | "minimum" | "default"));
        if let Some(kind) = property.get_mut("type")
            && let Some(not_null) = kind.get(0)
        {
            *kind = not_null.clone();
        }
    }
    tool
}

#[cfg(test)]
mod tests {
    use rmcp::{ServiceExt, tool, tool_router};

    use super::*;

    struct Fragile;

    #[tool_router]
    impl Fragile {
        #[tool]
        async fn crash(&self) -> ToolResult {
            panic!("a bug")
        }

        #[tool]
        async fn work(&self) -> ToolResult {
            Ok("fine".into())
        }
    }

    impl Builtin for Fragile {
        const NAME: &'static str = "fragile";

        fn tools() -> ToolRouter<Self> {
            Self::tool_router()
        }
    }

    #[tokio::test]
    async fn a_panic_costs_one_call() {
        let (near, far) = tokio::io::duplex(4096);
        let (_server, client) = tokio::join!(Server::new(Fragile).serve(far), ().serve(near));
        let client = client.unwrap();
        for (name, failed) in [("crash", true), ("work", false)] {
            let result = client.call_tool(CallToolRequestParams::new(name)).await.unwrap();
            assert_eq!(result.is_error, Some(failed));
        }
    }
}
