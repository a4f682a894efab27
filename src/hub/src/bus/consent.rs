//! The part of the gate that asks a person.

use futures::future::join_all;
use serde_json::Value;
use stratum_kit::host::Stranger;
use stratum_protocol::{Answer, Confirmation, Detail, Reach};
use tokio_util::sync::CancellationToken;

use super::{Approver, Authority, Bus, Consent, Nobody, Permit, Refusal, Requester, outcome};

use crate::policy::{Demand, Verdict};

/// How the result of every denied call starts.
pub const DENIED: &str = "Denied";
pub const GRANTED: &str = "an earlier \"always\"";
const MAX_GRANT_BYTES: usize = 2000;
const FORBIDDEN: &str = "The user has forbidden such calls, with --deny-destructive, /permissions or a profile. Do not work around it.";

const ONLY_A_PERSON: &str =
    "Only a person can confirm it, and nobody is there. No flag lifts this.";

fn refused(comment: Option<String>) -> String {
    let next = comment.map_or("Do not try another way to do the same.".into(), |words| {
        format!("They said: {words}")
    });
    format!("{DENIED} by the user, and not run. {next}")
}

fn confirmation(call: &Permit, reason: &str, detail: Detail, reach: Reach) -> Confirmation {
    Confirmation {
        tool: call.entry().name.clone(),
        reason: reason.into(),
        detail,
        subagent: call.caller().subagent.clone(),
        reach,
        word: None,
    }
}

impl Bus {
    /// Acts on the verdict, asking if need be, and audits all but a plain "allow".
    pub(super) async fn settle(
        &self,
        call: &Permit,
        verdict: Verdict,
        authority: &Authority,
    ) -> Result<(), Refusal> {
        let (reason, by, refusal) = match verdict {
            Verdict::Allow(None) => return Ok(()),
            Verdict::Allow(Some(rules)) => (rules, "rule", None),
            Verdict::Deny(reason) => {
                (reason.clone(), "policy", Some(format!("{DENIED}, and not run: {reason}.")))
            }
            Verdict::Ask(reason, reach) => {
                let (by, refusal) = self.seek_consent(call, &reason, reach, authority).await?;
                (reason, by, refusal)
            }
            Verdict::Demand(demand) => {
                let (by, refusal) = self.demand_consent(call, &demand, authority).await?;
                (demand.reason, by, refusal)
            }
        };
        tracing::info!(
            tool = call.entry().name,
            reason,
            by,
            approved = refusal.is_none(),
            "decision"
        );
        self.audit(call, &reason, by, refusal.is_none());
        refusal.map_or(Ok(()), |why| Err(Refusal::Denied(why)))
    }

    pub(super) fn is_granted(&self, call: &Permit) -> bool {
        self.ledger.allowed().is_ok_and(|allowed| allowed.contains(&call.identity()))
    }

    /// Returns who decided, and their refusal if it is one.
    async fn seek_consent(
        &self,
        call: &Permit,
        reason: &str,
        mut reach: Reach,
        authority: &Authority,
    ) -> Result<(&'static str, Option<String>), Refusal> {
        let denied = |by, why| Ok((by, Some(format!("{DENIED}, and not run: {reason}. {why}"))));
        let person = match (authority.consent(), &authority.approver) {
            (Consent::Allow, _) => return Ok(("flag", None)),
            (Consent::Deny, _) => return denied("flag", FORBIDDEN),
            _ if reach == Reach::Always && self.is_granted(call) => return Ok(("always", None)),
            (Consent::Ask, Approver::Nobody { why }) => return denied("nobody", why),
            (Consent::Ask, Approver::Person(person)) => person,
        };
        let _turn = person.turn.lock().await;
        if person.allows_all() && reach != Reach::Once {
            return Ok(("session", None));
        }
        let identity = call.identity();
        if reach == Reach::Always
            && (identity.len() > MAX_GRANT_BYTES || self.redactor.mask(&identity) != identity)
        {
            reach = Reach::Session;
        }
        let refusal = match person.confirm(self.question(call, reason, reach).await?).await {
            Answer::Always if reach == Reach::Always => {
                let saved = self.ledger.change_allowed(|allowed| allowed.push(identity));
                saved.map_err(|error| {
                    Refusal::Unavailable(format!(
                        "Not run, since the answer could not be saved: {error:#}"
                    ))
                })?;
                None
            }
            Answer::Yes | Answer::Always | Answer::YesToAll => None,
            Answer::Typed(_) => Some(refused(None)),
            Answer::No { comment } => Some(refused(comment)),
        };
        Ok(("user", refusal))
    }

