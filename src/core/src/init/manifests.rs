//! What a project's manifests and folders tell, with no model.

use std::path::Path;

use serde_json::Value;
use stratum_kit::text;

/// In notes that no model wrote.
pub const MARK: &str = "These notes come from the manifests alone.";
const MAX_LISTED: usize = 30;
const MAX_BYTES: u64 = 1 << 20;

/// A file, and the commands that it implies.
const TOOLCHAINS: [(&str, &[&str]); 9] = [
    ("Cargo.toml", &["cargo build", "cargo test"]),
    ("go.mod", &["go build ./...", "go test ./..."]),
    ("pom.xml", &["mvn verify"]),
    ("gradlew", &["./gradlew build"]),
    ("CMakeLists.txt", &["cmake -B build && cmake --build build"]),
    ("Gemfile", &["bundle install"]),
    ("composer.json", &["composer install"]),
    ("requirements.txt", &["pip install -r requirements.txt"]),
    ("uv.lock", &["uv sync"]),
];
const LOCKFILES: [(&str, &str); 4] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];

pub fn describe(root: &Path) -> String {
    let has = |name: &str| {
        root.join(name).metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES)
    };
    let read = |name: &str| {
        let bytes =
            has(name).then(|| std::fs::read(root.join(name)).ok()).flatten().unwrap_or_default();
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    };
    let node: Value = serde_json::from_str(&read("package.json")).unwrap_or_default();
    let [cargo, python] = ["Cargo.toml", "pyproject.toml"]
        .map(|name| toml::from_str::<Value>(&read(name)).unwrap_or_default());
    let about = [&cargo["package"], &node, &python["project"], &python["tool"]["poetry"]];
    let fact = |key: &str| about.iter().find_map(|section| section[key].as_str()).map(one_line);
    let name = fact("name")
        .unwrap_or_else(|| one_line(&root.file_name().unwrap_or_default().to_string_lossy()));

    let implied =
        TOOLCHAINS.iter().filter(|(file, _)| has(file)).flat_map(|(_, commands)| *commands);
    let mut commands: Vec<_> = implied.map(|command| format!("`{command}`")).collect();
    let runner = LOCKFILES.iter().find(|(file, _)| has(file)).map_or("npm", |(_, runner)| runner);
    commands.extend(node["scripts"].as_object().into_iter().flatten().map(|(script, line)| {
        format!(
            "`{runner} run {}`: {}",
            one_line(script),
            one_line(line.as_str().unwrap_or_default())
        )
    }));
    if has("pytest.ini") || read("pyproject.toml").contains("pytest") {
        commands.push("`pytest`".into());
    }
    for (file, program) in [("Makefile", "make"), ("justfile", "just")] {
        commands.extend(
            read(file).lines().filter_map(recipe).map(|recipe| format!("`{program} {recipe}`")),
        );
    }

    let walk = ignore::WalkBuilder::new(root)
        .max_depth(Some(1))
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let entries =
        walk.flatten().skip(1).filter(|entry| entry.file_name() != "STRATUM.md").map(|entry| {
            format!(
                "`{}{}`",
                one_line(&entry.file_name().to_string_lossy()),
                if entry.path().is_dir() { "/" } else { "" }
            )
        });
    let overview = [fact("description"), Some(MARK.into())]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n");
    format!(
        "# {name}\n\n{overview}{}{}",
        section("Commands", commands),
        section("Layout", entries.collect())
    )
}

fn recipe(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once(':')?;
    let is_name = !name.is_empty()
        && name.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char));
    (is_name && !rest.starts_with(['=', ':'])).then_some(name)
}

fn section(title: &str, items: Vec<String>) -> String {
    let list: String = items.iter().take(MAX_LISTED).map(|item| format!("\n- {item}")).collect();
    if list.is_empty() { list } else { format!("\n\n## {title}\n{list}") }
}

fn one_line(text: &str) -> String {
    text::ellipsis(&text.split_whitespace().collect::<Vec<_>>().join(" "), 200).into()
}
