//! Turns a skill or a command file into a request.

use anyhow::{Result, anyhow};
use stratum_agent::{Agent, Output};
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::commands::mentions::Attachments;
use crate::conventions::template::{self, Expansion, Piece};
use crate::conventions::{Recipe, mention};
use crate::workspace;

impl Session {
    /// Runs its commands and attaches its files. The user has not read them, so they pass the gate as a model's calls do.
    pub(super) async fn prepare_recipe(
        &self,
        recipe: &Recipe,
        arguments: &str,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Result<String> {
        let workspace = self.workspace();
        let places = &workspace.config.places;
        let Expansion { pieces, warning } =
            template::expand(recipe, arguments, &places.project, &self.feed.session);
        warning.into_iter().for_each(|warning| self.feed.notice(warning));
        let commands = pieces.iter().filter(|piece| matches!(piece, Piece::Command(_))).count();
        let mut request =
            if recipe.is_skill { recipe.heading(places) + "\n" } else { String::new() };
        // An `@` in a command's output is no mention.
        let mut written = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    request += &text;
                    written += &text;
                }
                Piece::Command(command) => {
                    let call = workspace::shell_call(&command, &command);
                    let output = agent.output_for_file(&call, commands, cancel).await;
                    request += &output.map_err(|why| {
                        anyhow!("/{} was not sent, since it needs `{command}`. {why}", recipe.name)
                    })?;
                }
            }
        }
        // A long prompt has many a handle and decorator, so only the user's own words are warned of.
        let mut mentions = mention::find(&written, &places.cwd);
        mentions.retain(|mention| mention.exists || arguments.contains(&mention.path));
        let Attachments { calls, warnings } = Attachments::new(mentions, &places.cwd);
        warnings.into_iter().for_each(|warning| self.feed.notice(warning));
        agent.run_for_file(&calls, cancel).await;
        Ok(request)
    }
}
