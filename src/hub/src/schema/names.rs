//! Arguments under the names that other agents give them.

use heck::ToSnakeCase;
use serde_json::Value;

/// Our name, and the others in snake case.
const SYNONYMS: &[(&str, &str)] = &[
    (
        "path",
        "file_path filepath file filename file_name absolute_path target_file dir dir_path directory folder",
    ),
    ("cwd", "workdir work_dir working_dir working_directory dir dir_path directory folder path"),
    ("command", "cmd script"),
    ("content", "contents text file_text"),
    ("old_string", "old old_str old_text"),
    ("new_string", "new new_str new_text"),
    ("pattern", "query regex"),
    ("include", "glob file_pattern"),
    ("context", "c context_lines"),
    ("ignore_case", "i case_insensitive"),
    ("files_only", "l files_with_matches"),
    ("offset", "start_line"),
    ("timeout", "timeout_ms"),
    ("background", "run_in_background is_background"),
];

/// Gives each argument the name that `schema` has for it, unless that name is in use.
pub fn rename(arguments: &mut Value, schema: &Value) {
    let (Some(arguments), Some(known)) =
        (arguments.as_object_mut(), schema["properties"].as_object())
    else {
        return;
    };
    let foreign: Vec<_> =
        arguments.keys().filter(|name| !known.contains_key(*name)).cloned().collect();
    for name in foreign {
        let snake = name.to_snake_case();
        let means = |ours: &str| {
            ours.to_snake_case() == snake
                || SYNONYMS.iter().any(|(name, others)| {
                    *name == ours && others.split(' ').any(|other| other == snake)
                })
        };
        if let Some(ours) = known.keys().find(|ours| means(ours) && !arguments.contains_key(*ours))
            && let Some(value) = arguments.shift_remove(&name)
        {
            arguments.insert(ours.clone(), value);
        }
    }
}

/// Words for a model, if an argument has a name that is neither in `schema` nor `unlisted`.
pub fn unknown_name(arguments: &Value, schema: &Value, unlisted: &str) -> Option<String> {
    let known = schema["properties"].as_object()?;
    let mut names = arguments.as_object()?.keys();
    let name = names.find(|name| !known.contains_key(*name) && *name != unlisted)?;
    let known: Vec<_> = known.keys().map(String::as_str).collect();
    Some(format!(
        "it does not take \"{}\", only {}",
        stratum_kit::text::ellipsis(name, 80),
        known.join(", ")
    ))
}
