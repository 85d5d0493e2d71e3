//! `profiles/NAME.FORMAT`.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Parameters, Refusal, Subject, parameters},
};
use crate::profiles::{Export, Format};
use axum::{
    extract::{Path, State},
    http::{HeaderName, Uri},
    response::Response,
};
use jiff::Timestamp;
use serde::Deserialize;
use std::time::Duration;
use store::{Coverage, Instant, Measure, Window};
use tokio::time::sleep;

const MAX_SECONDS: u64 = 3600;
const SECOND: Duration = Duration::from_secs(1);
/// By then, the samples of a moment have come.
const DRAIN: Duration = Duration::from_millis(100);
/// For events that are late. `go tool pprof` waits 5 s longer than it has asked for.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
pub struct File {
    file: String,
}

#[derive(Deserialize)]
struct Extent {
    since: Option<Instant>,
    until: Option<Instant>,
    seconds: Option<u64>,
    max_bytes: Option<usize>,
}

impl Parameters for Extent {
    const NAMES: &[&str] = &["since", "until", "seconds", "max_bytes"];
    const RULE: &str = "seconds and max_bytes must be whole numbers";
}

pub async fn answer(
    State(service): State<Service>,
    subject: Subject,
    Path(File { file }): Path<File>,
    uri: Uri,
    coding: Coding,
) -> Result<Response, Refusal> {
    let (name, extension) = file.split_once('.').unwrap_or_default();
    let measure = Measure::ALL.into_iter().find(|measure| measure.name() == name);
    let format = Format::ALL.into_iter().find(|format| format.extension() == extension);
    let (Some(measure), Some(format)) = (measure, format) else {
        return Err(Refusal::not_found("no such profile; /api/v1 lists them"));
    };
    let Extent { since, until, seconds, max_bytes } = parameters(&uri)?;
    let (format, kind, coding) = match format {
        Format::Pprof if max_bytes.is_some() => {
            return Err(Refusal::bad_request("`max_bytes` is only for folded profiles"));
        }
        // The format is gzipped in itself.
        Format::Pprof => (format, "application/octet-stream", Coding::Identity),
        Format::Folded { .. } => {
            (Format::Folded { max_bytes }, "text/plain; charset=utf-8", coding)
        }
    };
    let unavailable = |why: &str| Refusal::not_found(format!("unavailable: {why}"));
    let window = match (seconds, Window { since, until }) {
        (None, window) => window,
        (Some(seconds @ 1..=MAX_SECONDS), Window::WHOLE) => {
            let why = subject.history()?.vm().unavailable.get(&measure.figure()).cloned();
            why.map_or(Ok(()), |why| Err(unavailable(&why)))?;
            next(Duration::from_secs(seconds), &subject).await?
        }
        (Some(_), _) => {
            let rule =
                format!("give `seconds` from 1 to {MAX_SECONDS}, and without since and until");
            return Err(Refusal::bad_request(rule));
        }
    };
    let pid = subject.pid;
    let prepare = move || {
        let export =
            Export::new(&subject.history()?.during(window)?, measure).map_err(unavailable)?;
        let Coverage { since, until, observed_ns, .. } = export.window;
        let mut content = Content::new(kind, move |out| export.write(format, out));
        let texts = [since.to_string(), until.to_string(), observed_ns.to_string()];
        for (name, text) in
            ["window-since", "window-until", "window-observed-ns"].into_iter().zip(texts)
        {
            content
                .headers
                .extend(text.parse().map(|value| (HeaderName::from_static(name), value)));
        }
        Ok(content)
    };
    service.profiles.answer(Some(pid), coding, prepare).await
}

/// Waits out the window that begins with this second. If nothing more can come, it is the last such.
async fn next(length: Duration, subject: &Subject) -> Result<Window, Refusal> {
    let can_come =
        || Ok::<_, Refusal>(subject.history()?.is_attached() && !subject.observatory.is_replay());
    if !can_come()? {
        return Ok(Window { since: Some(Instant::Ago(length)), until: None });
    }
    let since = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let (until, began) = (since + length, std::time::Instant::now());
    while can_come()?
        && subject.history()?.latest() < until + DRAIN
        && began.elapsed() < length + PATIENCE
    {
        sleep(if began.elapsed() + 2 * SECOND < length { SECOND } else { DRAIN }).await;
    }
    Ok(Window::between(since, until))
}
