//! What one caller may do, and who answers for it. A subagent's can only be narrower.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use globset::GlobSet;
use stratum_kit::host::{self, Host};
use stratum_kit::{Redactor, Role, lock};
use stratum_protocol::plan::Stage;
use stratum_protocol::{Answer, Confirmation, Mode, Reach};

use super::{Entry, Grant};
use crate::config::Consent;
use crate::config::limits::ToolSet;
use crate::config::profile::{Profile, Tools};
use crate::policy::{Demand, Verdict};

#[derive(Clone, Default)]
pub struct Authority {
    /// Its subagents share it, so a switch holds for them at once.
    stance: Arc<Mutex<Stance>>,
    pub(super) grant: Arc<Grant>,
    /// A profile's, which no switch loosens.
    least_consent: Option<Consent>,
    /// A profile wants consent, whatever the config says.
    pub(super) insists: bool,
    /// A hook wants consent for this one call.
    pub(super) reason_to_ask: Option<String>,
    pub approver: Approver,
    /// For good, so that the tools which change things are not even offered.
    read_only: bool,
    /// A tool's name must match every one.
    tools: Vec<GlobSet>,
    /// And none of these.
    forbidden_tools: Vec<GlobSet>,
    stage: Stage,
    /// A subagent's parent is carrying out a plan.
    is_under_plan: bool,
    /// The user has typed this very call.
    pub(super) is_users: bool,
    is_subagent: bool,
    /// It is a session's, which can make a plan at any time.
    may_plan: bool,
}

/// What the user has chosen, and can switch.
#[derive(Clone, Copy, Default)]
struct Stance {
    consent: Consent,
    is_read_only: bool,
    asks_before_edits: bool,
}

#[derive(Clone)]
pub enum Approver {
    /// `why` tells the model why nobody was asked, and what would change that.
    Nobody {
        why: &'static str,
    },
    Person(Arc<Person>),
}

type AskPassword = Box<dyn Fn(String) -> BoxFuture<'static, Option<String>> + Send + Sync>;

pub struct Person {
    ask: Box<dyn Fn(Confirmation) -> BoxFuture<'static, Answer> + Send + Sync>,
    /// Only where the answer can be typed unseen, and passes through no other program.
    ask_password: Option<AskPassword>,
    /// Locked while a question is open, so that there is one at a time.
    pub(super) turn: tokio::sync::Mutex<()>,
    allows_all: AtomicBool,
}

impl Default for Approver {
    fn default() -> Self {
        Self::Nobody { why: "There is nobody to ask." }
    }
}

impl Approver {
    pub fn person(
        ask: impl Fn(Confirmation) -> BoxFuture<'static, Answer> + Send + Sync + 'static,
    ) -> Self {
        Self::Person(Arc::new(Person::new(ask)))
    }

    pub fn person_with_passwords(
        ask: impl Fn(Confirmation) -> BoxFuture<'static, Answer> + Send + Sync + 'static,
        ask_password: impl Fn(String) -> BoxFuture<'static, Option<String>> + Send + Sync + 'static,
    ) -> Self {
        Self::Person(Arc::new(Person {
            ask_password: Some(Box::new(ask_password)),
            ..Person::new(ask)
        }))
    }
}

impl Person {
    fn new(
        ask: impl Fn(Confirmation) -> BoxFuture<'static, Answer> + Send + Sync + 'static,
    ) -> Self {
        Self {
            ask: Box::new(ask),
            ask_password: None,
            turn: Default::default(),
            allows_all: false.into(),
        }
    }

    pub(super) fn allows_all(&self) -> bool {
        self.allows_all.load(Ordering::Relaxed)
    }

    /// The caller holds `turn`.
    pub(super) async fn confirm(&self, confirmation: Confirmation) -> Answer {
        let reach = confirmation.reach;
        let answer = (self.ask)(confirmation).await;
        self.allows_all
            .fetch_or(answer == Answer::YesToAll && reach != Reach::Once, Ordering::Relaxed);
        answer
    }
}

impl Authority {
    pub fn new(consent: Consent, read_only: bool) -> Self {
        let stance = Stance { consent, ..Stance::default() };
        Self { stance: Arc::new(stance.into()), read_only, ..Self::default() }
    }

