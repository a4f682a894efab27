//! Who may use the page. A link holds a code that works once, and the page trades it for the token.
//!
//! A link shows in the browser's arguments, where the agent could read it and approve its own calls.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use stratum_kit::{Redactor, lock};
use subtle::ConstantTimeEq;
use url::{Host, Url};
use uuid::Uuid;

const CODE_TIME: Duration = Duration::from_secs(10 * 60);

pub struct Access {
    token: String,
    /// Each with the time that it expires.
    codes: Mutex<Vec<(String, Instant)>>,
}

impl Access {
    pub fn new(redactor: &Redactor) -> Self {
        let token = secret();
        redactor.learn(&Redactor::new([token.clone()]));
        Self { token, codes: Mutex::default() }
    }

    pub fn new_code(&self) -> String {
        let code = secret();
        lock(&self.codes).push((code.clone(), Instant::now() + CODE_TIME));
        code
    }

    pub(super) fn redeem(&self, given: &str, now: Instant) -> Option<&str> {
        let mut codes = lock(&self.codes);
        let (_, expires) = codes.extract_if(.., |(code, _)| is_same(code, given)).next()?;
        (now < expires).then_some(&self.token)
    }

    pub(super) fn admits(&self, given: &str) -> bool {
        is_same(&self.token, given)
    }
}

/// Another site can make its own name lead here, and its Host then gives it away.
pub fn is_loopback(host: &str) -> bool {
    let is_plain = host.chars().all(|char| char.is_ascii_alphanumeric() || ".:[]".contains(char));
    is_plain
        && Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        })
}

/// Over 256 random bits.
fn secret() -> String {
    [(); 3].map(|()| Uuid::new_v4().simple().to_string()).concat()
}

fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_expires() {
        let access = Access::new(&Redactor::default());
        let (used, late, now) = (access.new_code(), access.new_code(), Instant::now());
        assert!(!access.admits(&used));
        assert!(access.redeem(&used, now).is_some_and(|token| access.admits(token)));
        assert_eq!(
            [
                access.redeem(&used, now),
                access.redeem(&late, now + CODE_TIME),
                access.redeem("", now)
            ],
            [None; 3]
        );
    }

    #[test]
    fn only_a_loopback_name_is_ours() {
        for host in ["127.0.0.1:80", "localhost:7070", "[::1]:80"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in [
            "",
            "localhost.example.com",
            "203.0.113.7",
            "0.0.0.0",
            "a@localhost",
            "localhost/; script-src *",
        ] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
