//! A scripted model server. In every test it is as strict as the strictest provider, and checks
//! that each request extends the one before.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use super::http::Response as Reply;
use super::http::{self, Step};

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    requests: Vec<String>,
    authorization: Option<String>,
    pages: HashMap<String, Reply>,
    violations: Vec<String>,
    /// The requests that were not refused, by how their conversation starts.
    accepted: HashMap<String, Vec<Value>>,
    may_change_prefix: bool,
}

impl Model {
    pub fn with(answer: impl FnMut(&Value) -> Reply + Send + 'static) -> Self {
        let (state, answer) = (Arc::new(Mutex::new(State::default())), Mutex::new(answer));
        let shared = Arc::clone(&state);
        let origin = http::serve(move |request| {
            let mut state = shared.lock().unwrap();
            state.authorization = request.headers.get("authorization").cloned();
            if request.path != "/v1/chat/completions" {
                return state
                    .pages
                    .get(&request.path)
                    .cloned()
                    .unwrap_or(Reply::text(404, "404 page not found"));
            }
            let body: Value = serde_json::from_str(&request.body).unwrap();
            state
                .violations
                .extend(violation(&body).map(|why| format!("{why}: {:#}", body["messages"])));
            state.requests.push(request.body);
            let earlier = state.accepted.get(&opening(&body)).map_or(&[][..], Vec::as_slice);
            if !state.may_change_prefix && loses_prefix(&body, earlier) {
                let violation = format!(
                    "the tools or the messages do not extend those before: {:#}",
                    body["messages"]
                );
                state.violations.push(violation);
            }
            drop(state);
            let reply = answer.lock().unwrap()(&body);
            if reply.status == 200 {
                shared.lock().unwrap().accepted.entry(opening(&body)).or_default().push(body);
            }
            reply
        });
        Self { url: format!("{origin}/v1"), state }.listing(&["tiny"])
    }

    pub fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        Self::with(move |_| replies.next().unwrap_or(Reply::text(418, "the script has ended")))
    }

    /// Each agent follows the script of its own task, in whatever order they come.
    pub fn by_task<const N: usize>(scripts: [(&str, Vec<Reply>); N]) -> Self {
        let mut scripts = scripts.map(|(task, replies)| (task.to_owned(), replies.into_iter()));
        Self::with(move |request| {
            let said = requests(request);
            let script = scripts.iter_mut().find(|(task, _)| said.contains(task));
            script
                .and_then(|(_, replies)| replies.next())
                .unwrap_or(Reply::text(418, "the script has ended"))
        })
    }

    /// The latest request of the agent that has `task`.
    pub fn last_of(&self, task: &str) -> Value {
        let is_its = |request: &Value| requests(request).iter().any(|said| said == task);
        self.requests().into_iter().rfind(is_its).expect("no such request")
    }

    /// For a test in which the tools, the instructions or the tool mode change within a conversation.
    pub fn allowing_new_prefix(self) -> Self {
        self.state.lock().unwrap().may_change_prefix = true;
        self
    }

    pub fn listing(self, models: &[&str]) -> Self {
        let data: Vec<_> = models.iter().map(|id| json!({ "id": id })).collect();
        self.page("/v1/models", Reply::json(200, json!({ "data": data })))
    }

    pub fn page(self, path: &str, page: Reply) -> Self {
        self.state.lock().unwrap().pages.insert(path.into(), page);
        self
    }

    pub fn settings(&self) -> Value {
        json!({ "baseUrl": self.url, "model": "tiny" })
    }

    pub fn bodies(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.bodies().iter().map(|body| serde_json::from_str(body).unwrap()).collect()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    pub fn authorization(&self) -> Option<String> {
        self.state.lock().unwrap().authorization.clone()
    }

    pub fn last(&self) -> Value {
        serde_json::from_str(self.state.lock().unwrap().requests.last().expect("no request"))
            .unwrap()
    }

    /// What `role` said in the latest request.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        contents(&self.last(), role)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let violations = &self.state.lock().unwrap().violations;
            assert!(violations.is_empty(), "{}", violations[0]);
        }
    }
}

pub fn messages<'a>(request: &'a Value, role: &'a str) -> impl Iterator<Item = &'a Value> {
    request["messages"].as_array().unwrap().iter().filter(move |message| message["role"] == role)
}

pub fn contents(request: &Value, role: &str) -> Vec<String> {
    messages(request, role).map(|message| text(message).into()).collect()
}

/// A strict template refuses that.
pub fn has_user_after_result(request: &Value) -> bool {
    let all = request["messages"].as_array().unwrap();
    all.windows(2).any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user")
}

/// Without its images.
fn text(message: &Value) -> &str {
    message["content"].as_str().or(message["content"][0]["text"].as_str()).unwrap_or_default()
}

/// What the user asked, without the notes that came before it in the same message.
pub fn requests(request: &Value) -> Vec<String> {
    contents(request, "user")
        .iter()
        .map(|said| said.rsplit("\n\n").next().unwrap().into())
        .collect()
}

/// The model and the first thing that was said to it. A summary starts another conversation.
fn opening(request: &Value) -> String {
    let first = messages(request, "user").next().map(text);
    format!("{} {}", request["model"], first.unwrap_or_default())
}

