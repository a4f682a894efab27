//! The `skills` server: gives a model the text of a skill when it is needed.

use std::sync::Arc;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_index::{Collection, Document, Meaning, patiently};
use stratum_kit::{Builtin, Call, Declaration, ToolResult, text};

const RESULTS: usize = 5;
const DESCRIPTION_CHARS: usize = 300;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub text: String,
}

pub struct Skills {
    all: Vec<Skill>,
    collection: Arc<Collection>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    name: String,
}

impl Builtin for Skills {
    const NAME: &'static str = "skills";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }
}

#[tool_router]
impl Skills {
    pub fn new(all: Vec<Skill>, meaning: &Arc<Meaning>) -> Self {
        let document = |Skill { name, description, .. }: &Skill| {
            Document::new(format!("{}: {description}", name.replace('-', " ")), String::new())
        };
        Self {
            collection: Arc::new(Collection::new(
                all.iter().map(document).collect(),
                None,
                meaning,
            )),
            all,
        }
    }

    /// Read a skill by its name. Any other words search the skills.
    #[tool(annotations(read_only_hint = true), meta = Declaration::default().briefly(7, "get the steps of a skill").into_meta())]
    async fn read_skill(&self, Parameters(args): Parameters<Args>, call: Call) -> ToolResult {
        let wanted = args.name.trim().trim_start_matches('/').to_owned();
        if let Some(skill) = self.all.iter().find(|skill| skill.name.eq_ignore_ascii_case(&wanted))
        {
            return Ok(skill.text.clone());
        }
        let collection = Arc::clone(&self.collection);
        let ranking =
            patiently(call, move |patience, _| collection.search(&wanted, RESULTS, patience))
                .await?;
        let lines = ranking.matches.iter().map(|found| {
            let Skill { name, description, .. } = &self.all[found.position];
            format!("\n- {name}: {}", text::ellipsis(description, DESCRIPTION_CHARS))
        });
        Ok(match lines.collect::<String>() {
            lines if lines.is_empty() => "No skill has that name, or those words.".into(),
            lines => format!(
                "No skill has that name. These come closest, so read one if it fits:{lines}"
            ),
        })
    }
}
