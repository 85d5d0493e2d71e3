//! The page, and the metrics, health and JSON routes.

mod backlog;
pub(super) mod census;
mod diff;
mod events;
pub(super) mod frames;
pub mod guard;
mod heap;
mod jvms;
mod lane;
mod packed;
mod profile;
mod question;
pub(super) mod reports;

use super::page;
use axum::{Router, extract::State, http::StatusCode, response::Response, routing::get};
use lane::{Coding, Content, Lane};
use model::fault;
use prometheus::{Encoder, Registry, TextEncoder};
use question::{Asked, NoParameters, Refusal, about_jvm};
use std::io;
use store::Observatory;

const INDEX: &str = "\
/                             the page
/metrics                      Prometheus metrics
/api/v1/jvms                  each observed JVM, with its summary
/api/v1/jvms/{pid}/pauses     its pauses, and their statistics
/api/v1/jvms/{pid}/sites      its allocation sites, their lifetimes, and leak suspects
/api/v1/jvms/{pid}/methods    its hot methods
/api/v1/jvms/{pid}/findings   what is wrong with it, in plain words
/api/v1/jvms/{pid}/census     what fills its heap, and who holds it
/api/v1/jvms/{pid}/memory     its resident memory by part, now and over time
/api/v1/jvms/{pid}/heap       its heap now, as tiles
/api/v1/jvms/{pid}/frames     earlier frames of its heap, packed
/api/v1/jvms/{pid}/timeline   its pauses, cycles and heap use over time
/api/v1/jvms/{pid}/events     a stream of server-sent events
/api/v1/jvms/{pid}/profiles/  and allocation, live or cpu; and .pprof or .folded
/api/v1/jvms/{pid}/diff       what changed from base_since..base_until to since..until
/healthz, /readyz             free of faults; probes attached

pauses, sites, methods, memory, timeline and profiles take since and until: a time, or an age such as 5m.
";

/// Each kind of answer has its own lane, so that downloads hold up neither the page nor a scrape.
#[derive(Clone)]
struct Service {
    observatory: Observatory,
    registry: Registry,
    metrics: Lane,
    reports: Lane,
    profiles: Lane,
}

pub fn router(observatory: Observatory, registry: Registry) -> Router {
    let [metrics, reports, profiles] = [4 << 20, 8 << 20, 16 << 20].map(Lane::new);
    Router::new()
        .merge(page::router())
        .route("/healthz", get(health))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .route("/api/v1", get(async |_: Asked<NoParameters>| INDEX))
        .route("/api/v1/jvms", get(jvms::answer))
        .route("/api/v1/jvms/{pid}/pauses", about_jvm(reports::pauses))
        .route("/api/v1/jvms/{pid}/sites", about_jvm(reports::sites))
        .route("/api/v1/jvms/{pid}/methods", about_jvm(reports::methods))
        .route("/api/v1/jvms/{pid}/findings", about_jvm(reports::findings))
        .route("/api/v1/jvms/{pid}/census", get(census::answer).delete(census::cancel))
        .route("/api/v1/jvms/{pid}/memory", about_jvm(reports::memory))
        .route("/api/v1/jvms/{pid}/heap", get(heap::answer))
        .route("/api/v1/jvms/{pid}/frames", about_jvm(frames::frames))
        .route("/api/v1/jvms/{pid}/timeline", about_jvm(reports::timeline))
        .route("/api/v1/jvms/{pid}/diff", get(diff::answer))
        .route("/api/v1/jvms/{pid}/events", events::route())
        .route("/api/v1/jvms/{pid}/profiles/{file}", get(profile::answer))
        .fallback(async || Refusal::not_found("no such route; /api/v1 lists them"))
        .with_state(Service { observatory, registry, metrics, reports, profiles })
}

async fn health() -> (StatusCode, String) {
    match fault::check() {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

async fn ready(State(service): State<Service>) -> (StatusCode, &'static str) {
    if service.observatory.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no probes are attached\n")
    }
}

async fn scrape(
    State(Service { registry, metrics, .. }): State<Service>,
    _: Asked<NoParameters>,
    coding: Coding,
) -> Result<Response, Refusal> {
    let prepare = move || {
        let families = registry.gather();
        Ok(Content::new("text/plain; version=0.0.4; charset=utf-8", move |mut out| {
            TextEncoder.encode(&families, &mut out).map_err(io::Error::other)
        }))
    };
    metrics.answer(None, coding, prepare).await
}
