//! A scratch home and project, and the binary run inside them.

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Model, PATIENCE, http};

pub const BINARY: &str = env!("CARGO_BIN_EXE_stratum");

pub const DECISIONS: &str = ".stratum/memory/decisions.json";

pub struct World {
    root: TempDir,
    environment: Vec<(String, String)>,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for dir in ["home/.stratum", "project/.git", "tmp", "elsewhere"] {
            std::fs::create_dir_all(root.path().join(dir)).unwrap();
        }
        let under = |dir| root.path().join(dir).display().to_string();
        let (home, tmp) = (under("home"), under("tmp"));
        // Discovery and downloads must never reach a server that the test did not start.
        let nowhere = format!("http://127.0.0.1:{}/v1", http::closed_port());
        let mut environment = Vec::new();
        if cfg!(windows) {
            // Without these, no socket opens and no program is found.
            let kept = ["SYSTEMROOT", "COMSPEC", "PATHEXT"];
            environment.extend(kept.map(|name| (name.into(), std::env::var(name).unwrap())));
            let own = [("USERPROFILE", &home), ("TEMP", &tmp), ("TMP", &tmp)];
            environment.extend(own.map(|(name, dir)| (name.into(), dir.clone())));
        }
        Self { root, environment }
            .env("HOME", &home)
            .env("TMPDIR", &tmp)
            .env("PATH", &std::env::var("PATH").unwrap())
            .env("LANG", "C.UTF-8")
            .env("STRATUM_DISCOVER_URLS", &nowhere)
            .env("HF_ENDPOINT", &nowhere)
    }

    pub fn with(model: &Model) -> Self {
        Self::new().provider(model.settings())
    }

    /// Adds to the settings of the provider `main`.
    pub fn provider(self, settings: Value) -> Self {
        self.config(
            json!({ "provider": { "providers": { "main": settings }, "retry": { "delayMs": 1 } } }),
        )
    }

    /// Adds to the global config.
    pub fn config(self, settings: Value) -> Self {
        let file = self.state(".stratumrc.json");
        let mut all =
            std::fs::read(&file).map_or(json!({}), |text| serde_json::from_slice(&text).unwrap());
        merge(&mut all, settings);
        std::fs::write(file, format!("{all:#}")).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Relative to the project. `../elsewhere` is outside all that may be written unasked.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("project").join(name)
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.root.path().join("home/.stratum").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn profile(&self, name: &str, frontmatter: &str) -> &Self {
        self.write(
            &format!(".stratum/agents/{name}.md"),
            format!("---\n{frontmatter}\n---\nBe {name}."),
        )
    }

    /// Each is a title and a content. Their ids are `dec_0` and on.
    pub fn decisions(&self, texts: &[(impl AsRef<str>, impl AsRef<str>)]) -> &Self {
        let entries = texts.iter().enumerate().map(|(index, (title, content))| {
            json!({ "id": format!("dec_{index}"), "title": title.as_ref(), "content": content.as_ref() })
        });
        self.write(DECISIONS, json!(entries.collect::<Vec<_>>()).to_string())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_state(&self, name: &str) -> String {
        std::fs::read_to_string(self.state(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Waits for a command to write a line to `name`.
    pub fn await_line(&self, name: &str) -> String {
        super::eventually(name, || self.has(name) && self.read(name).ends_with('\n'));
        self.read(name)
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment()).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn stratum(&self, arguments: &[&str]) -> Ran {
        self.piped(arguments, "")
    }

    pub fn piped(&self, arguments: &[&str], input: impl Into<Vec<u8>>) -> Ran {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        command.write_stdin(input).timeout(5 * PATIENCE).output().unwrap().into()
    }

    pub fn run(&self, task: &str) -> Ran {
        self.stratum(&["run", task])
    }

    /// Saves a session whose messages are `message 0`, `answer 0` and on.
    pub fn long_session(&self, messages: usize) {
        let (id, at) = (format!("sess_20260101_000000_{messages}"), "2026-01-01T00:00:00Z");
        let project = self.path("").canonicalize().unwrap();
        let header = json!({ "type": "session", "version": 1, "id": id, "createdAt": at, "project": project, "provider": "main", "model": "tiny", "at": at });
        let said = (0..messages).map(|index| {
            let (role, word) = [("user", "message"), ("assistant", "answer")][index % 2];
            json!({ "type": "message", "message": { "role": role, "content": format!("{word} {}", index / 2) }, "at": at })
        });
        let lines: String =
            [header].into_iter().chain(said).map(|line| format!("{line}\n")).collect();
        self.write(&format!("../home/.stratum/sessions/{id}.jsonl"), lines);
    }

    /// There must be just one.
    pub fn session_file(&self) -> PathBuf {
        let files: Vec<_> = self.state("sessions").read_dir().unwrap().collect();
        assert_eq!(files.len(), 1);
        files[0].as_ref().unwrap().path()
    }
}

fn merge(base: &mut Value, over: Value) {
    match over {
        Value::Object(entries) if base.is_object() => {
            entries.into_iter().for_each(|(key, value)| merge(&mut base[key], value))
        }
        value => *base = value,
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self {
            code: status.code(),
            out: String::from_utf8(stdout).unwrap(),
            err: String::from_utf8(stderr).unwrap(),
        }
    }
}

impl Ran {
    pub fn of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn answers(self, answer: &str) -> Self {
        let ran = self.ok();
        assert_eq!(ran.out, format!("{answer}\n"), "stderr:\n{}", ran.err);
        ran
    }

    #[track_caller]
    pub fn tells(self, words: &str) -> Self {
        super::assert_has(&self.err, words);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    /// The lines of `--output-format stream-json` that have the type `kind`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let all = self.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        all.filter(|event| event["type"] == kind).collect()
    }
}
