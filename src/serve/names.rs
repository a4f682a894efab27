//! Whether a request says that it is for this machine.

use std::net::{IpAddr, SocketAddr};

use url::{Host, Url};

pub struct Names {
    pub bound: IpAddr,
    pub others: Vec<String>,
}

impl Names {
    /// A web page can make its own name lead here, and its Host and Origin then give it away.
    pub fn is_local(&self, host: &str, origin: Option<&str>) -> bool {
        let is_ours = |url: &str, any_address: bool| {
            let ip: IpAddr = match Url::parse(url).ok().as_ref().and_then(Url::host) {
                Some(Host::Ipv4(ip)) => ip.into(),
                Some(Host::Ipv6(ip)) => ip.into(),
                Some(Host::Domain(name)) => {
                    return name == "localhost"
                        || self.others.iter().any(|known| known.eq_ignore_ascii_case(name));
                }
                None => return false,
            };
            any_address
                || ip.is_loopback()
                || ip == self.bound
                || self.others.contains(&ip.to_string())
        };
        // The usual host needs no URL parser, which is slow.
        let is_loopback = host.parse().is_ok_and(|address: SocketAddr| address.ip().is_loopback());
        (is_loopback || is_ours(&format!("http://{host}"), self.bound.is_unspecified()))
            && origin.is_none_or(|origin| is_ours(origin, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_its_own_names_from_foreign_ones() {
        for (bound, host, origin, expected) in [
            ("127.0.0.1", "localhost:80", None, true),
            ("127.0.0.1", "[::1]:80", Some("http://127.0.0.1:6274"), true),
            ("127.0.0.1", "Desk.lan", None, true),
            ("127.0.0.1", "203.0.113.7", None, false),
            ("127.0.0.1", "203.0.113.7:80", None, false),
            ("127.0.0.1", "127.0.0.1:80", Some("http://example.com"), false),
            ("127.0.0.1", "localhost.example.com", None, false),
            ("127.0.0.1", "localhost", Some("null"), false),
            ("127.0.0.1", "", None, false),
            ("0.0.0.0", "192.168.1.9:80", None, true),
            ("0.0.0.0", "192.168.1.9:80", Some("http://203.0.113.7"), false),
            ("0.0.0.0", "example.com", None, false),
        ] {
            let names = Names { bound: bound.parse().unwrap(), others: vec!["desk.lan".into()] };
            assert_eq!(names.is_local(host, origin), expected, "{bound} {host} {origin:?}");
        }
    }
}