    pub fn within(self, grant: Arc<Grant>) -> Self {
        Self { read_only: self.read_only || grant.read_only, grant, ..self }
    }

    /// The name of the caller's token, on a hub.
    pub fn token(&self) -> Option<&str> {
        self.grant.token.as_deref()
    }

    pub fn asking(self, approver: Approver) -> Self {
        Self { approver, ..self }
    }

    pub fn asking_because(self, reason_to_ask: Option<String>) -> Self {
        Self { reason_to_ask, ..self }
    }

    pub fn consent(&self) -> Consent {
        lock(&self.stance).consent.max(self.least_consent.unwrap_or(Consent::Allow))
    }

    pub fn mode(&self) -> Mode {
        match self.consent() {
            _ if self.is_read_only() => Mode::ReadOnly,
            Consent::Allow => Mode::Allow,
            Consent::Deny => Mode::Deny,
            Consent::Ask if self.person().is_some_and(Person::allows_all) => Mode::Allow,
            Consent::Ask if self.asks_before_edits() => Mode::AskBeforeEdits,
            Consent::Ask => Mode::Ask,
        }
    }

    /// `Allow` is a yes for the session, so what must ask each time still does.
    pub fn switch_to(&self, mode: Mode) {
        *lock(&self.stance) = Stance {
            consent: if mode == Mode::Deny { Consent::Deny } else { Consent::Ask },
            is_read_only: mode == Mode::ReadOnly,
            asks_before_edits: mode == Mode::AskBeforeEdits,
        };
        if let Some(person) = self.person() {
            person.allows_all.store(mode == Mode::Allow, Ordering::Relaxed);
        }
    }

    pub(super) fn asks_before_edits(&self) -> bool {
        lock(&self.stance).asks_before_edits
    }

    pub fn is_switched_to_read_only(&self) -> bool {
        lock(&self.stance).is_read_only
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only || self.is_switched_to_read_only() || self.stage.is_planning()
    }

    /// For something that is no call, and so does not pass the gate.
    pub async fn confirm(&self, confirmation: Confirmation) -> Answer {
        match (self.consent(), self.person()) {
            (Consent::Allow, _) => Answer::Yes,
            (Consent::Ask, Some(person)) if person.allows_all() => Answer::Yes,
            (Consent::Ask, Some(person)) => {
                let _turn = person.turn.lock().await;
                person.confirm(confirmation).await
            }
            _ => Answer::No { comment: None },
        }
    }

    /// Whether the call may yet be made.
    pub(super) fn could_approve(&self, verdict: &Verdict) -> bool {
        match (verdict, self.consent()) {
            (Verdict::Allow(_), _) => true,
            (Verdict::Deny(_), _) | (_, Consent::Deny) => false,
            (Verdict::Demand(Demand { is_firm: true, .. }), _) | (_, Consent::Ask) => {
                self.has_person() || self.is_users
            }
            (_, Consent::Allow) => true,
        }
    }

    /// Asks for a password if one of the hosts is used as root, and needs one.
    pub async fn unlock_sudo(&self, hosts: &[Arc<dyn Host>], redactor: &Redactor) {
        let ask = async |question| {
            let person = self.person()?;
            let _turn = person.turn.lock().await;
            let password = person.ask_password.as_ref()?(question).await?;
            redactor.learn(&Redactor::new([password.clone()]));
            Some(password)
        };
        host::unlock(hosts, ask).await;
    }

    pub(super) fn has_approved_plan(&self) -> bool {
        self.is_under_plan || self.stage == Stage::Executing
    }

    /// For a session's profile.
    pub fn limit_tools(&mut self, tools: &ToolSet) -> Result<(), globset::Error> {
        let (allowed, hidden) = tools.globs()?;
        self.tools.extend(allowed);
        self.forbidden_tools.push(hidden);
        Ok(())
    }

    pub fn has_person(&self) -> bool {
        self.person().is_some()
    }

    pub(super) fn person(&self) -> Option<&Person> {
        match &self.approver {
            Approver::Person(person) => Some(person),
            Approver::Nobody { .. } => None,
        }
    }

