//! Masks secrets: generously in what is stored, and precisely in what a model will work on.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex};

use bstr::{ByteSlice, Finder};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use crate::lock;

pub const MASK: &str = "[redacted]";
/// In a tool's result. No ordinary file has it, so a write that does can be refused.
pub const HIDDEN: &str = concat!("[redacted", ":secret]");
/// How far a private key reaches, where its last line is not seen.
const MAX_KEY_BYTES: usize = 16 << 10;

/// Shorter keys are placeholders such as `ollama`, and masking them would eat ordinary words.
const MIN_SECRET_LEN: usize = 8;
const LONG_PLACEHOLDERS: [&str; 7] =
    ["lm-studio", "lmstudio", "llama.cpp", "not-needed", "placeholder", "anything", "password"];

/// Group 1 or 2 is the label that stays. No match holds a quote or a backslash, so JSON stays valid.
static LABELLED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u)
        ( (?i: bearer\x20 | authorization:\x20basic\x20 | --password\x20 | --token\x20
             | (?:password|passwd|secret|token|api[_-]?key|_key) = ) (?:\\?["'])? ) [^\s"'\\&;]+
        | ( ://[^\s/:@"\\]+: ) [^\s/@"\\]+ (?<at>@)"#,
    )
    .ok()
});

/// What is a secret by its shape alone. Its groups stay.
static TOKENS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u)
        ( Bearer\x20 | Authorization:\x20Basic\x20 | (?i: vault[_-]token ) \x20* [=:] \x20* ["']? | client-key-data ["']? : \x20* ["']? ) [\w.~+/=-]{16,}
        | ( (?i: secret_?access_?key ) ["']? \x20* [=:] \x20* ["']? ) [A-Za-z0-9+/]{40}
        | ( ://[\w.%-]*: ) [\w.!*~+-] [\w.%!*~+$=^&-]{7,} (?<at>@)
        | \b (?: sk- | pypi- ) [\w-]*? [A-Za-z0-9]{16} [\w-]*
        | \b (?: [sr]k_live_ | github_pat_ | glpat- | xox[abprs]- | AIza | tvly- ) [\w-]{16,}
        | \b (?: gh[pousr]_ | hf_ | npm_ | gsk_ ) [A-Za-z0-9]{20,}
        | \b hv[sbr] \. [\w-]{24,}
        | \$ (?: 1 | 5 | 6 | 7 | y | gy | apr1 | 2[abxy] | argon2(?:i|d|id) | scrypt | pbkdf2[\w-]* ) \$ (?: [\w./=,+-]+ \$ ){1,4} [\w./+]{22,}
        | \b (?: AKIA | ASIA ) [A-Z0-9]{16}
        | \b eyJ[\w-]{10,} \. eyJ[\w-]{10,} \. [\w-]{10,}"#,
    )
    .ok()
});

static KEY_WORDS: LazyLock<Finder> = LazyLock::new(|| Finder::new("PRIVATE KEY"));

/// The edges of a private key, and its lines. The last line may be short.
static KEY_PARTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
        (?<begin> -----BEGIN[A-Z\x20]*PRIVATE\x20KEY )
        | (?<last> [A-Za-z0-9+/=]{2,} )? (?<end> (?: \r?\n (?:\d+\t)? \x20* | \\n )? -----END[A-Z\x20]*PRIVATE\x20KEY )
        | [A-Za-z0-9+/=]{24,}",
    )
    .ok()
});

/// Its clones share its secrets, so all of them mask one that is learnt later.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    secrets: Arc<Mutex<Arc<[String]>>>,
}

