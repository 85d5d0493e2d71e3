//! The ways out: terminal, JSON lines, Prometheus, HTTP and profiles.

pub mod access;
mod findings;
pub mod format;
pub mod gcspy;
pub mod http;
pub mod metrics;
pub mod page;
pub mod printer;
mod profile_summary;
pub mod profiles;
pub mod summary;
pub mod terminal;
pub mod top;
