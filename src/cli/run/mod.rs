//! `stratum run`: one turn, for people and for scripts.

mod command;
mod input;
mod json;
mod report;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use futures::FutureExt;
use futures::future::{Fuse, FusedFuture};
use stratum_core::{Handle, Options, Runtime, Subscription, Terms};
use stratum_hub::bus::{Approver, Consent};
use stratum_protocol::{Event, Input, Op, Opening, Outcome, Stop, Update};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Exit, asking, options};
use crate::cli::Loader;
use crate::term::{self, Signals};
pub use report::Report;

const NOBODY_TO_ASK: &str = "It needs the user's consent and there is no terminal to ask on. \
    Do not work around it; tell the user, who can run again with --allow-destructive.";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stratum run \"why does the build fail?\"\n  git diff | stratum run \"review this\"\n  stratum run --continue \"now fix it\""
)]
pub struct Args {
    /// What to do, or a /command. Piped input is attached to it; a `-` waits for that input however long it takes
    task: Vec<String>,
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    output_format: Format,
    /// Explore and propose a plan first. Nothing changes until it is approved
    #[arg(long)]
    plan: bool,
    /// Approve the plan, or a command's question. Calls that would ask still do
    #[arg(long, short)]
    yes: bool,
    /// Work as this profile; `stratum agents list` shows them
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
    /// Show the model this image. It can be given several times
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Print the answer as one JSON value that fits the schema in this file, or exit 3
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Stop after this many requests to the model
    #[arg(long, value_name = "COUNT")]
    max_steps: Option<NonZeroUsize>,
    /// Add this to the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Vec<String>,
    #[command(flatten)]
    model: options::Model,
    #[command(flatten)]
    consent: options::Consent,
    #[command(flatten)]
    tools: options::Tools,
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
    if args.session.is_unnamed() {
        term::error(
            "--resume needs an id here. `stratum sessions list` shows them, and -c takes the latest.",
        );
        return Ok(Exit::Usage);
    }
    let mut report = Report::new(args.output_format, args.output_schema.is_some());
    let outcome = match attempt(&args, loader, &mut report).await {
        Ok(Some(outcome)) => outcome,
        Ok(None) => {
            term::error("there is no task. Give one: stratum run \"<task>\"");
            return Ok(Exit::Usage);
        }
        Err(error) => {
            tracing::error!("{error:#}");
            Outcome::unstarted(Stop::Error, term::REDACTOR.mask_known(&format!("{error:#}")))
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
    let config = loader.load_for(&args.session.opening())?;
    loader.start_log(&config);
    let mut signals = Signals::catch()?;
    let options = Options {
        cwd: config.places.cwd.clone(),
        opening: args.session.opening(),
        fork: args.session.fork,
        save: !args.session.no_session,
        model: args.model.choice(),
        profile: args.agent.clone(),
        tool_set: args.tools.profile.clone(),
        authority: args.consent.authority().asking(Approver::Nobody { why: NOBODY_TO_ASK }),
        can_confirm: term::can_ask(),
        is_interactive: false,
        terms: Terms {
            max_steps: args.max_steps,
            instructions: args.append_system_prompt.clone(),
            schema: args.output_schema.as_deref().map(input::schema).transpose()?,
        },
    };
    let runtime = Runtime::start(config, args.consent.agent_scope())?;
    runtime.warnings().iter().for_each(term::warn);
    let outcome = tokio::select! {
        () = signals.stop() => Ok(Some(Outcome::unstarted(Stop::Cancelled, "interrupted".into()))),
        begun = begin(&runtime, options, args, report) => match begun {
            Ok(Some((handle, updates))) => follow(&handle, updates, args.yes, report, &mut signals).await.map(Some),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        },
    };
    runtime.close().await;
    outcome
}

async fn begin(
    runtime: &Runtime,
    options: Options,
    args: &Args,
    report: &mut Report,
) -> Result<Option<(Handle, UnboundedReceiver<Update>)>> {
    let files = args.image.iter().map(|path| input::checked_image(path)).collect::<Result<_>>()?;
    let task = input::Task::read(&args.task).await?;
    if task.is_none() && options.opening == Opening::New {
        return Ok(None);
    }
    let handle = runtime.open(options).await?;
    let Subscription { snapshot, updates } = subscribe(&handle, report).await?;
    if task.is_none() && !snapshot.plan.stage.is_open() {
        return Ok(None);
    }
    let input::Task { words, piped } = task.unwrap_or_default();
    // `--yes` means the plan that was printed, and no later one.
    handle.send(Op::Submit(Input::Task {
        words,
        piped,
        files,
        starts_plan: args.plan,
        resumes_plan: args.yes,
    }));
    Ok(Some((handle, updates)))
}

pub async fn subscribe(handle: &Handle, report: &mut Report) -> Result<Subscription> {
    let subscription = handle.subscribe().await?;
    report.start_from(&subscription.snapshot);
    Ok(subscription)
}

/// Until the input that was sent is done with.
pub async fn follow(
    handle: &Handle,
    mut updates: UnboundedReceiver<Update>,
    is_approved: bool,
    report: &mut Report,
    signals: &mut Signals,
) -> Result<Outcome> {
    let mut answer = std::pin::pin!(Fuse::terminated());
    // What other calls do while a question is open would push it off the screen.
    let mut held = Vec::new();
    let mut has_begun = false;
    loop {
        tokio::select! {
            () = signals.stop() => {
                report.note_interrupt();
                handle.send(Op::Interrupt);
            }
            op = &mut answer, if !answer.is_terminated() => {
                handle.send(op);
                held.drain(..).try_for_each(|event| report.show(&event))?;
            }
            update = updates.recv() => match update.context("the agent stopped unexpectedly, which is a bug in Stratum")?.event {
                Event::Began { .. } | Event::Returned { .. } => has_begun = true,
                Event::Idle | Event::Status(_) if !has_begun => {}
                Event::Result(outcome) => return held.iter().try_for_each(|event| report.show(event)).map(|()| outcome),
                Event::Idle => return Ok(report.outcome_of_command()),
                event @ (Event::Subagent(_) | Event::FromSubagent { .. } | Event::ToolResult { .. }) if !answer.is_terminated() => held.push(event),
                event => {
                    held.drain(..).try_for_each(|event| report.show(&event))?;
                    report.show(&event)?;
                    if let Event::Question { id, question } = event {
                        let reply = asking::reply(question, is_approved);
                        answer.set(reply.map(move |reply| Op::Answer { question: id, reply }).boxed().fuse());
                    }
                }
            },
        }
    }
}
