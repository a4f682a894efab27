//! Loads the config for a command, and sees to the project's trust.

use anyhow::{Result, ensure};
use clap::builder::FalseyValueParser;

use crate::{logging, term};
use stratum_core::Location;
use stratum_hub::config::{Config, Ledger, Places, Trust, Untrusted};
use stratum_protocol::Opening;

#[derive(clap::Args, Clone, Copy)]
pub struct Loader {
    /// Accept this project's settings, for this once
    #[arg(long, global = true, env = "STRATUM_TRUST_PROJECT", hide_env_values = true, value_parser = FalseyValueParser::new())]
    trust_project: bool,
    /// Log at the debug level
    #[arg(long, global = true)]
    debug: bool,
}

impl Loader {
    /// On a terminal it asks for trust, and otherwise fails without it.
    pub fn load(self) -> Result<Config> {
        self.load_asking(Places::find()?)
    }

    /// That of the project which the session belongs to.
    pub fn load_for(self, opening: &Opening) -> Result<Config> {
        let Opening::Resume(_) = opening else { return self.load() };
        let here = Places::find()?;
        let Location { places, note, .. } = stratum_core::locate(opening, here.clone())?;
        // It comes before any question of trust in that project.
        if let Some(note) = note.filter(|_| places.cwd != here.cwd) {
            term::note(note);
        }
        self.load_asking(places)
    }

    fn load_asking(self, places: Places) -> Result<Config> {
        loop {
            let error = match self.load_at(places.clone()) {
                Err(error) if term::can_ask() => error,
                loaded => return loaded,
            };
            let untrusted: Untrusted = error.downcast()?;
            term::aside(&[
                (term::YELLOW, "? "),
                (anstyle::Style::new(), &format!("{}\n", term::exact(&untrusted.listing()))),
            ]);
            let answer = term::ask_now(
                "They can run programs, or send your keys and code elsewhere. Trust them? [y]es, [N]o:",
            );
            ensure!(
                answer.is_some_and(|word| term::is_yes(&word)),
                "the project is not trusted, so nothing was run. `stratum trust` changes that."
            );
            Ledger::trust_if_still(&places, &untrusted)?;
        }
    }

    /// It asks nothing and prints nothing.
    pub fn load_quietly(self) -> Result<Config> {
        self.read(Places::find()?)
    }

    /// The same, of any folder.
    pub fn read(self, places: Places) -> Result<Config> {
        let mut config = Config::load(if self.trust_project {
            Places { trust: Trust::Granted, ..places }
        } else {
            places
        })?;
        config.share_redactor(&term::REDACTOR);
        Ok(config)
    }

    /// For the commands that run tools.
    pub fn load_with_log(self) -> Result<Config> {
        self.load().inspect(|config| self.start_log(config))
    }

    /// A project that is not trusted is left out, with a warning.
    pub fn load_trusted_part(self, places: Places) -> Result<Config> {
        self.load_anyway(places, Trust::Withheld, "Going on with the global config alone.")
    }

    /// For a command that only shows or edits settings, and acts on none.
    pub fn inspect(self) -> Result<Config> {
        self.load_anyway(Places::find()?, Trust::Granted, "Until then, nothing runs here.")
    }

    /// A command works without a log too.
    pub fn start_log(self, config: &Config) {
        if let Err(error) = logging::start(config, self.debug) {
            term::warn(format!("there is no log: {error:#}"));
        }
    }

    fn load_anyway(self, places: Places, trust: Trust, outcome: &str) -> Result<Config> {
        self.load_at(places.clone()).or_else(|error| {
            term::warn(format!("{} {outcome}", error.downcast::<Untrusted>()?));
            self.load_at(Places { trust, ..places })
        })
    }

    fn load_at(self, places: Places) -> Result<Config> {
        self.read(places).inspect(|config| config.warnings.iter().for_each(term::warn))
    }
}