impl Redactor {
    /// Masks `secrets`, and text in the usual shapes of tokens and passwords.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let is_real = |secret: &String| {
            secret.len() >= MIN_SECRET_LEN && !LONG_PLACEHOLDERS.contains(&secret.as_str())
        };
        Self::of_literals(secrets.into_iter().filter(is_real))
    }

    /// Masks `literals` however short they are, also as JSON or a URL would write them.
    pub fn of_literals(literals: impl IntoIterator<Item = String>) -> Self {
        let forms =
            literals.into_iter().filter(|literal| !literal.is_empty()).flat_map(|literal| {
                let in_json = escaped(&literal);
                let in_url = url::form_urlencoded::byte_serialize(literal.as_bytes()).collect();
                [escaped(&in_json), in_json, in_url, literal]
            });
        let redactor = Self::default();
        redactor.add(forms);
        redactor
    }

    /// Also masks the secrets of `other` from now on. None is forgotten, since an old key may still work.
    pub fn learn(&self, other: &Self) {
        self.add(other.known().iter().cloned());
    }

    fn add(&self, more: impl Iterator<Item = String>) {
        let mut secrets = lock(&self.secrets);
        let mut all = Vec::from_iter(secrets.iter().cloned().chain(more).collect::<BTreeSet<_>>());
        // One secret may hold another.
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        *secrets = all.into();
    }

    fn known(&self) -> Arc<[String]> {
        Arc::clone(&lock(&self.secrets))
    }

    pub fn knows(&self, secret: &str) -> bool {
        self.known().iter().any(|known| known == secret)
    }

    /// Masks only the secrets that were given, so nothing else in `text` changes.
    pub fn mask_known(&self, text: &str) -> String {
        self.known().iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// As [`Self::mask_known`], with the mask that no tool will store.
    pub fn hide_known(&self, text: &str) -> String {
        self.known().iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.known().iter().any(|secret| text.contains(secret))
    }

    pub fn mask(&self, text: &str) -> String {
        let mut text = self.hide(text);
        // Nearly all text has no secret, and each replacement is slow to set up.
        if text.contains(HIDDEN) {
            text = text.replace(HIDDEN, MASK);
        }
        let Some(labelled) = LABELLED.as_ref().filter(|it| it.is_match(text.as_bytes())) else {
            return text;
        };
        let masked =
            labelled.replace_all(text.as_bytes(), format!("${{1}}${{2}}{MASK}${{at}}").as_bytes());
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Masks the given secrets, tokens and private keys. Code such as `password=password` stays.
    pub fn hide(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.hide_piece(text.as_bytes(), &mut 0)).into_owned()
    }

    pub fn hide_within(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_within(item)),
            Value::Object(entries) => entries.values_mut().for_each(|item| self.hide_within(item)),
            _ => {}
        }
    }

    /// For a stream that is cut between words. `key_left` carries an open private key to the next piece.
    pub fn hide_piece<'a>(&self, bytes: &'a [u8], key_left: &mut usize) -> Cow<'a, [u8]> {
        let known =
            self.known().iter().fold(Cow::from(bytes), |bytes, secret| match bytes.find(secret) {
                Some(_) => bytes.replace(secret, HIDDEN).into(),
                None => bytes,
            });
        let known = changed(hide_keys(&known, key_left)).map_or(known, Cow::Owned);
        let hide_token = |found: &Captures| {
            let part = |group| found.get(group).map_or(&[][..], |part| part.as_bytes());
            let label = [part(1), part(2), part(3)].concat();
            let token = &found[0][label.len()..];
            // A name in code after a label has no digit, and is in one case or has dots.
            let has = |kind: fn(&u8) -> bool| token.iter().any(kind);
            let is_mixed = has(u8::is_ascii_uppercase)
                && has(u8::is_ascii_lowercase)
                && !token.contains(&b'.');
            match has(u8::is_ascii_digit) || is_mixed || label.is_empty() {
                true => [&label, HIDDEN.as_bytes(), part(4)].concat(),
                false => found[0].into(),
            }
        };
        TOKENS
            .as_ref()
            .filter(|tokens| tokens.is_match(&known))
            .and_then(|tokens| changed(tokens.replace_all(&known, hide_token)))
            .map_or(known, Cow::Owned)
    }
}

/// As it is inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or(text).into()
}

/// Text with no secret is not copied, since it may be a whole file.
fn changed(text: Cow<[u8]>) -> Option<Vec<u8>> {
    if let Cow::Owned(text) = text { Some(text) } else { None }
}

/// Each line stays a line, so that numbers and diffs still fit.
fn hide_keys<'a>(bytes: &'a [u8], key_left: &mut usize) -> Cow<'a, [u8]> {
    let has_key = *key_left > 0 || KEY_WORDS.find(bytes).is_some();
    let Some(parts) = has_key.then(|| KEY_PARTS.as_ref()).flatten() else { return bytes.into() };
    // Output may start in the middle of a key.
    let first_edge = bytes
        .find("-----")
        .filter(|edge| bytes[*edge..].starts_with(b"-----END") && *edge < MAX_KEY_BYTES);
    let mut key_end = (*key_left).max(first_edge.unwrap_or(0));
    let hidden = parts.replace_all(bytes, |found: &Captures| {
        let (whole, end) = (found.get_match(), found.name("end"));
        let is_name = end.is_none()
            && whole.len() < 60
            && whole.as_bytes().iter().all(u8::is_ascii_alphabetic);
        let is_in_key = whole.start() < key_end && !is_name;
        match (found.name("begin"), end) {
            (Some(_), _) => key_end = whole.end() + MAX_KEY_BYTES,
            (_, Some(_)) => key_end = 0,
            _ => {}
        }
        match is_in_key
            && found.name("begin").is_none()
            && (end.is_none() || found.name("last").is_some())
        {
            true => [HIDDEN.as_bytes(), end.map_or(&[], |end| end.as_bytes())].concat(),
            false => whole.as_bytes().into(),
        }
    });
    *key_left = key_end.saturating_sub(bytes.len());
    hidden
}

