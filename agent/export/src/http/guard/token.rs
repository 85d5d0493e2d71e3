//! The secret that a listener can require.

use super::text;
use anyhow::{Result, ensure};
use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use subtle::ConstantTimeEq;

/// Not `Debug`, so that no log can hold it.
pub struct Token(Vec<u8>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Bearer,
    Basic,
}

impl Token {
    pub const MAX_BYTES: usize = 4096;

    /// From text as an editor saves it. No error repeats the text.
    pub fn new(text: &[u8]) -> Result<Self> {
        ensure!(text.len() <= Self::MAX_BYTES, "it is longer than {} bytes", Self::MAX_BYTES);
        let token = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
        ensure!(!token.is_empty(), "it is empty");
        ensure!(token.iter().all(u8::is_ascii_graphic), "it is not one word of ASCII text");
        Ok(Self(token.into()))
    }

    /// How the request gives this token, if it does.
    pub(super) fn given_in(&self, headers: &HeaderMap) -> Option<Scheme> {
        let (scheme, credentials) = text(headers, "authorization")?.split_once(' ')?;
        let (scheme, given) = match &*scheme.to_ascii_lowercase() {
            "bearer" => (Scheme::Bearer, credentials.trim().into()),
            "basic" => {
                let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
                (Scheme::Basic, pair.splitn(2, |&byte| byte == b':').nth(1)?.to_vec())
            }
            _ => return None,
        };
        bool::from(given.ct_eq(&self.0)).then_some(scheme)
    }
}
