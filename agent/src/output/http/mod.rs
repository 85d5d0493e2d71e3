//! The page, and the metrics, health and JSON routes.

mod events;
pub(super) mod frames;
pub mod guard;
mod heap;
mod packed;
mod question;
pub(super) mod reports;

use super::page;
use crate::analysis::{History, Observatory, Summary};
use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus::{Registry, TextEncoder};
use question::{Refusal, about_jvm};
use serde_json::json;

const INDEX: &str = "\
/                             the page
/metrics                      Prometheus metrics
/api/v1/jvms                  each observed JVM, with its summary
/api/v1/jvms/{pid}/pauses     its latest pauses
/api/v1/jvms/{pid}/sites      its allocation sites, their lifetimes, and leak suspects
/api/v1/jvms/{pid}/methods    its hot methods
/api/v1/jvms/{pid}/findings   what is wrong with it, in plain words
/api/v1/jvms/{pid}/heap       its heap now, as tiles
/api/v1/jvms/{pid}/frames     earlier frames of its heap, packed
/api/v1/jvms/{pid}/timeline   its pauses, cycles and heap use over time
/api/v1/jvms/{pid}/events     a stream of server-sent events
/api/v1/jvms/{pid}/profiles/  and allocation, live or cpu; and .pprof or .folded
/healthz, /readyz             alive; probes attached
";

pub fn router(observatory: Observatory, registry: Registry) -> Router {
    Router::new()
        .merge(page::router())
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics).with_state(registry))
        .route("/api/v1", get(INDEX))
        .route("/api/v1/jvms", get(jvms))
        .route("/api/v1/jvms/{pid}/pauses", about_jvm(reports::pauses))
        .route("/api/v1/jvms/{pid}/sites", about_jvm(reports::sites))
        .route("/api/v1/jvms/{pid}/methods", about_jvm(reports::methods))
        .route("/api/v1/jvms/{pid}/findings", about_jvm(reports::findings))
        .route("/api/v1/jvms/{pid}/heap", get(heap::answer))
        .route("/api/v1/jvms/{pid}/frames", about_jvm(frames::frames))
        .route("/api/v1/jvms/{pid}/timeline", about_jvm(reports::timeline))
        .route("/api/v1/jvms/{pid}/events", events::route())
        .route("/api/v1/jvms/{pid}/profiles/{file}", get(reports::profile))
        .fallback(async || Refusal::not_found("no such route; /api/v1 lists them"))
        .with_state(observatory)
}

async fn ready(State(observatory): State<Observatory>) -> (StatusCode, &'static str) {
    if observatory.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no probes are attached\n")
    }
}

async fn metrics(State(registry): State<Registry>) -> Response {
    match TextEncoder.encode_to_string(&registry.gather()) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
            .into_response(),
        Err(why) => Refusal(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()).into_response(),
    }
}

async fn jvms(State(observatory): State<Observatory>) -> Response {
    // Locked for one at a time, as the events of all wait meanwhile.
    let pids = Vec::from_iter(observatory.jvms().keys().copied());
    let summary = |pid| observatory.jvms().get(pid).map(History::summary);
    let jvms: Vec<Summary> = pids.iter().filter_map(summary).collect();
    let mut answer = json!({ "jvms": jvms, "is_replay": observatory.is_replay() });
    if observatory.is_fleet() {
        answer["unobserved"] = json!(Vec::from_iter(observatory.roster().unobserved()));
    }
    Json(answer).into_response()
}
