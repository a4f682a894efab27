//! `stratum mcp add` and `stratum mcp remove`.

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use serde_json::{Map, Value, json};

use crate::term;
use stratum_hub::bus::external::{External, install};
use stratum_hub::config::{Config, Editor, Key};
use stratum_kit::files;

#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("source").required(true).multiple(true).args(["url", "package", "words"])),
    after_help = "Examples:\n  stratum mcp add files --package @modelcontextprotocol/server-filesystem -- .\n  \
    stratum mcp add time --package pypi:mcp-server-time\n  \
    stratum mcp add tracker --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'\n  \
    stratum mcp add mine -- python3 server.py"
)]
pub struct Add {
    name: String,
    /// The command and its arguments; with --package, the arguments alone
    #[arg(value_name = "COMMAND")]
    words: Vec<String>,
    /// Of a server on HTTP
    #[arg(long, conflicts_with_all = ["package", "words", "env"])]
    url: Option<String>,
    /// An npm spec, or pypi:<spec>
    #[arg(long, value_name = "SPEC")]
    package: Option<String>,
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = |text: &str| pair(text, '='))]
    env: Vec<(String, Value)>,
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = |text: &str| pair(text, ':'))]
    header: Vec<(String, Value)>,
    /// Write the global config, even in a project that has its own
    #[arg(long)]
    global: bool,
}

pub fn add(
    Add { name, mut words, mut url, package, env, header, global }: Add,
    config: &Config,
) -> Result<()> {
    let is_url =
        |text: &String| ["http://", "https://", "${"].iter().any(|start| text.starts_with(start));
    let mut command = (package.is_none() && !words.is_empty()).then(|| words.remove(0));
    url = url.or(command.take_if(|word| word.contains("://")));
    ensure!(url.as_ref().is_none_or(is_url), "the URL must start with https:// or http://");
    ensure!(url.is_some() || header.is_empty(), "--header is for a server with a --url");
    let file = config.places.config_to_write(global);
    let editor = Editor::open(&file, &config.places)?;
    ensure!(
        position(&editor, &name).is_none(),
        "{} has a server \"{name}\" already. Remove it first, or choose another name.",
        file.display()
    );
    let entry = json!({
        "name": name, "command": command, "package": package, "url": url,
        "args": words, "env": Map::from_iter(env), "headers": Map::from_iter(header),
    });
    push(&editor, entry)?;
    editor.save()?;
    term::note(format!(
        "Added {name} to {}. Try it with `stratum mcp tools {}`.",
        file.display(),
        shlex::try_quote(&name)?
    ));
    Ok(())
}

pub fn remove(config: &Config, name: &str, global: bool) -> Result<()> {
    let external = super::external(config, name)?;
    let in_project =
        position(&Editor::open(&config.places.project_config(), &config.places)?, name).is_some();
    let file = config.places.config_to_write(global || !in_project);
    let editor = Editor::open(&file, &config.places)?;
    let index = position(&editor, name)
        .with_context(|| format!("{} has no server \"{name}\"", file.display()))?;
    editor.remove(&list().child(index));
    editor.save()?;
    term::note(format!("Removed {name} from {}.", file.display()));
    if super::external(&Config::load(config.places.clone())?, name).is_err() {
        external.logout()?;
        external.forget_pins()?;
        if external.installed().is_some() {
            keep_written_files(&external, config)?;
            fs_err::remove_dir_all(external.install_dir())?;
            std::fs::remove_dir_all(external.previous_install_dir()).ok();
        }
    }
    Ok(())
}

fn keep_written_files(external: &External, config: &Config) -> Result<()> {
    let written = external.written_files();
    if written.is_empty() {
        return Ok(());
    }
    let dir = external.install_dir();
    let copy = config
        .places
        .state
        .join("output")
        .join(format!("removed-{}", jiff::Timestamp::now().as_millisecond()));
    files::create_private_dir(&copy)?;
    written.iter().try_for_each(|name| install::copy_into(&dir, name, &copy))?;
    let names: String = written.iter().map(|name| format!("\n  {}", name.display())).collect();
    term::warn(format!(
        "the server wrote these files into {}, which is being deleted. Copies are in {}.{names}",
        dir.display(),
        copy.display()
    ));
    Ok(())
}

/// Leaves out what is empty, unless that would offer more tools.
pub fn push(editor: &Editor, mut entry: Value) -> Result<()> {
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|key, value| {
            key == "includeTools" || ![json!(null), json!([]), json!({})].contains(value)
        });
    }
    editor.push(&list(), &entry)
}

pub fn position(editor: &Editor, name: &str) -> Option<usize> {
    list().find(editor.original())?.as_array()?.iter().position(|server| server["name"] == name)
}

fn list() -> Key {
    Key::from("mcp.servers")
}

fn pair(text: &str, separator: char) -> Result<(String, Value), String> {
    let (name, value) =
        text.split_once(separator).ok_or(format!("write a name, \"{separator}\" and a value"))?;
    Ok((name.trim().into(), value.trim_start().into()))
}
