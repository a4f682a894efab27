//! How often ordinary source code is taken for a secret. The sources are those of our dependencies.

use std::path::PathBuf;

use stratum_kit::Redactor;

use crate::Ratio;

pub fn in_source() -> Vec<Ratio> {
    let cargo = std::env::var_os("CARGO_HOME")
        .map_or(std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let redactor = Redactor::default();
    let mut files = 0;
    let mut masked = 0;
    for entry in ignore::Walk::new(cargo.join("registry/src")).flatten() {
        let Ok(text) = std::fs::read_to_string(entry.path()) else { continue };
        files += 1;
        let hidden = redactor.hide(&text);
        if let Some((line, _)) =
            text.lines().zip(hidden.lines()).find(|(line, hidden)| line != hidden)
        {
            masked += 1;
            println!(
                "{}: {}",
                entry.path().strip_prefix(&cargo).unwrap().display(),
                stratum_kit::text::one_line(line, 100)
            );
        }
    }
    vec![Ratio {
        what: "files with a mask / text files",
        unit: "files",
        base: files.into(),
        measured: masked.into(),
        limit: 0.01,
    }]
}
