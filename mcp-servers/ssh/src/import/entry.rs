//! One host's options of OpenSSH, as an entry of `ssh.hosts`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use russh::keys::ssh_key::known_hosts::Marker;
use serde_json::{Value, json};
use stratum_kit::files;

use super::Found;
use super::config::Options;
use crate::known_hosts::{self, OpenSshKeys};
use crate::proxy::expand;
use crate::settings::Settings;

const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
const CARRIED: &str = "certificatefile connecttimeout globalknownhostsfile hostkeyalias hostname identitiesonly identityagent \
    identityfile port proxycommand proxyjump revokedhostkeys serveraliveinterval user userknownhostsfile";

/// It has no jump host yet.
pub fn of(name: &str, options: &Options) -> Result<Found> {
    let host = expand(options.get("hostname").unwrap_or(name), &[('h', name.into())]);
    let port: u16 =
        options.get("port").map_or(Ok(22), str::parse).context("its Port is no number")?;
    let own_name = Settings::default().login();
    let tokens = [
        ('d', "~".into()),
        ('h', host.clone()),
        ('k', options.get("hostkeyalias").unwrap_or(name).into()),
        ('n', name.into()),
        ('p', port.to_string()),
        ('r', options.get("user").unwrap_or(&own_name).into()),
        ('u', own_name.clone()),
    ];
    let path =
        |written: &str| files::expand_tilde(Path::new(&with_variables(&expand(written, &tokens))));
    let mut notes = Vec::from_iter(options.caveat.clone());
    let mut left_out: Vec<_> = options
        .keywords
        .iter()
        .filter(|keyword| {
            !CARRIED.split_whitespace().any(|known| keyword.eq_ignore_ascii_case(known))
        })
        .cloned()
        .collect();
    let mut existing = |keyword: &str, label: &str| {
        let (found, missing): (Vec<_>, Vec<_>) = options
            .all(keyword)
            .map(path)
            .partition(|file| file.is_file() || file.with_added_extension("pub").is_file());
        left_out.extend(
            missing.iter().map(|file| format!("{label} {}, which does not exist", file.display())),
        );
        found
    };
    let mut keys = existing("identityfile", "IdentityFile");
    let certificates = existing("certificatefile", "CertificateFile");
    if options.get("identityfile").is_none() {
        keys.extend(USUAL_KEYS.map(path).into_iter().filter(|file| file.is_file()));
    }

    let own_files = ["userknownhostsfile", "globalknownhostsfile"]
        .into_iter()
        .flat_map(|keyword| options.all(keyword))
        .flat_map(str::split_whitespace);
    let own_files: Vec<PathBuf> = own_files.map(path).collect();
    let usual_files = OpenSshKeys::usual_files()
        .into_iter()
        .filter(|file| options.get("userknownhostsfile").is_none() || file.starts_with("/etc"));
    let known = OpenSshKeys::read(&Vec::from_iter(own_files.iter().cloned().chain(usual_files)));
    let known_as = match options.get("hostkeyalias") {
        Some(alias) => alias.into(),
        None if port == 22 => host.to_lowercase(),
        None => format!("[{}]:{port}", host.to_lowercase()),
    };
    let listed = options
        .get("revokedhostkeys")
        .map_or(Some(Vec::new()), |file| known_hosts::listed_keys(&path(file)));
    let revoked =
        [OpenSshKeys::revoked_in(&own_files), listed.clone().unwrap_or_default()].concat();
    let all_revoked =
        [OpenSshKeys::revoked_in(&OpenSshKeys::usual_files()), revoked.clone()].concat();
    let (bad, good): (Vec<_>, Vec<_>) =
        known.of(&known_as, None).partition(|key| all_revoked.contains(&key.fingerprint));
    notes.extend(bad.first().map(|key| format!("its key {} is revoked", key.fingerprint)));
    notes.extend(listed.is_none().then(|| {
        "no key is trusted, since RevokedHostKeys is not a readable list of public keys".into()
    }));
    let authorities = known
        .of(&known_as, Some(Marker::CertAuthority))
        .filter(|_| listed.is_some())
        .map(|key| key.fingerprint);
    let authorities: Vec<_> = authorities.collect();

    let agent = options.get("identityagent").filter(|agent| *agent != "SSH_AUTH_SOCK");
    let fields = [
        ("user", json!(options.get("user"))),
        ("port", json!(Some(port).filter(|&port| port != 22))),
        ("privateKey", json!(keys.first().map(|file| file.to_string_lossy()))),
        ("privateKeys", names(keys.get(1..).unwrap_or_default())),
        ("certificates", names(&certificates)),
        ("useAgent", json!(!options.is_none("identityagent"))),
        (
            "agentSocket",
            json!(agent.map(|agent| if agent.starts_with('$') && !agent.contains('/') {
                agent.replace(['{', '}'], "")
            } else {
                path(agent).to_string_lossy().into_owned()
            })),
        ),
        (
            "identitiesOnly",
            json!(
                options
                    .get("identitiesonly")
                    .filter(|value| ["yes", "true"].contains(&&*value.to_lowercase()))
                    .map(|_| true)
            ),
        ),
        ("proxyCommand", json!(options.get("proxycommand"))),
        ("hostKeyAlias", json!(options.get("hostkeyalias").filter(|_| !authorities.is_empty()))),
        ("hostAuthorities", json!(authorities)),
        ("revokedKeys", json!(revoked)),
        ("connectTimeout", json!(options.get("connecttimeout").and_then(milliseconds))),
        ("keepaliveInterval", json!(options.get("serveraliveinterval").and_then(milliseconds))),
    ];
    let mut entry = json!({ "host": host });
    for (name, value) in
        fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]))
    {
        entry[name] = value;
    }
    notes.extend(
        (!left_out.is_empty()).then(|| format!("not carried over: {}", left_out.join("; "))),
    );
    let key = good
        .into_iter()
        .filter(|_| listed.is_some())
        .max_by_key(|key| key.algorithm.contains("ed25519"));
    Ok(Found { alias: name.into(), host, entry, key, notes })
}

fn names(files: &[PathBuf]) -> Value {
    files.iter().map(|file| file.to_string_lossy()).collect()
}

fn with_variables(text: &str) -> String {
    std::env::vars_os().fold(text.into(), |text, (name, value)| {
        text.replace(&format!("${{{}}}", name.display()), &value.to_string_lossy())
    })
}

/// Of a time such as `90` or `1m30s`. `None` for zero, which turns a thing off.
fn milliseconds(time: &str) -> Option<u64> {
    let time = time.to_lowercase();
    let seconds = time.split_inclusive(char::is_alphabetic).map(|part| {
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
        let (count, unit) = units
            .into_iter()
            .find_map(|(letter, unit)| Some((part.strip_suffix(letter)?, unit)))
            .unwrap_or((part, 1));
        Some(u64::from(count.parse::<u32>().ok()?) * unit * 1000)
    });
    seconds.sum::<Option<u64>>().filter(|time| *time > 0)
}
