//! `/api/v1/jvms`: each JVM, with its summary.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Asked, NoParameters, Refusal},
};
use crate::analysis::{Entry, History, Observatory};
use axum::{extract::State, response::Response};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
struct List {
    jvms: Summaries,
    is_replay: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unobserved: Option<Vec<Entry>>,
}

/// Made one at a time as they are encoded: the events of all JVMs wait meanwhile.
struct Summaries(Observatory);

pub async fn answer(
    State(Service { observatory, reports, .. }): State<Service>,
    _: Asked<NoParameters>,
    coding: Coding,
) -> Result<Response, Refusal> {
    let prepare = move || {
        let unobserved =
            observatory.is_fleet().then(|| observatory.roster().unobserved().cloned().collect());
        let is_replay = observatory.is_replay();
        Ok(Content::json(List { jvms: Summaries(observatory), is_replay, unobserved }))
    };
    reports.answer(coding, prepare).await
}

impl Serialize for Summaries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(observatory) = self;
        let pids = Vec::from_iter(observatory.jvms().keys().copied());
        let summary = |pid| observatory.jvms().get(&pid).map(History::summary);
        serializer.collect_seq(pids.into_iter().filter_map(summary))
    }
}
