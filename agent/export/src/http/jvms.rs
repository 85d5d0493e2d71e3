//! `/api/v1/jvms`: each JVM that the client may see, with its summary.

use super::{
    Service,
    lane::{Coding, Content},
    question::{Asked, NoParameters, Refusal},
};
use crate::access::Viewer;
use axum::{extract::State, response::Response};
use serde::{Serialize, Serializer};
use store::{Entry, Observatory};

#[derive(Serialize)]
struct List {
    jvms: Summaries,
    is_replay: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unobserved: Option<Vec<Entry>>,
}

/// Made one at a time as they are encoded.
struct Summaries(Observatory, Viewer);

pub async fn answer(
    State(Service { observatory, reports, .. }): State<Service>,
    _: Asked<NoParameters>,
    viewer: Viewer,
    coding: Coding,
) -> Result<Response, Refusal> {
    let prepare = move || {
        let unobserved = observatory.is_fleet().then(|| {
            let roster = observatory.roster();
            roster.unobserved().filter(|it| viewer.may_see(&observatory, it.pid)).cloned().collect()
        });
        let is_replay = observatory.is_replay();
        Ok(Content::json(List { jvms: Summaries(observatory, viewer), is_replay, unobserved }))
    };
    reports.answer(None, coding, prepare).await
}

impl Serialize for Summaries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(observatory, viewer) = self;
        let visible = observatory.histories().filter(|it| viewer.may_see(observatory, it.pid()));
        serializer.collect_seq(visible.map(|history| history.summary()))
    }
}
