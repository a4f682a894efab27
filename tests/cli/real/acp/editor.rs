//! An editor on the stdio of `stratum acp`. Each message that it gets must fit the protocol's schema.

use std::collections::HashMap;

use crate::support::*;

pub struct Editor {
    pub wire: Host,
    /// That of the latest session which it opened.
    pub session: Value,
    updates: Vec<Value>,
    schema: Value,
    validators: HashMap<String, jsonschema::Validator>,
    /// Of its requests, by id.
    methods: HashMap<u64, String>,
}

impl Editor {
    pub fn start(world: &World, capabilities: Value) -> Self {
        let file =
            format!("{}/node_modules/@agentclientprotocol/sdk/schema/v1/schema.json", part("ACP"));
        let mut editor = Self {
            wire: Host::of(world.command(&["acp"]).current_dir(world.path("../elsewhere"))),
            schema: serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap(),
            session: Value::Null,
            updates: Vec::new(),
            validators: HashMap::new(),
            methods: HashMap::new(),
        };
        let hello = editor.request(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities }),
        );
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    pub fn in_session(world: &World) -> Self {
        let mut editor = Self::start(world, json!({}));
        editor.open(world, "session/new", json!([]));
        editor
    }

    pub fn open(&mut self, world: &World, method: &str, servers: Value) -> Value {
        let reply = self.request(method, json!({ "cwd": world.path("."), "mcpServers": servers }));
        self.session = reply["result"]["sessionId"].clone();
        assert!(self.session.is_string(), "{reply}");
        reply["result"].clone()
    }

    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        if params["sessionId"].is_null() && self.session.is_string() {
            params["sessionId"] = self.session.clone();
        }
        let id = self.wire.begin(method, params);
        self.methods.insert(id, method.into());
        id
    }

    pub fn begin_prompt(&mut self, text: &str) -> u64 {
        self.begin("session/prompt", json!({ "prompt": [{ "type": "text", "text": text }] }))
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply_to(id)
    }

    /// The reason that it stopped for, or else its error.
    pub fn prompt(&mut self, text: &str) -> String {
        let id = self.begin_prompt(text);
        self.ending(id)
    }

    pub fn ending(&mut self, id: u64) -> String {
        let reply = self.reply_to(id);
        reply["result"]["stopReason"]
            .as_str()
            .or(reply["error"]["message"].as_str())
            .unwrap()
            .into()
    }

    pub fn reply_to(&mut self, id: u64) -> Value {
        self.until(|message| {
            assert!(
                message["method"].is_null() || message["id"].is_null(),
                "unexpected: {message}"
            );
            message["id"] == id
        })
    }

    pub fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.receive()).find(is_wanted).unwrap()
    }

    pub fn await_request(&mut self, method: &str) -> Value {
        self.until(|message| message["method"] == method)
    }

    /// Answers the next permission request with the option whose name starts so, and returns its card.
    pub fn choose(&mut self, name: &str) -> Value {
        let request = self.await_request("session/request_permission");
        let mut options = request["params"]["options"].as_array().unwrap().iter();
        let option = options.find(|option| option["name"].as_str().unwrap().starts_with(name));
        let outcome = json!({ "outcome": "selected", "optionId": option.unwrap_or_else(|| panic!("{request}"))["optionId"] });
        self.wire.send(json!({ "id": request["id"], "result": { "outcome": outcome } }));
        request["params"]["toolCall"].clone()
    }

    pub fn cancel(&mut self) {
        self.wire
            .send(json!({ "method": "session/cancel", "params": { "sessionId": self.session } }));
    }

    /// Takes those of that kind which have come so far.
    pub fn updates(&mut self, kind: &str) -> Vec<Value> {
        self.updates.extract_if(.., |update| update["sessionUpdate"] == kind).collect()
    }

    pub fn text(&mut self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    fn receive(&mut self) -> Value {
        let message = self.wire.receive();
        match message["method"].as_str() {
            Some(method) => self.check(method, false, &message["params"]),
            None if message["error"].is_object() => {}
            None => self.check(
                &self.methods[&message["id"].as_u64().unwrap()].clone(),
                true,
                &message["result"],
            ),
        }
        if message["method"] == "session/update" {
            self.updates.push(message["params"]["update"].clone());
        }
        message
    }

    fn check(&mut self, method: &str, is_response: bool, body: &Value) {
        let all = &self.schema["$defs"];
        let mut definitions = all.as_object().unwrap().iter();
        let (name, _) = definitions
            .find(|(name, definition)| {
                definition["x-method"] == method && name.ends_with("Response") == is_response
            })
            .unwrap_or_else(|| panic!("the schema has no {method}"));
        let validator = self.validators.entry(name.clone()).or_insert_with(|| {
            jsonschema::validator_for(&json!({ "$ref": format!("#/$defs/{name}"), "$defs": all }))
                .unwrap()
        });
        assert!(validator.is_valid(body), "no {name}: {body}");
    }
}