    /// The same, for a question that no earlier answer settles.
    async fn demand_consent(
        &self,
        call: &Permit,
        Demand { reason, word, is_firm }: &Demand,
        authority: &Authority,
    ) -> Result<(&'static str, Option<String>), Refusal> {
        let denied = |by, why| Ok((by, Some(format!("{DENIED}, and not run: {reason}. {why}"))));
        let person = match (authority.consent(), authority.person()) {
            _ if authority.is_users => return Ok(("user", None)),
            (Consent::Deny, _) => return denied("flag", FORBIDDEN),
            (Consent::Allow, _) if !is_firm => return Ok(("flag", None)),
            (_, None) => {
                return denied(
                    "nobody",
                    if *is_firm { ONLY_A_PERSON } else { "There is nobody to ask." },
                );
            }
            (_, Some(person)) => person,
        };
        let _turn = person.turn.lock().await;
        if person.allows_all() && !is_firm {
            return Ok(("session", None));
        }
        let question =
            Confirmation { word: word.clone(), ..self.question(call, reason, Reach::Once).await? };
        let refusal = match (person.confirm(question).await, word) {
            (Answer::No { comment }, _) => Some(refused(comment)),
            (Answer::Typed(typed), Some(word)) if typed.trim() == word => None,
            (Answer::Typed(_), _) | (_, Some(_)) => Some(format!(
                "{DENIED}, and not run: the user did not type the word that confirms it. Ask them what they want."
            )),
            (_, None) => None,
        };
        Ok(("user", refusal))
    }

    async fn question(
        &self,
        call: &Permit,
        reason: &str,
        reach: Reach,
    ) -> Result<Confirmation, Refusal> {
        let detail = self.detail(call).await?;
        // A diff has no place for the hosts.
        let rollout = call.describe_rollout().filter(|_| !matches!(detail, Detail::Command(_)));
        let reason = rollout.map_or(reason.into(), |rollout| format!("{reason} ({rollout})"));
        Ok(confirmation(call, &reason, detail, reach))
    }

    /// Offers to trust each unknown key on the way to the call's hosts. Only a person can: a host
    /// that stays unknown refuses the call by itself.
    pub(super) async fn meet_hosts(
        &self,
        call: &Permit,
        authority: &Authority,
    ) -> Result<(), Refusal> {
        let (Consent::Allow | Consent::Ask, Approver::Person(person)) =
            (authority.consent(), &authority.approver)
        else {
            return Ok(());
        };
        let (mut hosts, mut answers) = (call.hosts().to_vec(), Vec::<(String, bool)>::new());
        // A host behind a jump can be seen only once the jump is trusted.
        while !hosts.is_empty() {
            let strangers = join_all(hosts.iter().map(|host| host.stranger())).await;
            let (met, known_before) =
                (std::mem::take(&mut hosts).into_iter().zip(strangers), answers.len());
            for (host, stranger) in met.filter_map(|(host, stranger)| Some((host, stranger?))) {
                let Stranger { alias, .. } = &stranger;
                let position =
                    answers.iter().position(|(asked, _)| asked == alias).unwrap_or(answers.len());
                if position == answers.len() {
                    let _turn = person.turn.lock().await;
                    let reason = format!(
                        "the host key of {alias} is not known yet. Allow it only if the fingerprint is the host's own"
                    );
                    let answer = person
                        .confirm(confirmation(
                            call,
                            &reason,
                            Detail::Arguments(stranger.to_string()),
                            Reach::Once,
                        ))
                        .await;
                    answers.push((
                        alias.clone(),
                        !matches!(answer, Answer::No { .. } | Answer::Typed(_)),
                    ));
                }
                if answers[position].1 && position >= known_before {
                    host.trust(&stranger)
                        .map_err(|error| Refusal::Unavailable(format!("{error:#}")))?;
                    hosts.push(host);
                }
            }
        }
        Ok(())
    }

    async fn detail(&self, call: &Permit) -> Result<Detail, Refusal> {
        let declaration = &call.entry().declaration;
        if let Some(command) = call.text(&declaration.command) {
            // Where it runs and what it reads are part of what is approved.
            let others = call
                .arguments()
                .iter()
                .filter(|(name, _)| Some(*name) != declaration.command.as_ref());
            let hosts = call.describe_rollout().map(|rollout| format!("\n# {rollout}"));
            let lines = others.map(|(name, value)| format!("\n# {name}: {value}")).chain(hosts);
            return Ok(Detail::Command(lines.fold(command.into(), |all, line| all + &line)));
        }
        if declaration.writes.is_none() {
            return Ok(Detail::Arguments(format!("{:#}", Value::Object(call.arguments().clone()))));
        }
        let result =
            self.call(call.preview(), Requester::new(&Nobody, &CancellationToken::new())).await;
        // Nobody should be asked about a change that cannot be made.
        match outcome::text(&result) {
            error if outcome::failed(&result) => Err(Refusal::Invalid(error)),
            diff => Ok(Detail::Diff(diff)),
        }
    }
}
