//! `stratum mcp serve --http`, and hosts of it.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{PATIENCE, World};

pub struct Served {
    pub child: Child,
    pub url: String,
    said: Arc<Mutex<String>>,
}

pub struct HttpHost {
    runtime: tokio::runtime::Runtime,
    client: reqwest::Client,
    url: String,
    pub headers: Vec<(&'static str, String)>,
    is_new: bool,
    requests: u64,
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

impl Served {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        Self::at(world, 0, flags)
    }

    pub fn at(world: &World, port: u16, flags: &[&str]) -> Self {
        let mut child = world
            .spawn(&[&["mcp", "serve", "--http", &format!("127.0.0.1:{port}")], flags].concat());
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = lines
            .find_map(|line| Some(line.split_once("Serving at ")?.1.split(' ').next()?.into()))
            .unwrap();
        let said = Arc::new(Mutex::new(String::new()));
        let heard = Arc::clone(&said);
        std::thread::spawn(move || lines.for_each(|line| *heard.lock().unwrap() += &line));
        Self { child, url, said }
    }

    /// Waits for these words on stderr, and forgets all up to them.
    pub fn says(&self, words: &str) {
        super::eventually(words, || {
            let mut said = self.said.lock().unwrap();
            said.find(words).map(|at| said.drain(..at + words.len()).count()).is_some()
        });
    }

    pub fn get(&self, path: &str, token: &str) -> (u16, String) {
        let HttpHost { runtime, client, .. } = self.new_host();
        runtime.block_on(async {
            let response =
                client.get(self.url.replace("/mcp", path)).bearer_auth(token).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    pub fn new_host(&self) -> HttpHost {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = client();
        HttpHost {
            runtime,
            client,
            url: self.url.clone(),
            headers: Vec::new(),
            is_new: true,
            requests: 0,
        }
    }

    pub fn old_host(&self) -> HttpHost {
        self.new_host().with_session()
    }

    pub fn host_of(&self, token: &str) -> HttpHost {
        HttpHost { headers: vec![("authorization", format!("Bearer {token}"))], ..self.new_host() }
    }
}

impl HttpHost {
    pub fn with_session(self) -> Self {
        let mut host = Self { is_new: false, ..self };
        let identity = json!({ "name": "test", "version": "1" });
        host.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": { "elicitation": {} }, "clientInfo": identity }));
        host.post(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        host
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            super::signal(self.child.id(), rustix::process::Signal::INT);
        }
        self.child.wait().unwrap();
    }
}

impl HttpHost {
    /// The status, and every message of the reply.
    pub fn post(&mut self, message: &Value) -> (u16, Vec<Value>) {
        let mut request = self
            .client
            .post(&self.url)
            .json(message)
            .header("accept", "application/json, text/event-stream");
        let named = [
            ("mcp-method", &message["method"]),
            ("mcp-name", &message["params"]["name"]),
            ("mcp-protocol-version", &json!("2026-07-28")),
        ];
        let named = named
            .into_iter()
            .filter(|_| self.is_new)
            .filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())));
        for (name, value) in named.chain(self.headers.clone()) {
            request = request.header(name, value);
        }
        let response = self.runtime.block_on(async { request.send().await }).unwrap();
        if message["method"] == "initialize" {
            self.headers.push((
                "mcp-session-id",
                response.headers()["mcp-session-id"].to_str().unwrap().into(),
            ));
        }
        let (status, body) =
            (response.status().as_u16(), self.runtime.block_on(response.text()).unwrap());
        (
            status,
            body.lines()
                .flat_map(|line| serde_json::from_str(line.trim_start_matches("data:")))
                .collect(),
        )
    }

    pub fn request(&mut self, method: &str, mut params: Value) -> (u16, Vec<Value>) {
        self.requests += 1;
        if self.is_new {
            params["_meta"] = super::host::new_meta();
        }
        params["_meta"]["progressToken"] = "mine".into();
        self.post(
            &json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }),
        )
    }

    /// A request with no body. Returns its status, and what waits for the end of its stream.
    pub fn open(self, method: reqwest::Method) -> (u16, impl FnOnce() -> String) {
        let request = self.client.request(method, &self.url).header("accept", "text/event-stream");
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let response = self.runtime.block_on(async { request.send().await }).unwrap();
        (response.status().as_u16(), move || self.runtime.block_on(response.text()).unwrap())
    }

    /// The last message of the reply.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params).1.pop().unwrap()
    }

    /// The text of the result, or of the error.
    pub fn text_of(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments).1;
        reply["result"]["content"][0]["text"]
            .as_str()
            .or(reply["error"]["message"].as_str())
            .unwrap()
            .into()
    }

    pub fn tool_names(&mut self) -> String {
        let tools = self.ask("tools/list", json!({}))["result"]["tools"].take();
        Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()))
            .join(" ")
    }

    /// The progress and the one reply.
    pub fn call(&mut self, tool: &str, arguments: Value) -> (Vec<Value>, Value) {
        let (_, mut messages) =
            self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let reply = messages.pop().unwrap();
        assert!(
            reply["id"] == self.requests
                && messages.iter().all(|message| message["method"] == "notifications/progress"),
            "{messages:?}"
        );
        (messages, reply)
    }
}
