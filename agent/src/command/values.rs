//! The values that flags take.

use serde::Serialize;
use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    time::Duration,
};

/// `None` is off.
#[derive(Clone, Copy)]
pub struct OrOff<T>(pub Option<T>);

fn or_off<T>(
    text: &str,
    parse: impl FnOnce(&str) -> Option<T>,
    advice: &str,
) -> Result<OrOff<T>, String> {
    match &*text.trim().to_lowercase() {
        "off" => Ok(OrOff(None)),
        text => parse(text).map(|value| OrOff(Some(value))).ok_or_else(|| advice.into()),
    }
}

/// In powers of 1024, as the JVM's own flags are.
pub(super) fn bytes(text: &str) -> Option<u64> {
    parse_size::Config::new().with_binary().parse_size(text.trim()).ok()
}

pub fn parse_size(text: &str) -> Result<OrOff<u64>, String> {
    let parse = |text: &str| bytes(text).filter(|bytes| (1..=1 << 30).contains(bytes));
    or_off(text, parse, "give a size from 1 to 1g, such as 512k, or `off`")
}

/// A limit of disk space.
pub fn parse_total(text: &str) -> Result<u64, &'static str> {
    bytes(text).filter(|&it| it >= 1 << 20).ok_or("give a size of 1m or more, such as 2g")
}

/// What the JSON calls a variant, which flags and files' names do too.
pub fn json_name(variant: &impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

pub fn parse_tick(text: &str) -> Result<OrOff<Duration>, String> {
    let range = Duration::from_millis(1)..=Duration::from_secs(10);
    let parse =
        |text: &str| humantime::parse_duration(text).ok().filter(|time| range.contains(time));
    or_off(text, parse, "give a time from 1ms to 10s, or `off`")
}

/// The sign is required, as 0.5 could mean a half.
pub fn parse_share(text: &str) -> Result<OrOff<f64>, String> {
    let parse = |text: &str| {
        let percent: f64 = text.strip_suffix('%')?.trim_end().parse().ok()?;
        (0.01..=100.0).contains(&percent).then_some(percent / 100.0)
    };
    or_off(text, parse, "give a share from 0.01% to 100%, such as 0.5%, or `off`")
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or("give a port, or a host and port such as 127.0.0.1:9847".into())
}
