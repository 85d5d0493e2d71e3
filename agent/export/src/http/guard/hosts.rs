//! Stops DNS rebinding, in which a site points its own name at the agent's address.

use super::text;
use axum::http::{HeaderMap, uri::Authority};
use std::{net::IpAddr, str::FromStr};

/// In lower case, with no port and no final dot.
#[derive(Clone, Debug, PartialEq)]
pub struct HostName(String);

impl HostName {
    pub(super) fn of(authority: &Authority) -> Self {
        Self(authority.host().trim_end_matches('.').to_ascii_lowercase())
    }

    /// Whether no stranger's DNS server has a say in where it leads.
    fn is_fixed(&self) -> bool {
        self.0.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.0.rsplit('.').next() == Some("localhost")
            || self.0.as_bytes().eq_ignore_ascii_case(rustix::system::uname().nodename().to_bytes())
    }
}

impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let authority = name.trim().parse().ok().filter(|_| !name.contains(['*', '@']));
        (authority.as_ref().map(Self::of).filter(|name| !name.0.is_empty()))
            .ok_or("give a host's whole name, such as gc.example.com, with no scheme or wildcard")
    }
}

pub fn check(headers: &HeaderMap, allowed: &[HostName]) -> Result<(), &'static str> {
    // Every browser sends one.
    let Some(host) = text(headers, "host") else { return Ok(()) };
    match host.parse::<HostName>() {
        Ok(name) if name.is_fixed() || allowed.contains(&name) => Ok(()),
        _ => {
            Err("the agent does not know this host name as its own; use its IP address, or start \
                  it with --allow-host NAME or with a token")
        }
    }
}
