//! Runs the user's hooks at the points of a turn.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use stratum_agent::{Agent, Finished, Halt, Hook, Phase, Review};
use stratum_hub::bus::DENIED;
use stratum_hub::config::hooks::HookEvent;
use stratum_hub::policy;
use stratum_kit::lock;
use stratum_protocol::{Outcome, Stop};
use tokio_util::sync::CancellationToken;

use crate::scripts::{self, Occasion, Scripts, ToolUse, Verdict};

/// In one turn. A hook that is never content would keep the agent going for ever.
const MAX_OBJECTIONS: usize = 5;

pub struct RunScripts {
    scripts: Arc<Scripts>,
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    /// Why a hook wants it to end.
    halt: Option<String>,
    objections: usize,
}

impl RunScripts {
    pub fn new(scripts: &Arc<Scripts>) -> Self {
        Self { scripts: Arc::clone(scripts), turn: Mutex::default() }
    }

    async fn run(&self, agent: &Agent, event: HookEvent, names: &[&str], input: Value) -> Verdict {
        let setup = agent.setup();
        let verdict =
            self.scripts.run(Occasion { event, names, input }, &setup.caller, &setup.output).await;
        if verdict.halt.is_some() {
            lock(&self.turn).halt.clone_from(&verdict.halt);
        }
        verdict
    }

    fn check_halt(&self) -> Result<(), Halt> {
        let why = lock(&self.turn).halt.take();
        why.map_or(Ok(()), |why| {
            Err(Halt(Stop::Hook, format!("a hook ended the turn: {}", why.trim_end_matches('.'))))
        })
    }

    /// Hooks see the call as the gate will, so no other spelling of it gets past them.
    async fn run_before(
        &self,
        agent: &Agent,
        event: HookEvent,
        call: &mut Review,
    ) -> Result<(), String> {
        let (setup, authority) = (agent.setup(), agent.authority());
        let normal = setup.bus.normalise(
            &call.name,
            call.arguments.clone(),
            setup.caller.clone(),
            &authority,
        );
        let (entry, arguments) = normal.await.map_err(|refusal| refusal.to_string())?;
        let used =
            ToolUse { id: &call.id, entry: &entry, arguments: &arguments, caller: &setup.caller };
        let verdict = self.run(agent, event, &used.names(), used.input()).await;
        if let Some(why) = verdict.block.or(verdict.halt) {
            return Err(format!("{DENIED} by a hook, and not run: {why}"));
        }
        let changed = used.changed_by(verdict.input);
        if changed != arguments {
            let shown = stratum_kit::text::ellipsis(&changed.to_string(), 500).into_owned();
            call.notes.push(format!("A hook changed the arguments to {shown}"));
            call.name.clone_from(&entry.name);
            call.arguments = changed;
        }
        if let Some(why) = verdict.ask {
            call.reason_to_ask = Some(format!("a hook says: {why}"));
        }
        call.notes.extend(verdict.for_model.iter().map(|text| from_hook(text)));
        Ok(())
    }
}

#[async_trait]
impl Hook for RunScripts {
    async fn allows_compaction(&self, agent: &Agent, focus: Option<&str>) -> bool {
        let trigger = if focus.is_some() { "manual" } else { "auto" };
        let input = json!({ "trigger": trigger, "custom_instructions": focus.unwrap_or_default() });
        let Some(why) = self.run(agent, HookEvent::PreCompact, &[trigger], input).await.block
        else {
            return true;
        };
        agent.setup().output.notice(format!("a hook blocked the compaction: {why}"));
        false
    }

    async fn carry_over(&self, agent: &Agent) -> Vec<String> {
        if agent.is_subagent() {
            return Vec::new();
        }
        let verdict = self
            .run(agent, HookEvent::SessionStart, &["compact"], json!({ "source": "compact" }))
            .await;
        verdict.for_model.iter().map(|text| from_hook(text)).collect()
    }

    async fn review_call(&self, agent: &Agent, call: &mut Review) -> Result<(), String> {
        if lock(&self.turn).halt.is_some() {
            return Err(format!("{DENIED}, and not run: a hook has ended the turn."));
        }
        if self.scripts.has(HookEvent::PreToolUse) {
            self.run_before(agent, HookEvent::PreToolUse, call).await?;
        }
        if self.scripts.has(HookEvent::PermissionRequest) {
            let (setup, authority) =
                (agent.setup(), agent.authority().asking_because(call.reason_to_ask.clone()));
            let verdict = setup
                .bus
                .explain(&call.name, call.arguments.clone(), setup.caller.clone(), &authority)
                .await;
            if matches!(verdict, Ok(policy::Verdict::Ask(..))) {
                self.run_before(agent, HookEvent::PermissionRequest, call).await?;
            }
        }
        Ok(())
    }

    async fn amend_result(&self, agent: &Agent, call: &mut Finished) {
        let event =
            if call.failed { HookEvent::PostToolUseFailure } else { HookEvent::PostToolUse };
        if call.is_users || !self.scripts.has(event) {
            return;
        }
        let used = ToolUse {
            id: &call.id,
            entry: &call.entry,
            arguments: &call.arguments,
            caller: &agent.setup().caller,
        };
        let mut input = used.input();
        match call.failed {
            true => input["error"] = json!(call.output),
            false => input["tool_response"] = used.response(&call.output),
        }
        let verdict = self.run(agent, event, &used.names(), input).await;
        if let Some(output) = verdict.output {
            call.output = output;
        }
        call.notes
            .extend(verdict.block.iter().chain(&verdict.for_model).map(|text| from_hook(text)));
    }

    async fn before_step(
        &self,
        _: &mut Agent,
        _: &mut String,
        _: &CancellationToken,
    ) -> Result<Phase, Halt> {
        self.check_halt().map(|()| Phase::Same)
    }

    async fn object_to_answer(&self, agent: &Agent, answer: &str) -> Result<Option<String>, Halt> {
        let profile =
            Vec::from_iter(agent.setup().caller.subagent.as_deref().map(scripts::profile_of));
        let event = if agent.is_subagent() { HookEvent::SubagentStop } else { HookEvent::Stop };
        let objections = lock(&self.turn).objections;
        let input = json!({ "stop_hook_active": objections > 0, "last_assistant_message": answer });
        let verdict = self.run(agent, event, &profile, input).await;
        self.check_halt()?;
        let Some(why) = verdict.block else { return Ok(None) };
        if objections >= MAX_OBJECTIONS {
            return Err(Halt(
                Stop::Hook,
                format!("a hook still objects after {MAX_OBJECTIONS} tries: {why}"),
            ));
        }
        lock(&self.turn).objections += 1;
        agent.setup().output.notice(format!(
            "a hook sent the agent back to work: {}",
            stratum_kit::text::one_line(&why, 200)
        ));
        Ok(Some(from_hook(&[vec![why], verdict.for_model].concat().join("\n"))))
    }

    async fn end_turn(&self, _: &mut Agent, _: &mut Outcome, _: &CancellationToken) {
        *lock(&self.turn) = Turn::default();
    }
}

pub fn from_hook(text: &str) -> String {
    format!("A hook of the user's says: {text}")
}
