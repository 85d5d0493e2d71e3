//! The ways out: terminal, JSON lines, Prometheus and HTTP.

pub mod format;
pub mod http;
pub mod metrics;
pub mod printer;
pub mod summary;
pub mod terminal;
