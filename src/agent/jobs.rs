//! Does what the front end asks for.

use stratum_protocol::message::Message;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::gauge::Gauge;
use super::toolbox::Moment;
use super::{Agent, Job, Op, View, history};
use stratum_hub::bus::{Errand, prompt_text};

impl Agent {
    pub(super) async fn serve(mut self, mut ops: mpsc::UnboundedReceiver<Op>) {
        let inbox = self.inbox.clone();
        loop {
            while let Some(job) = inbox.next_job() {
                let work = async |cancel: &CancellationToken| {
                    if self.take_up(job, cancel).await {
                        self.turn(cancel).await;
                    }
                };
                inbox.attend(&mut ops, work).await;
            }
            let op = tokio::select! {
                biased;
                op = ops.recv() => op,
                () = self.idle() => ops.recv().await,
            };
            let Some(op) = op else { return };
            inbox.take(op, &CancellationToken::new());
        }
    }

    async fn idle(&mut self) {
        self.events.show(View::Idle);
        self.report_status();
        if self.load_tools(Moment::BetweenTurns).await {
            self.report_status();
        }
    }

    /// Does the jobs that came during a step. Returns whether the user said anything.
    pub(super) async fn steer(&mut self, cancel: &CancellationToken) -> bool {
        let mut has_said = false;
        while let Some(job) = self.inbox.next_job() {
            has_said |= self.take_up(job, cancel).await;
        }
        has_said
    }

    /// Returns whether it is now the model's turn.
    async fn take_up(&mut self, job: Job, cancel: &CancellationToken) -> bool {
        match job {
            Job::Say { text, attachments } => {
                self.run_for_user(&attachments, cancel).await;
                self.hear(text, cancel).await;
                return true;
            }
            Job::Study { task, .. } => {
                self.is_studying = true;
                self.say(Message::User { content: task });
                return true;
            }
            Job::Plan { task, attachments } => {
                self.planning.begin();
                self.run_for_user(&attachments, cancel).await;
                self.hear(task, cancel).await;
                return true;
            }
            Job::ResumePlan(words) => return self.resume_plan(words),
            Job::DropPlan => self.drop_plan(),
            Job::Call(call) => self.run_for_user(&[call], cancel).await,
            Job::Prompt { name, arguments, .. } => {
                match self
                    .bus
                    .get_prompt(&name, Some(arguments), Errand::new(&*self.audience, cancel))
                    .await
                    .map(|prompt| prompt_text(&prompt))
                {
                    Ok(text) if text.trim().is_empty() => {
                        self.events.notice("the prompt is empty.")
                    }
                    Ok(text) => {
                        self.hear(self.caller_of(1).clip().fit(text), cancel).await;
                        return true;
                    }
                    Err(error) => self.events.notice(error.message),
                }
            }
            Job::Compact => {
                let budget = self.history_budget().min(history::bytes(&self.history) / 4);
                if cancel.run_until_cancelled(self.compact(budget)).await == Some(false) {
                    self.events.notice("there is nothing to compact yet.");
                }
            }
            Job::UseProvider(alias) => match self.router.use_provider(&alias) {
                Ok(()) => self.changed_model(),
                Err(error) => self.events.notice(format!("{error:#}")),
            },
            Job::UseModel(model) => {
                self.router.use_model(&model);
                self.changed_model();
            }
        }
        false
    }

    async fn hear(&mut self, content: String, cancel: &CancellationToken) {
        if let Some(content) = self
            .caller
            .subagent
            .is_none()
            .then(|| self.workshop.undo.take_news(&self.caller.session))
            .flatten()
        {
            self.say(Message::Note { content });
        }
        cancel.run_until_cancelled(self.brief(&content)).await;
        self.set_plan_before_request();
        self.say(Message::User { content: content.clone() });
        self.offer_decisions(content).await;
    }

    /// Another model counts tokens in another way.
    fn changed_model(&mut self) {
        (self.gauge, self.stalls) = (Gauge::default(), 0);
        self.report_status();
    }
}
