//! OpenSSH's own files of host keys.

use std::path::{Path, PathBuf};

use hmac::{Hmac, KeyInit, Mac};
use russh::keys::PublicKey;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use sha1::Sha1;
use stratum_kit::files;

use crate::keys::Key;

const USUAL_FILES: [&str; 3] =
    ["~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts"];

pub struct OpenSshKeys(Vec<Entry>);

impl OpenSshKeys {
    pub fn usual_files() -> Vec<PathBuf> {
        USUAL_FILES.map(|file| files::expand_tilde(Path::new(file))).into()
    }

    /// As OpenSSH does, it skips a line that it cannot read.
    pub fn read(files: &[PathBuf]) -> Self {
        Self(lines(files).filter_map(|line| line.parse().ok()).collect())
    }

    /// For whichever host: a key that has leaked is no good for any.
    pub fn revoked_in(files: &[PathBuf]) -> Vec<String> {
        let entries = lines(files)
            .filter(|line| line.starts_with("@revoked "))
            .filter_map(|line| line.parse().ok());
        entries.map(|entry: Entry| Key::of(entry.public_key()).fingerprint).collect()
    }

    /// `name` is `host`, or `[host]:port`.
    pub fn of(&self, name: &str, marker: Option<Marker>) -> impl Iterator<Item = Key> {
        let own = self.0.iter().filter(move |entry| {
            entry.marker() == marker.as_ref() && names(entry.host_patterns(), name)
        });
        own.map(|entry| Key::of(entry.public_key()))
    }
}

/// The file of `RevokedHostKeys`. `None` if it is in the binary format, or cannot be read.
pub fn listed_keys(file: &Path) -> Option<Vec<String>> {
    std::fs::read_to_string(file).ok().filter(|text| !text.starts_with("SSHKRL"))?;
    let keys = lines(&[file.into()])
        .filter_map(|line| PublicKey::from_openssh(&line).ok())
        .collect::<Vec<_>>();
    Some(keys.iter().map(|key| Key::of(key).fingerprint).collect())
}

fn lines(files: &[PathBuf]) -> impl Iterator<Item = String> {
    files.iter().flat_map(std::fs::read).flat_map(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let tidy = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        Vec::from_iter(text.trim_start_matches('\u{FEFF}').lines().map(tidy))
    })
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::Patterns(patterns) => is_match(patterns.iter().map(String::as_str), name),
        HostPatterns::HashedName { salt, hash } => Hmac::<Sha1>::new_from_slice(salt)
            .is_ok_and(|mac| mac.chain_update(name).verify_slice(hash).is_ok()),
    }
}

/// OpenSSH's patterns: `*` and `?` are wildcards, and one with `!` that matches rules the name out.
pub fn is_match<'a>(patterns: impl Iterator<Item = &'a str> + Clone, name: &str) -> bool {
    let fits = |pattern: &str| {
        let glob = globset::escape(&pattern.to_lowercase()).replace("[*]", "*").replace("[?]", "?");
        globset::Glob::new(&glob)
            .is_ok_and(|glob| glob.compile_matcher().is_match(name.to_lowercase()))
    };
    // Most are plain names, and compiling each would make a long file slow.
    let fits = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            fits(pattern)
        } else {
            pattern.eq_ignore_ascii_case(name)
        }
    };
    patterns.clone().any(fits)
        && !patterns.filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}
