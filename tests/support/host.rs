//! An MCP host on the stdio of `stratum mcp serve`. Any line that is not JSON fails the test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::{Value, json};

use super::{PATIENCE, World};

pub struct Host {
    pub child: Child,
    /// All that came while a reply was awaited.
    pub notifications: Vec<Value>,
    lines: mpsc::Receiver<String>,
    requests: u64,
}

impl Host {
    /// Before the handshake.
    pub fn spawn(world: &World, flags: &[&str]) -> Self {
        Self::of(world.command(&["mcp", "serve"]).args(flags))
    }

    /// Any command that speaks JSON-RPC in lines.
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, lines)) =
            (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, notifications: Vec::new(), lines, requests: 0 }
    }

    pub fn start(world: &World, flags: &[&str]) -> Self {
        Self::spawn(world, flags).initialize(json!({}))
    }

    pub fn initialize(mut self, capabilities: Value) -> Self {
        let client = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client });
        assert_eq!(self.request("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
        self.send(json!({ "method": "notifications/initialized" }));
        self
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    /// Returns the request's id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    pub fn reply_to(&mut self, id: u64) -> Value {
        loop {
            match self.receive() {
                reply if reply["id"] == id && reply["method"].is_null() => return reply,
                other => self.notifications.push(other),
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply_to(id)
    }

    /// As a host of the new era, which has no handshake.
    pub fn request_anew(&mut self, method: &str, mut params: Value) -> Value {
        params["_meta"] = new_meta();
        self.request(method, params)
    }

    /// Waits for a request or a notification.
    pub fn next(&mut self, method: &str) -> Value {
        let earlier =
            self.notifications.extract_if(.., |message| message["method"] == method).next();
        earlier.unwrap_or_else(|| {
            std::iter::repeat_with(|| self.receive())
                .find(|message| message["method"] == method)
                .unwrap()
        })
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let reply = self.request("tools/list", json!({}));
        let tools = reply["result"]["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let reply = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let text =
            reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        if reply["result"]["isError"] == true { Err(text.into()) } else { Ok(text.into()) }
    }

    /// The names that `search_tools` gives.
    pub fn search_tools(&mut self, query: &str, limit: usize) -> Vec<String> {
        let reply = self.request(
            "tools/call",
            json!({ "name": "search_tools", "arguments": { "query": query, "limit": limit } }),
        );
        let tools = reply["result"]["structuredContent"]["tools"]
            .as_array()
            .unwrap_or_else(|| panic!("{reply}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    pub fn exec(&mut self, command: &str) -> Result<String, String> {
        self.call("exec", json!({ "command": command }))
    }
}

pub fn new_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    })
}

impl Drop for Host {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}