/// Whether a file that starts with `start` is a private key.
pub fn is_private_key(start: &[u8]) -> bool {
    let first = start.trim_ascii_start().lines().next().unwrap_or_default();
    first.starts_with(b"-----BEGIN") && first.contains_str("PRIVATE KEY")
        || first.starts_with(b"PuTTY-User-Key-File")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_known_secrets_and_usual_shapes() {
        let redactor = Redactor::new(["ollama".into(), "correct-horse".into()]);
        for (text, masked) in [
            ("ollama run correct-horse", "ollama run [redacted]"),
            ("-H 'Authorization: Bearer abc.def' x", "-H 'Authorization: Bearer [redacted]' x"),
            ("PGPASSWORD=\"añil\" psql", "PGPASSWORD=\"[redacted]\" psql"),
            ("psql postgres://me:pw@db/x", "psql postgres://me:[redacted]@db/x"),
            ("echo sk-0123456789abcdefgh", "echo [redacted]"),
            ("ls task-0123456789abcdefgh", "ls task-0123456789abcdefgh"),
        ] {
            assert_eq!(redactor.mask(text), masked);
        }
    }

    #[test]
    fn a_result_loses_its_tokens_and_keeps_its_code() {
        let hide = |text: &str| Redactor::default().hide(text).replace(HIDDEN, "#");
        let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
        let key = |body: &str, newline: &str| {
            format!(
                "-----BEGIN RSA PRIVATE KEY-----{newline}{body}{newline}-----END RSA PRIVATE KEY-----"
            )
        };
        for newline in ["\n", "\r\n", "\\n", "\n7\t"] {
            let hidden = hide(&format!("{} {line}", key(&format!("{line}{newline}Ab3="), newline)));
            assert!(!hidden.contains("Ab3") && hidden.matches(line).count() == 1, "{hidden}");
        }
        assert_eq!(hide("a ghp_0123456789abcdefghijABCD b AKIAIOSFODNN7EXAMPLE"), "a # b #");
        assert_eq!(hide("postgres://app:s3cretpass@db/x"), "postgres://app:#@db/x");
        assert_eq!(hide("postgres://app:Xy7$kLm9=Qq2@db/x"), "postgres://app:#@db/x");
        assert_eq!(
            hide(&format!("\"SecretAccessKey\": \"{}\"", "wJa1/".repeat(8))),
            "\"SecretAccessKey\": \"#\""
        );
        assert_eq!(hide("> Authorization: Basic dXNlcjpzM2NyZXRwYXNz"), "> Authorization: Basic #");
        assert_eq!(
            hide(&format!("{line}\nAb3=\n-----END PRIVATE KEY-----")),
            "#\n#\n-----END PRIVATE KEY-----"
        );
        for secret in [
            "hvs.CAESIJ0123456789abcdefghijklmn",
            "$6$rounds=5000$salt$0123456789abcdefghijklmnopqrstuv./",
            "$y$j9T$salt$0123456789abcdefghijklmnopqrstuv",
            "$2b$12$0123456789abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG",
        ] {
            assert_eq!(hide(&format!("root:{secret}:19000")), "root:#:19000");
        }
        assert_eq!(hide("VAULT_TOKEN=s.0123456789abcdefghijKLMN"), "VAULT_TOKEN=#");
        assert_eq!(hide("client-key-data: LS0tLS1CRUdJTiBSU0EgUFJJ=="), "client-key-data: #");
        for code in [
            "awk '{ print $1$2$3 }' $5$a_long_name_of_a_variable_in_a_script",
            "vault_token = settings.read_the_vault_token()",
            "connect(password=password, token=token)",
            ".sk-fading-circle-spinner { }",
            "hf_hub_download_with_a_long_name()",
            "postgres://app:${PASSWORD}@db",
            "Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
            "aws_secret_access_key=settings.AWS_SECRET_ACCESS_KEY",
            "git switch sk-1234-fix-login-redirect",
            "if '-----BEGIN PRIVATE KEY-----' in pem: raise UnsupportedKeyAlgorithmException()",
            "if line == \"-----BEGIN PRIVATE KEY-----\" { parse(rest) }",
        ] {
            assert_eq!(hide(code), code);
        }
    }
}