    pub fn narrow(&mut self, profile: &Profile) -> Result<(), globset::Error> {
        let consent = profile.destructive_policy;
        self.tools.extend(profile.allowed_tools.as_ref().map(Tools::globs).transpose()?);
        self.forbidden_tools
            .extend(profile.disallowed_tools.as_ref().map(Tools::forbidding_globs).transpose()?);
        self.read_only |= profile.is_read_only();
        self.least_consent = self.least_consent.max(consent);
        self.insists |= consent > Some(Consent::Allow);
        Ok(())
    }

    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// With a mode of its own. Where `can_switch`, even read-only is only a mode.
    pub fn of_session(self, can_switch: bool) -> Self {
        let stance = Stance { is_read_only: self.read_only && can_switch, ..*lock(&self.stance) };
        Self {
            stance: Arc::new(stance.into()),
            read_only: self.read_only && !can_switch,
            may_plan: true,
            ..self
        }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn at(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }

    pub fn of_subagent(&self) -> Self {
        Self {
            read_only: self.is_read_only(),
            is_subagent: true,
            is_under_plan: self.has_approved_plan(),
            may_plan: false,
            ..self.at(Stage::None)
        }
    }

    /// For a call that comes with a request. A user's needs no consent, but a subagent's user is a model.
    pub fn of_user(&self) -> Self {
        if self.is_subagent {
            self.clone()
        } else {
            Self {
                is_users: true,
                ..Self::new(Consent::Allow, self.read_only || self.is_switched_to_read_only())
            }
        }
    }

    /// Whether the tool is in the caller's list. A plan and a switch of mode play no part, since another
    /// list would change the start of the request, and a local server would read all of it again.
    pub fn offers(&self, entry: &Entry) -> bool {
        match entry.role() {
            Some(Role::ProposesPlan | Role::TracksPlan) => self.may_plan,
            _ => self.objection_at(Stage::None, self.read_only, entry).is_none(),
        }
    }

    /// Whether the caller may use the tool now.
    pub fn allows(&self, entry: &Entry) -> bool {
        self.objection(entry).is_none()
    }

    /// Why this caller may not use the tool, whatever the arguments.
    pub(super) fn objection(&self, entry: &Entry) -> Option<&'static str> {
        self.objection_at(self.stage, self.is_read_only(), entry)
    }

    fn objection_at(
        &self,
        stage: Stage,
        is_read_only: bool,
        entry: &Entry,
    ) -> Option<&'static str> {
        let role = entry.declaration.role;
        // The gate looks at each command, and a subagent inherits the limit.
        let may_only_read = entry.read_only
            || entry.declaration.command.is_some()
            || role.is_some_and(|role| role != Role::Remembers);
        match role {
            _ if !self.grant.covers(entry) => Some("your token does not allow this tool"),
            Some(Role::ProposesPlan) => (!stage.is_planning()).then_some("no plan is being made"),
            Some(Role::TracksPlan) => (!matches!(stage, Stage::Executing | Stage::Done))
                .then_some("no plan is being carried out"),
            // What they find or call is judged by itself.
            Some(Role::FindsTools | Role::Forwards) => None,
            Some(Role::KeepsTodos) if !self.may_plan => Some("only the main agent keeps a list"),
            Some(Role::AsksUser) if !self.may_plan || !self.has_person() => {
                Some("nobody is there to answer; make an assumption, and say which")
            }
            Some(Role::Delegates) if self.is_subagent => {
                Some("a subagent cannot delegate; do the task yourself")
            }
            _ if !self.tools.iter().all(|allowed| allowed.is_match(&entry.name))
                || self.forbidden_tools.iter().any(|forbidden| forbidden.is_match(&entry.name)) =>
            {
                Some("your profile does not allow this tool")
            }
            _ => (is_read_only && !may_only_read).then(|| self.why_read_only()),
        }
    }

    pub(super) fn why_read_only(&self) -> &'static str {
        match self.read_only || self.is_switched_to_read_only() {
            true => "this session is read-only",
            false => "nothing may be changed until a plan is approved",
        }
    }
}
