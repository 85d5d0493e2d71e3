#![no_main]

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use export::{
    access::{Peer, Users},
    http::guard::{Guard, Token},
};
use std::sync::LazyLock;
use store::Observatory;

const NAMES: [&str; 5] = ["authorization", "host", "referer", "origin", "sec-fetch-site"];
static USERS: LazyLock<Users> = LazyLock::new(|| Users::of(&Observatory::default()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Token::new(bytes);
    let values = bytes.split(|&byte| byte == b'\n').map(HeaderValue::from_bytes);
    let headers = NAMES.map(HeaderName::from_static).into_iter().zip(values);
    let headers = HeaderMap::from_iter(headers.filter_map(|(name, it)| Some((name, it.ok()?))));
    let guard = || Guard::new(USERS.clone());
    // No header stands in for a user.
    assert!(guard().admit("/api/v1", &headers, Peer::Unknown).is_err());
    // No header can hold a token this long.
    let token = Token::new(&vec![b'a'; bytes.len().max(1)]).ok();
    assert!(
        token.is_none() || guard().requiring(token).admit("/", &headers, Peer::User(0)).is_err()
    );
});
