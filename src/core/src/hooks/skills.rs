//! Lists the skills in the system prompt, and keeps those in use through a compaction.

use std::sync::Arc;

use async_trait::async_trait;
use stratum_agent::{Agent, Hook, gauge};
use stratum_hub::config::Places;
use stratum_kit::text;

use crate::conventions::{Library, Recipe};

const TOOL: &str = "read_skill";
const INTRODUCTION: &str = "\n\nSkills. When one fits the task, get it with read_skill first:";
const MAX_LIST_BYTES: usize = 8000;
/// Descriptions give way before any skill is left out.
const DESCRIPTION_CHARS: [usize; 4] = [1024, 250, 120, 60];

pub struct Skills {
    pub library: Arc<Library>,
    pub places: Places,
}

#[async_trait]
impl Hook for Skills {
    /// The list gets a fiftieth of the window.
    fn prompt_section(&self, agent: &mut Agent) -> String {
        let setup = agent.setup();
        if !setup.bus.snapshot().get(TOOL).is_some_and(|tool| setup.authority.offers(tool)) {
            return String::new();
        }
        let mut room = gauge::bytes(agent.window() / 50).min(MAX_LIST_BYTES);
        let lines = |chars: usize| -> Vec<String> {
            let line = |skill: &Arc<Recipe>| {
                format!("\n- {}: {}", skill.name, text::ellipsis(&skill.description, chars))
            };
            self.library.for_model().map(line).collect()
        };
        let [.., shortest] = DESCRIPTION_CHARS;
        let fitting =
            DESCRIPTION_CHARS.into_iter().map(lines).find(|lines| lines.concat().len() <= room);
        let all = fitting.unwrap_or_else(|| lines(shortest));
        let fits =
            |line: &&String| room.checked_sub(line.len()).inspect(|left| room = *left).is_some();
        let shown = all.iter().take_while(fits).count();
        let rest = match all.len() - shown {
            0 => String::new(),
            more => {
                format!("\nThere are {more} more. To search them, give read_skill a few words.")
            }
        };
        format!("{INTRODUCTION}{}{rest}", all[..shown].concat())
    }

    /// The latest come whole, within a tenth of the window.
    async fn carry_over(&self, agent: &Agent) -> Vec<String> {
        let last_use = |skill: &Recipe| {
            let heading = skill.heading(&self.places);
            agent.history().iter().rposition(|message| message.content().starts_with(&heading))
        };
        let mut used: Vec<_> =
            self.library.for_model().filter_map(|skill| Some((last_use(skill)?, skill))).collect();
        used.sort_by_key(|(position, _)| std::cmp::Reverse(*position));
        let mut room = gauge::bytes(agent.window() / 10);
        let texts = used.into_iter().map(|(_, skill)| {
            let text = skill.text(&self.places);
            match room.checked_sub(text.len()).inspect(|left| room = *left) {
                Some(_) => text,
                None => format!(
                    "{}\nIt was in use. Get it again with read_skill.",
                    skill.heading(&self.places)
                ),
            }
        });
        texts.collect()
    }
}
