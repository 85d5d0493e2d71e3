//! `profiles/NAME.FORMAT`.

use super::{
    Service,
    lane::{Coding, Content},
    question::{NoParameters, Parameters, Refusal, Subject, parameters},
};
use crate::profiles::{Export, Format};
use axum::{
    extract::{Path, State},
    http::Uri,
    response::Response,
};
use serde::Deserialize;
use store::Measure;

#[derive(Deserialize)]
pub struct File {
    file: String,
}

#[derive(Deserialize)]
struct Room {
    max_bytes: Option<usize>,
}

impl Parameters for Room {
    const NAMES: &[&str] = &["max_bytes"];
    const RULE: &str = "max_bytes must be a whole number";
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
    let (format, kind, coding) = match format {
        Format::Pprof => {
            parameters::<NoParameters>(&uri)?;
            // The format is gzipped in itself.
            (format, "application/octet-stream", Coding::Identity)
        }
        Format::Folded { .. } => {
            let Room { max_bytes } = parameters(&uri)?;
            (Format::Folded { max_bytes }, "text/plain; charset=utf-8", coding)
        }
    };
    let prepare = move || {
        let export = subject.look_up(|history| {
            Export::new(history, measure)
                .map_err(|why| Refusal::not_found(format!("unavailable: {why}")))
        })??;
        Ok(Content::new(kind, move |out| export.write(format, out)))
    };
    service.profiles.answer(coding, prepare).await
}
