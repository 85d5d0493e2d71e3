//! The page: served from the binary, or written to one file with its data.

pub mod report;

use axum::{
    Router,
    http::{HeaderName, header},
    routing::get,
};

const HTML: &str = include_str!("assets/index.html");
/// In the HTML, where the styles and scripts go.
const SLOT: &str = "<!-- styles and scripts -->";

macro_rules! assets {
    ($extension:literal: $($name:literal)*) => {
        &[$((concat!($name, $extension), include_str!(concat!("assets/", $name, $extension)))),*]
    };
}

const STYLES: &[(&str, &str)] =
    assets!(".css": "theme" "layout" "heap" "window" "details" "memory");
const SCRIPTS: &[(&str, &str)] = assets!(".js":
    "address" "answer" "bands" "boxes" "calls" "cells" "census" "changes" "dom" "ends" "feed"
    "findings" "flame" "folding" "format" "frames" "grid" "heapmap" "history" "holdings" "icicle"
    "inspector" "keys" "main" "memory" "notices" "objects" "overview" "pace" "paint" "palette"
    "parts" "pause" "picker" "player" "pointer" "queries" "rankings" "residency" "scope" "selection"
    "settings" "source" "space" "spans" "state" "stream" "tables" "timeline" "transport" "windowbar"
    "windows"
);

/// Trusted types keep any text from being parsed as HTML.
const POLICY: &str = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; \
                      require-trusted-types-for 'script'";

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let styles =
        STYLES.iter().map(|(name, _)| format!(r#"<link rel="stylesheet" href="page/{name}">"#));
    let tags = String::from_iter(styles) + r#"<script type="module" src="page/main.js"></script>"#;
    let mut router = Router::new().route("/", get((headers("html"), HTML.replace(SLOT, &tags))));
    for (kind, assets) in [("css", STYLES), ("javascript", SCRIPTS)] {
        for &(name, text) in assets {
            router = router.route(&format!("/page/{name}"), get((headers(kind), text)));
        }
    }
    router
}

fn headers(kind: &str) -> [(HeaderName, String); 4] {
    let own = "script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'";
    [
        (header::CONTENT_TYPE, format!("text/{kind}; charset=utf-8")),
        (header::CONTENT_SECURITY_POLICY, format!("{POLICY}; {own}")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        // Another release may answer on this port next.
        (header::CACHE_CONTROL, "no-cache".into()),
    ]
}
