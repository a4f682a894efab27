//! A server's base URL, and whether it leads off the user's own network.

use std::fmt;

use anyhow::{Context, Result};
use stratum_kit::net;
use url::Url;

#[derive(Clone, Debug)]
pub struct Address(Url);

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.with_context(|| {
            format!("\"{text}\" is not a base URL; write one like http://localhost:11434/v1")
        })?;
        let path =
            url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(&path);
        Ok(Self(url))
    }

    /// A path of the OpenAI API.
    pub fn api(&self, path: &str) -> Url {
        self.below(self.0.path(), path)
    }

    /// A path of the server's own API, which sits beside `/v1`.
    pub fn native(&self, path: &str) -> Url {
        self.below(self.0.path().trim_end_matches("/v1"), path)
    }

    fn below(&self, base: &str, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", base.trim_end_matches('/')));
        url
    }

    pub fn client_builder(&self) -> reqwest::ClientBuilder {
        let mut builder =
            reqwest::Client::builder().user_agent(concat!("stratum/", env!("CARGO_PKG_VERSION")));
        if self.is_loopback() {
            builder = builder.no_proxy();
        }
        if self.0.scheme() == "http" && self.is_private() {
            // Reading the system's certificates would take longer than the rest of start-up.
            builder = builder.tls_certs_only([]);
        }
        builder
    }

    pub fn is_loopback(&self) -> bool {
        net::is_loopback(&self.0)
    }

    /// Judged by the address as written.
    pub fn is_private(&self) -> bool {
        net::looks_private(&self.0)
    }

    /// A public-looking name may lead to a private address, or resolve only while a VPN is up.
    pub async fn is_surely_public(&self) -> bool {
        let host = (self.0.host_str().unwrap_or_default(), 0);
        !self.is_private()
            && (net::literal(&self.0).is_some()
                || tokio::net::lookup_host(host)
                    .await
                    .is_ok_and(|mut found| found.all(|address| !net::is_private(address.ip()))))
    }
}

/// Without credentials or query, which may hold a key.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}{}",
            self.0.origin().ascii_serialization(),
            self.0.path().trim_end_matches('/')
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_a_base_url_as_people_paste_it() {
        for pasted in ["http://h/x/v1", "http://h/x/v1/", " http://h/x/v1/chat/completions"] {
            let address = Address::parse(pasted).unwrap();
            assert_eq!(address.api("models").as_str(), "http://h/x/v1/models");
            assert_eq!(address.native("props").as_str(), "http://h/x/props");
        }
        assert_eq!(Address::parse("https://me:pw@h/v1?key=k").unwrap().to_string(), "https://h/v1");
        assert!(Address::parse("localhost:11434").is_err());
    }
}
