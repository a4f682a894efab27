//! The language servers that need no more than their name in the config.

use std::path::Path;

use stratum_hub::config::settings::{Lsp, LspServer};
use stratum_kit::program::is_installed;

const SCRIPTS: &str = ".ts .tsx .mts .cts .js .jsx .mjs .cjs";
/// Names, a command line, and extensions.
const PRESETS: [(&[&str], &str, &str); 6] = [
    (&["typescript"], "typescript-language-server --stdio", SCRIPTS),
    (&["pyright", "python"], "pyright-langserver --stdio", ".py .pyi"),
    (&["ruff"], "ruff server", ".py .pyi"),
    (&["ty"], "ty server", ".py .pyi"),
    (&["rust-analyzer", "rust"], "rust-analyzer", ".rs"),
    (&["gopls", "go"], "gopls", ".go"),
];

pub struct Spec {
    pub name: String,
    /// The program, and its arguments.
    pub words: Vec<String>,
    extensions: Vec<String>,
    pub settings: LspServer,
}

/// With a warning for each entry that is not whole.
pub fn specs(settings: &Lsp) -> (Vec<Spec>, Vec<String>) {
    let mut wanted = Vec::from_iter(settings.servers.clone());
    if !settings.enabled {
        wanted.clear();
    } else if wanted.is_empty() {
        let installed =
            PRESETS.iter().filter(|(_, line, _)| line.split(' ').next().is_some_and(is_installed));
        wanted.extend(installed.map(|(names, ..)| (names[0].into(), LspServer::default())));
    }
    let (mut specs, mut warnings) = (Vec::new(), Vec::new());
    for (name, server) in wanted {
        match Spec::new(&name, server) {
            Some(spec) => specs.push(spec),
            None => warnings.push(format!(
                "lsp.servers.{name} is no preset, so it needs a command and extensions."
            )),
        }
    }
    (specs, warnings)
}

impl Spec {
    fn new(name: &str, settings: LspServer) -> Option<Self> {
        let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let preset = PRESETS.iter().find(|(names, ..)| names.contains(&name));
        let usual = preset.map(|(_, line, _)| words(line)).unwrap_or_default();
        let program = settings.command.clone().or(usual.first().cloned())?;
        let arguments = settings.args.clone().unwrap_or(usual.into_iter().skip(1).collect());
        Some(Self {
            name: name.into(),
            words: [vec![program], arguments].concat(),
            extensions: settings
                .extensions
                .clone()
                .or(preset.map(|(.., extensions)| words(extensions)))?,
            settings,
        })
    }

    pub fn takes(&self, path: &Path) -> bool {
        let is_its = |own: &String| {
            path.extension().is_some_and(|extension| {
                extension.eq_ignore_ascii_case(own.trim_start_matches('.'))
            })
        };
        self.extensions.iter().any(is_its)
    }
}

/// The protocol's name for the language of a file.
pub fn language(path: &Path) -> &str {
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "py" | "pyi" => "python",
        "rs" => "rust",
        "ts" | "mts" | "cts" => "typescript",
        "tsx" => "typescriptreact",
        "js" | "mjs" | "cjs" => "javascript",
        "jsx" => "javascriptreact",
        "sh" | "bash" => "shellscript",
        "rb" => "ruby",
        "h" => "c",
        "cc" | "hpp" => "cpp",
        other => other,
    }
}
