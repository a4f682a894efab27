//! Turns the shell on a channel into one of root's.
//!
//! The password is sent only when sudo asks, and nothing else until root's shell has answered. So no command can read it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail, ensure};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use stratum_kit::host::WantsPassword;
use stratum_kit::{lock, text};

use crate::script::{self, PASSWORD_MARK, PID_MARK, ROOT_MARK};

const SAID_BYTES: usize = 4000;

/// What is known of each password, for all hosts: a wrong one tried on fifty would lock a shared account.
#[derive(Default)]
pub struct Verdicts {
    known: Mutex<HashMap<String, Verdict>>,
    /// Held while a password gets its first try.
    trial: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
enum Verdict {
    Accepted,
    /// With the reason.
    Refused(String),
}

pub struct Sudo {
    alias: String,
    password: Mutex<Password>,
    verdicts: Arc<Verdicts>,
    /// Held during a try, so that calls which run together do not each try a wrong password.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
enum Password {
    None,
    Some(String),
    /// It is not tried again.
    Refused(String),
}

#[derive(PartialEq)]
enum Heard {
    Prompt,
    RootShell,
}

impl Sudo {
    pub fn new(alias: &str, password: Option<String>, verdicts: &Arc<Verdicts>) -> Self {
        let password = password.map_or(Password::None, Password::Some).into();
        Self {
            alias: alias.into(),
            password,
            verdicts: Arc::clone(verdicts),
            turn: Default::default(),
        }
    }

    /// One that a person has just typed gets a new try.
    pub fn use_password(&self, password: &str) {
        lock(&self.verdicts.known)
            .retain(|known, verdict| known != password || matches!(verdict, Verdict::Accepted));
        *lock(&self.password) = Password::Some(password.into());
    }

    /// Lets a person be asked for another.
    pub fn forget_refusal(&self) {
        let mut password = lock(&self.password);
        if matches!(*password, Password::Refused(_)) {
            *password = Password::None;
        }
    }

    /// The channel runs the bootstrap. Returns the line that tells its pid.
    pub async fn elevate(&self, channel: &mut Channel<Msg>) -> Result<String> {
        channel.data(script::sudo().as_bytes()).await?;
        let mut said = Said::default();
        if self.listen(channel, &mut said).await? == Heard::Prompt {
            self.answer(channel, &mut said).await?;
        }
        Ok(said.pid_line)
    }

    async fn answer(&self, channel: &mut Channel<Msg>, said: &mut Said) -> Result<()> {
        let _turn = self.turn.lock().await;
        let password = match lock(&self.password).clone() {
            Password::None => bail!(WantsPassword(self.alias.clone())),
            Password::Refused(why) => bail!(why),
            Password::Some(password) => password,
        };
        ensure!(
            !password.contains(['\n', '\r']),
            "the sudo password of {} has a line break",
            self.alias
        );
        let verdict = || lock(&self.verdicts.known).get(&password).cloned();
        // It is let go at once if another host has tried this password meanwhile.
        let _trial = Some(self.verdicts.trial.lock().await).filter(|_| verdict().is_none());
        if let Some(Verdict::Refused(why)) = verdict() {
            *lock(&self.password) = Password::Refused(why.clone());
            bail!(why);
        }
        let is_first_try = verdict().is_none();
        let refuse = |why: String| {
            let why = format!("{why}. The password is not tried again. Tell the user");
            *lock(&self.password) = Password::Refused(why.clone());
            if is_first_try {
                lock(&self.verdicts.known).insert(password.clone(), Verdict::Refused(why.clone()));
            }
            anyhow!(why)
        };
        // It counts as refused until it is accepted, since a timeout may end this at any point.
        refuse(format!("sudo on {} did not answer", self.alias));
        channel.data(format!("{password}\n").as_bytes()).await?;
        match self.listen(channel, said).await {
            Ok(Heard::RootShell) => {}
            Ok(Heard::Prompt) => {
                return Err(refuse(format!("sudo on {} did not accept the password", self.alias)));
            }
            Err(error) => return Err(refuse(error.to_string().trim_end_matches('.').into())),
        }
        lock(&self.verdicts.known).insert(password.clone(), Verdict::Accepted);
        *lock(&self.password) = Password::Some(password);
        Ok(())
    }

    async fn listen(&self, channel: &mut Channel<Msg>, said: &mut Said) -> Result<Heard> {
        loop {
            let (kept, data) = match channel.wait().await {
                Some(ChannelMsg::Data { data }) => (&mut said.stdout, data),
                Some(ChannelMsg::ExtendedData { data, .. }) => (&mut said.stderr, data),
                Some(ChannelMsg::Close | ChannelMsg::Failure) | None => {
                    bail!(
                        "sudo on {} failed: {}",
                        self.alias,
                        text::one_line(&said.stderr, SAID_BYTES)
                    )
                }
                Some(_) => continue,
            };
            *kept =
                text::tail(&(std::mem::take(kept) + &String::from_utf8_lossy(&data)), SAID_BYTES)
                    .into();
            if let Some(heard) = said.take() {
                return Ok(heard);
            }
        }
    }
}

#[derive(Default)]
struct Said {
    stdout: String,
    stderr: String,
    pid_line: String,
}

impl Said {
    fn take(&mut self) -> Option<Heard> {
        if let Some((_, rest)) = self.stderr.split_once(PID_MARK)
            && let Some((pid, after)) = rest.split_once('\n')
        {
            self.pid_line = format!("{PID_MARK}{pid}\n");
            self.stderr = after.into();
        }
        if let Some((_, after)) = self.stderr.split_once(PASSWORD_MARK) {
            self.stderr = after.into();
            return Some(Heard::Prompt);
        }
        self.stdout.ends_with(&format!("{ROOT_MARK}\n")).then_some(Heard::RootShell)
    }
}
