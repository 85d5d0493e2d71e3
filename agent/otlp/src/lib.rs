//! Sends the metrics and profiles of JVMs to an OpenTelemetry receiver, by OTLP over HTTP.
//!
//! Invariant: a live JVM's events never wait for the receiver, and what it does not get is counted.

#[cfg_attr(not(feature = "client"), path = "no_client.rs")]
mod client;
pub mod settings;

pub use client::{Exporter, Feed};
pub use settings::Settings;

use model::text::Name;

/// What is known of where a live JVM runs, besides its labels. A recording has none of it.
#[derive(Clone, Default)]
pub struct Whereabouts {
    pub host: Option<Name>,
    pub container_id: Option<Name>,
    pub pod_uid: Option<Name>,
}
