//! Every tool that the bus can reach, under one name each and in a fixed order.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use jsonschema::Validator;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use stratum_kit::{Caller, Declaration, Role, files, text};

use super::link::Link;
use super::prompts::PromptEntry;
use super::{Authority, Scope, naming};
use crate::{policy, schema};

/// Enough for a model to mend its call.
const SHOWN_VIOLATIONS: usize = 5;
/// The argument that tools list only when there are hosts, and that they explain themselves when there are none.
const TARGET: &str = "target";

#[derive(Default)]
pub struct Catalogue {
    entries: IndexMap<String, Arc<Entry>>,
    pub prompts: IndexMap<String, PromptEntry>,
}

pub struct Entry {
    /// What models and hosts call it. `tool.name` is what its server calls it.
    pub name: String,
    pub tool: Tool,
    pub link: Arc<Link>,
    pub read_only: bool,
    /// It differs from its pin, so what it says of itself is not believed.
    pub has_changed: bool,
    /// Not a tool of its server: it gives a model that server's resources.
    pub reads_resources: bool,
    pub declaration: Declaration,
    schema: Value,
    /// `None` for a schema too broken to compile. Its server still checks the call.
    validator: OnceLock<Option<Validator>>,
    is_always_cheap: OnceLock<bool>,
}

impl Catalogue {
    pub(super) fn new(links: &[Arc<Link>], scope: &Scope) -> Self {
        let mut catalogue = Self::default();
        for (link, offer) in links.iter().filter_map(|link| Some((link, link.offer()?))) {
            let mut names = HashSet::new();
            for tool in offer.tools.iter().filter(|tool| names.insert(&tool.name)) {
                catalogue.add(link, tool.clone(), false, scope);
            }
            let has_resources = !(offer.resources.is_empty() && offer.templates.is_empty());
            let reader = has_resources.then(resource_reader);
            if let Some(reader) = reader.filter(|reader| !names.contains(&reader.name)) {
                catalogue.add(link, reader, true, scope);
            }
            for prompt in offer.prompts.iter().cloned() {
                let name =
                    name(link, &prompt.name, scope, |name| catalogue.prompts.contains_key(name));
                catalogue
                    .prompts
                    .insert(name.clone(), PromptEntry { name, prompt, link: Arc::clone(link) });
            }
        }
        catalogue
    }

    fn add(&mut self, link: &Arc<Link>, tool: Tool, reads_resources: bool, scope: &Scope) {
        let hinted = tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
        let has_changed = link.offer().is_some_and(|offer| offer.changed.contains(&*tool.name));
        let (declaration, read_only) = match &link.external {
            None => (Declaration::of(&tool), hinted),
            Some(external) if !external.offers(&tool.name) => return,
            // Only our own servers are believed about their arguments.
            Some(external) => (
                Declaration::default(),
                !has_changed && (hinted || external.only_reads(&tool.name)),
            ),
        };
        if scope.read_only && !read_only && declaration.role != Some(Role::Forwards) {
            return;
        }
        let name = name(link, &tool.name, scope, |name| self.entries.contains_key(name));
        let schema = Value::Object((*tool.input_schema).clone());
        let (link, validator) = (Arc::clone(link), OnceLock::new());
        let entry = Entry {
            name: name.clone(),
            tool,
            link,
            read_only,
            has_changed,
            reads_resources,
            declaration,
            schema,
            validator,
            is_always_cheap: OnceLock::new(),
        };
        self.entries.entry(name).or_insert(Arc::new(entry));
    }

    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    pub fn offered<'a>(&'a self, authority: &'a Authority) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.entries().filter(|entry| authority.offers(entry) && !entry.serves_search())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.entries.get(name)
    }

    /// Tells the caller of a tool that does not exist which ones do.
    pub fn explain_missing(&self, name: &str, authority: &Authority) -> String {
        let name = text::ellipsis(name, 80);
        let mut names: Vec<&str> =
            self.offered(authority).map(|entry| entry.name.as_str()).collect();
        names.sort_by_cached_key(|known| {
            (!known.ends_with(&*name), strsim::levenshtein(known, &name))
        });
        names.truncate(10);
        if names.is_empty() {
            return format!("There is no tool {name}, and no other.");
        }
        format!("There is no tool {name}. The nearest names are: {}.", names.join(", "))
    }
}

fn name(link: &Link, own: &str, scope: &Scope, is_taken: impl Fn(&str) -> bool) -> String {
    if scope.no_prefix || link.external.is_none() {
        own.into()
    } else {
        naming::external(&link.name, own, is_taken)
    }
}

fn resource_reader() -> Tool {
    let schema = rmcp::model::object(
        json!({ "type": "object", "properties": { "uri": { "type": "string" } } }),
    );
    Tool::new("read_resource", "Read a resource of this server. With no uri, list them.", schema)
        .with_annotations(ToolAnnotations::new().read_only(true))
}