/// Whether a local server would have to read the conversation again, though nothing was compacted.
fn loses_prefix(request: &Value, earlier: &[Value]) -> bool {
    let replies = |request| messages(request, "assistant").count();
    let is_compacted = || {
        ["[old output dropped", "[... cut to save room"]
            .iter()
            .any(|mark| request["messages"].to_string().contains(mark))
    };
    let mut parents =
        earlier.iter().rev().filter(|parent| replies(parent) + 1 == replies(request)).peekable();
    parents.peek().is_some() && !parents.any(|parent| extends(request, parent)) && !is_compacted()
}

fn extends(request: &Value, parent: &Value) -> bool {
    let [new, old] = [request, parent].map(|request| request["messages"].as_array().unwrap());
    let (last, rest) = old.split_last().unwrap();
    // What the user says after a request that got no reply joins that request's last message.
    request["tools"] == parent["tools"]
        && new.starts_with(rest)
        && new.get(rest.len()).is_some_and(|message| text(message).starts_with(text(last)))
}

fn violation(request: &Value) -> Option<&'static str> {
    let (mut open, mut ids, mut previous) = (Vec::new(), HashSet::new(), "");
    for message in request["messages"].as_array()? {
        let role = message["role"].as_str()?;
        let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        let is_blank = text(message).trim().is_empty();
        match (previous, role) {
            ("", "system" | "user") => {}
            ("", _) | (_, "system") => return Some("the system message is not first and alone"),
            ("user", "user") => return Some("the user speaks twice in a row"),
            (_, "tool") if message["content"].is_array() => return Some("a result has parts"),
            ("system", "assistant") => return Some("the user must speak first"),
            (_, "tool")
                if open.extract_if(.., |id| *id == &message["tool_call_id"]).count() != 1 =>
            {
                return Some("a result has no call");
            }
            (_, "user" | "assistant") if !open.is_empty() => return Some("a call has no result"),
            _ => {}
        }
        if message.get("content").is_none() || is_blank && calls.is_empty() {
            return Some("a message is empty");
        }
        for call in calls {
            let arguments = serde_json::from_str(call["function"]["arguments"].as_str()?);
            if !arguments.is_ok_and(|arguments: Value| arguments.is_object()) {
                return Some("arguments are not a JSON object");
            }
            if !ids.insert(call["id"].to_string()) {
                return Some("two calls share an id");
            }
            open.push(&call["id"]);
        }
        previous = role;
    }
    (!open.is_empty() || previous == "assistant").then_some("it is not the assistant's turn")
}

pub fn delta(delta: Value) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta }] }))
}

pub fn fragment(call: Value) -> String {
    delta(json!({ "tool_calls": [call] }))
}

pub fn finish(reason: &str) -> String {
    format!(
        "data: {}\n\n",
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
    )
}

pub fn usage(prompt: usize, completion: usize) -> String {
    let usage = json!({ "prompt_tokens": prompt, "completion_tokens": completion });
    format!("data: {}\n\n", json!({ "choices": [], "usage": usage }))
}

/// Just these frames, with no end added.
pub fn stream(frames: impl IntoIterator<Item = String>) -> Reply {
    let body = frames.into_iter().map(Step::Send).collect();
    Reply { status: 200, body, ..Reply::default() }.header("content-type", "text/event-stream")
}

pub fn say(text: &str) -> Reply {
    stream([delta(json!({ "content": text })), finish("stop"), "data: [DONE]\n\n".into()])
}

pub fn call(name: &str, arguments: Value) -> Reply {
    calls(&[(name, arguments)])
}

pub fn calls(calls: &[(&str, Value)]) -> Reply {
    let fragments = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        fragment(json!({ "index": index, "id": format!("call_{index}"), "function": function }))
    });
    stream(fragments.chain([finish("tool_calls"), "data: [DONE]\n\n".into()]))
}

pub fn exec(command: &str) -> Reply {
    call("exec", json!({ "command": command }))
}

pub fn refuse(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({ "error": { "message": message } }))
}

/// A recorded reply from `tests/data/captures`, named `<case>.<status>.<format>`.
pub fn recorded(name: &str) -> Reply {
    Reply::text(
        name.split('.').nth(1).unwrap().parse().unwrap(),
        super::data(&format!("captures/{name}")),
    )
}

pub fn tool_names(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

/// A call for each task, with its profile.
pub fn delegate(tasks: &[(&str, &str)]) -> Reply {
    let call = |(profile, task): &(&str, &str)| {
        ("delegate_task", json!({ "profile": profile, "task": task }))
    };
    calls(&tasks.iter().map(call).collect::<Vec<_>>())
}

/// A step named `three` has no detail.
pub fn present(titles: &[&str]) -> Reply {
    let steps = titles.iter().map(|title| match *title {
        "three" => json!({ "title": title }),
        _ => json!({ "title": title, "detail": format!("How to {title}") }),
    });
    call("present_plan", json!({ "summary": "Tidy up", "steps": steps.collect::<Vec<_>>() }))
}

pub fn mark(step: usize, status: &str) -> Reply {
    call("update_plan", json!({ "stepId": format!("step-{step}"), "status": status }))
}
