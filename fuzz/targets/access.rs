#![no_main]

use agent::output::http::guard::{Guard, Token};
use axum::http::{HeaderMap, HeaderName, HeaderValue};

const NAMES: [&str; 5] = ["authorization", "host", "referer", "origin", "sec-fetch-site"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Token::new(bytes);
    let values = bytes.split(|&byte| byte == b'\n').map(HeaderValue::from_bytes);
    let headers = NAMES.map(HeaderName::from_static).into_iter().zip(values);
    let headers = HeaderMap::from_iter(headers.filter_map(|(name, it)| Some((name, it.ok()?))));
    let _ = Guard::default().refusal("/api/v1", &headers);
    // No header can hold a token this long.
    let token = Token::new(&vec![b'a'; bytes.len().max(1)]).ok();
    assert!(token.is_none() || Guard::default().requiring(token).refusal("/", &headers).is_some());
});
