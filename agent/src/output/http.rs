//! The metrics, health and JSON routes.

use crate::{
    analysis::{History, Observatory, RECENT_PAUSES, Summary},
    event::Event,
};
use axum::{
    Json, Router,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus::{Registry, TextEncoder};
use serde::{Deserialize, Serialize};
use serde_json::json;

const INDEX: &str = "\
/metrics                    Prometheus metrics
/api/v1/jvms                each observed JVM, with its summary
/api/v1/jvms/{pid}/pauses   its latest pauses
/healthz, /readyz           alive; probes attached
";

pub fn router(observatory: Observatory, registry: Registry) -> Router {
    Router::new()
        .route("/", get(INDEX))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics).with_state(registry))
        .route("/api/v1/jvms", get(jvms))
        .route("/api/v1/jvms/{pid}/pauses", get(pauses))
        .fallback(async || error(StatusCode::NOT_FOUND, "no such route; / lists them"))
        .with_state(observatory)
}

fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "error": message }))).into_response()
}

async fn ready(State(observatory): State<Observatory>) -> (StatusCode, &'static str) {
    if observatory.jvms().values().any(History::is_attached) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no probes are attached\n")
    }
}

async fn metrics(State(registry): State<Registry>) -> Response {
    match TextEncoder.encode_to_string(&registry.gather()) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
            .into_response(),
        Err(why) => error(StatusCode::INTERNAL_SERVER_ERROR, &why.to_string()),
    }
}

async fn jvms(State(observatory): State<Observatory>) -> Response {
    let jvms: Vec<Summary> = observatory.jvms().values().map(History::summary).collect();
    Json(json!({ "jvms": jvms })).into_response()
}

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Pauses {
    /// Since attach, kept or not.
    total: u64,
    pauses: Vec<Event>,
}

async fn pauses(
    State(observatory): State<Observatory>,
    pid: Result<Path<u32>, PathRejection>,
    page: Result<Query<Page>, QueryRejection>,
) -> Response {
    let (Ok(Path(pid)), Ok(Query(page))) = (pid, page) else {
        return error(StatusCode::BAD_REQUEST, "the pid and the limit must be whole numbers");
    };
    let latest = observatory.jvms().get(&pid).map(|history| {
        let recent = history.recent_pauses();
        let older = recent.len().saturating_sub(page.limit.unwrap_or(RECENT_PAUSES));
        let total = history.pause_count();
        Pauses { total, pauses: recent.iter().skip(older).cloned().collect() }
    });

    match latest {
        Some(pauses) => Json(pauses).into_response(),
        None => error(StatusCode::NOT_FOUND, "no such JVM; /api/v1/jvms lists them"),
    }
}
