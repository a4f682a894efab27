//! `stratum run`: one turn, for people and for scripts.

mod input;
mod report;

use anyhow::{Context, Result};
use clap::ValueEnum;
use futures::FutureExt;
use futures::future::{Fuse, FusedFuture};

use super::{Exit, asking, options};
use crate::agent::{self, Conversation, Event, Job, Op, Outcome, Stop};
use crate::app::{App, Opening};
use crate::cli::Loader;
use crate::term::{self, Signals};
pub use report::Report;
use stratum_hub::bus::{Approver, Consent};

const NOBODY_TO_ASK: &str = "It needs the user's consent and there is no terminal to ask on. \
    Do not work around it; tell the user, who can run again with --allow-destructive.";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stratum run \"why does the build fail?\"\n  git diff | stratum run \"review this\"\n  stratum run --continue \"now fix it\""
)]
pub struct Args {
    /// What to do. Piped input is attached to it; a `-` waits for that input however long it takes
    task: Vec<String>,
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    output_format: Format,
    /// Explore and propose a plan first. Nothing changes until it is approved
    #[arg(long)]
    plan: bool,
    /// Approve the plan. Calls that would ask still do
    #[arg(long, short)]
    yes: bool,
    /// Work as this profile; `stratum agents list` shows them
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
    #[command(flatten)]
    model: options::Model,
    #[command(flatten)]
    consent: options::Consent,
    #[command(flatten)]
    session: options::Session,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// The answer
    #[default]
    Text,
    /// One line with the result
    Json,
    /// One line for each event, the result last
    StreamJson,
}

impl Args {
    /// The flags that restrict this run. A session does not keep them.
    fn limits(&self) -> String {
        let agent = self
            .agent
            .iter()
            .flat_map(|name| shlex::try_quote(name))
            .map(|name| format!(" --agent {name}"));
        let authority = self.consent.authority();
        let flags = [
            (authority.is_read_only(), " --read-only"),
            (self.consent.agent_scope().sandbox, " --sandbox"),
            (authority.consent() == Consent::Deny, " --deny-destructive"),
        ];
        agent
            .chain(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.into()))
            .collect()
    }
}

pub async fn run(args: Args, loader: Loader) -> Result<Exit> {
    let mut report = Report::new(args.output_format);
    let outcome = match attempt(&args, loader, &mut report).await {
        Ok(Some(outcome)) => outcome,
        Ok(None) => {
            term::error("there is no task. Give one: stratum run \"<task>\"");
            return Ok(Exit::Usage);
        }
        Err(error) => {
            tracing::error!("{error:#}");
            Outcome::unstarted(Stop::Error, format!("{error:#}"))
        }
    };
    report.finish(&outcome, &args.limits())?;
    Ok(match outcome.stop_reason {
        Stop::Answered => Exit::Done,
        Stop::Error => Exit::Failed,
        Stop::Cancelled => Exit::Interrupted,
        _ => Exit::Unfinished,
    })
}

/// `None` if there is nothing to do.
async fn attempt(args: &Args, loader: Loader, report: &mut Report) -> Result<Option<Outcome>> {
    let (config, mut signals) = (loader.load_with_log()?, Signals::catch()?);
    let app = App::start(config, args.consent.agent_scope())?;
    app.warnings().iter().for_each(term::warn);
    let outcome = tokio::select! {
        () = signals.stop() => Ok(Some(Outcome::unstarted(Stop::Cancelled, "interrupted".into()))),
        begun = begin(&app, args, report) => match begun {
            Ok(Some(conversation)) => follow(conversation, args.yes, report, &mut signals).await.map(Some),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        },
    };
    app.close().await;
    outcome
}

async fn begin(app: &App, args: &Args, report: &mut Report) -> Result<Option<Conversation>> {
    let (task, opening) = (input::Task::read(&args.task).await?, args.session.opening());
    if task.is_none() && opening == Opening::New {
        return Ok(None);
    }
    let profile = args.agent.as_deref().map(|name| app.profiles.get(name)).transpose()?;
    let model = profile.into_iter().fold(args.model.clone(), options::Model::or);
    let router = model.router(&app.config).await?;
    router.active().settle_model().await?;
    let opened = app.open(&opening, &router, !args.session.no_session)?;
    opened.session.warnings.iter().for_each(term::warn);
    let request = task.map(|task| task.into_request(router.active().window(), &app.caller("")));

    let authority = args.consent.authority().asking(Approver::Nobody { why: NOBODY_TO_ASK });
    let mut setup = app.setup(opened, router, authority);
    setup.asks_front_end = term::can_ask();
    profile.map(|profile| setup.adopt(profile)).transpose()?;
    report.start_from(&setup.plan);
    let has_plan = setup.plan.stage.is_open();
    let job = match request {
        Some(task) if args.plan => Job::Plan { task, attachments: Vec::new() },
        // `--yes` means the plan that was printed, and no later one.
        words if has_plan && (args.yes || words.is_none()) => Job::ResumePlan(words),
        Some(text) => Job::say(text),
        None => return Ok(None),
    };
    let conversation = agent::start(setup);
    conversation.send(Op::Job(job));
    Ok(Some(conversation))
}

pub async fn follow(
    mut conversation: Conversation,
    approves_plan: bool,
    report: &mut Report,
    signals: &mut Signals,
) -> Result<Outcome> {
    let mut answer = std::pin::pin!(Fuse::terminated());
    // What other calls do while a question is open would push it off the screen.
    let mut held = Vec::new();
    loop {
        tokio::select! {
            () = signals.stop() => conversation.send(Op::Interrupt),
            op = &mut answer, if !answer.is_terminated() => {
                conversation.send(op);
                held.drain(..).try_for_each(|event| report.show(&event))?;
            }
            event = conversation.events.recv() => match event.context("the agent stopped unexpectedly, which is a bug in Stratum")? {
                Event::Result(outcome) => return held.iter().try_for_each(|event| report.show(event)).map(|()| outcome),
                Event::View(_) => {}
                event @ (Event::Subagent(_) | Event::FromSubagent { .. } | Event::ToolResult { .. }) if !answer.is_terminated() => held.push(event),
                event => {
                    held.drain(..).try_for_each(|event| report.show(&event))?;
                    report.show(&event)?;
                    match event {
                        Event::Question(question) => answer.set(asking::confirm(question).map(Op::Answer).boxed().fuse()),
                        Event::Form(form) => answer.set(asking::fill(form).map(Op::Fill).boxed().fuse()),
                        Event::PlanReview(plan) => answer.set(asking::review(plan, approves_plan).map(Op::Review).boxed().fuse()),
                        _ => {}
                    }
                }
            },
        }
    }
}
