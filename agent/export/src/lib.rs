//! The ways out: terminal, JSON lines, Prometheus, HTTP, profiles, GC logs and JFR.
//!
//! Invariant: it shows what the store has concluded, and no client can hold a JVM's events up.

pub mod access;
pub mod census;
pub mod diff;
mod findings;
pub mod format;
mod gc_log;
pub mod gcspy;
pub mod http;
mod jfr;
mod memory;
pub mod metrics;
pub mod page;
pub mod printer;
mod profile_summary;
pub mod profiles;
mod settings;
pub mod summary;
pub mod terminal;
pub mod top;
pub mod transcript;