impl Entry {
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    pub fn role(&self) -> Option<Role> {
        self.declaration.role
    }

    pub fn delegates(&self) -> bool {
        self.declaration.role == Some(Role::Delegates)
    }

    /// Any task can be done without it.
    pub fn is_extra(&self) -> bool {
        matches!(self.role(), Some(Role::KeepsTodos | Role::AsksUser))
    }

    /// Whether calls to the two may run at the same time.
    pub fn runs_beside(&self, other: &Self) -> bool {
        self.read_only && other.read_only || self.delegates() && other.delegates()
    }

    /// Its progress is pieces of a command's output, and not a line at a time.
    pub fn streams(&self) -> bool {
        self.declaration.command.is_some()
    }

    /// The file that a call writes, where that is known.
    pub fn written(&self, arguments: &Value, caller: &Caller) -> Option<String> {
        let path = arguments.get(self.declaration.writes.as_ref()?)?.as_str()?;
        Some(match self.target(arguments) {
            Some(target) => format!("{target}:{path}"),
            None => files::with_slashes(caller.shorten(&caller.resolve(path))),
        })
    }

    /// The file or folder of this machine that a call works on.
    pub fn local_path(&self, arguments: &Value, caller: &Caller) -> Option<PathBuf> {
        let Declaration { writes, reads, cwd, .. } = &self.declaration;
        let name = writes.as_ref().or(reads.as_ref()).or(cwd.as_ref())?;
        let path = arguments.get(name)?.as_str()?;
        self.target(arguments).is_none().then(|| caller.resolve(path))
    }

    fn target<'a>(&self, arguments: &'a Value) -> Option<&'a str> {
        arguments
            .get(self.declaration.target.as_ref()?)?
            .as_str()
            .filter(|target| !matches!(*target, "" | "local"))
    }

    /// Whether the call waits on purpose, so that the same call again is no loop.
    pub fn waits(&self, arguments: &Value) -> bool {
        self.declaration.polls || self.command(arguments).is_some_and(policy::sleeps)
    }

    pub fn command<'a>(&self, arguments: &'a Value) -> Option<&'a str> {
        arguments.get(self.declaration.command.as_ref()?)?.as_str()
    }

    /// Gives arguments that have another agent's names our own.
    pub fn rename(&self, arguments: &mut Value) {
        if self.lists_all_arguments() {
            schema::rename(arguments, &self.schema);
        }
    }

    /// An external tool gets whatever it is given, and may take more than it lists.
    fn lists_all_arguments(&self) -> bool {
        self.link.external.is_none() && self.role() != Some(Role::Forwards)
    }

    /// The arguments that the call would run with, or what is wrong with them.
    pub(super) fn validate(&self, mut arguments: Value) -> Result<JsonObject, String> {
        self.rename(&mut arguments);
        schema::coerce(&mut arguments, &self.schema);
        let unknown = schema::unknown_name(&arguments, &self.schema, TARGET)
            .filter(|_| self.lists_all_arguments());
        // The server checks what would cost too much here.
        let is_cheap = self.link.external.is_none()
            || *self.is_always_cheap.get_or_init(|| schema::is_always_cheap(&self.schema))
            || schema::is_cheap_to_validate(&arguments, &self.schema);
        let validator = if is_cheap {
            self.validator.get_or_init(|| jsonschema::validator_for(&self.schema).ok())
        } else {
            &None
        };
        let violations: Vec<_> =
            (validator.iter().flat_map(|validator| validator.iter_errors(&arguments)))
                .take(SHOWN_VIOLATIONS)
                .map(|error| match error.instance_path().as_str().trim_start_matches('/') {
                    "" => error.masked().to_string(),
                    place => format!("{place}: {}", error.masked()),
                })
                .chain(unknown)
                .collect();
        match arguments {
            Value::Object(arguments) if violations.is_empty() => Ok(arguments),
            Value::Object(_) => {
                Err(format!("Invalid arguments for {}: {}.", self.name, violations.join("; ")))
            }
            _ => Err(format!("The arguments of {} must be a JSON object.", self.name)),
        }
    }

    /// The argument that tells a person what a call is about.
    pub fn subject(&self, arguments: &Value) -> Option<String> {
        let first = |list: &Value| match list {
            Value::Array(names) => arguments.get(names.first()?.as_str()?),
            Value::Object(names) => arguments.get(names.keys().next()?),
            _ => None,
        };
        let main = first(&self.schema["required"])
            .or_else(|| first(&self.schema["properties"]))
            .and_then(Value::as_str);
        match (
            self.target(arguments),
            self.declaration
                .writes
                .as_ref()
                .and_then(|name| arguments.get(name)?.as_str())
                .or(main),
        ) {
            (Some(target), main) => Some(format!("{target} {}", main.unwrap_or_default())),
            (None, main) => main.map(String::from),
        }
    }
}
