//! `diff`: what changed from one window to another.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Asked, Parameters, Refusal, Subject},
};
use axum::{extract::State, response::Response};
use serde::Deserialize;
use store::{Instant, Window, diff::Diff};

#[derive(Deserialize)]
pub struct Windows {
    base_since: Option<Instant>,
    base_until: Option<Instant>,
    since: Option<Instant>,
    until: Option<Instant>,
    #[serde(default)]
    format: Format,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Text,
    Html,
}

impl Parameters for Windows {
    const NAMES: &[&str] = &["base_since", "base_until", "since", "until", "format"];
    const RULE: &str = "the format must be json, text or html";
}

pub async fn answer(
    State(service): State<Service>,
    subject: Subject,
    Asked(Windows { base_since, base_until, since, until, format }): Asked<Windows>,
    coding: Coding,
) -> Result<Response, Refusal> {
    let (base, window) = (Window { since: base_since, until: base_until }, Window { since, until });
    if base == window {
        return Err(Refusal::bad_request(
            "give two windows, as in base_since=10m&base_until=5m&since=5m",
        ));
    }
    let pid = subject.pid;
    let prepare = move || {
        let history = subject.history()?;
        let diff = Diff::of(&history.during(base)?, &history.during(window)?);
        let (kind, text) = match format {
            Format::Json => return Ok(Content::json(diff)),
            Format::Text => ("text/plain; charset=utf-8", crate::diff::text(&diff) + "\n"),
            Format::Html => ("text/html; charset=utf-8", crate::diff::html(&diff)),
        };
        Ok(Content::new(kind, move |out| out.write_all(text.as_bytes())))
    };
    service.profiles.answer(Some(pid), coding, prepare).await
}
