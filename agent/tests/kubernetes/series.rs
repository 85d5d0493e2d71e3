//! Reads what an agent says of a node's JVMs.

use super::cluster::patiently;
use crate::support::metrics::metric;
use std::collections::BTreeSet;

pub const COLLECTIONS: &str = "jvm_gc_duration_seconds_count";

/// An agent's address.
pub struct Scraper(pub String);

impl Scraper {
    /// `None` if nothing listens.
    pub fn get(&self, path: &str, token: Option<&str>) -> Option<(u16, String)> {
        let client = ureq::Agent::config_builder().http_status_as_error(false).build().new_agent();
        let mut request = client.get(format!("{}{path}", self.0));
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call().ok()?;
        Some((response.status().as_u16(), response.into_body().read_to_string().ok()?))
    }

    pub fn metrics(&self) -> String {
        self.get("/metrics", None).expect("the agent answers").1
    }

    /// Waits until the series of a name with these labels, given as `a=b c=d`, sum to `value`.
    pub fn expect(&self, name: &str, labels: &str, value: u32) {
        patiently(&format!("{name} with {labels} to be {value}"), || {
            (self.sum(name, labels) == Some(value.into())).then_some(())
        });
    }

    pub fn sum(&self, name: &str, labels: &str) -> Option<f64> {
        let quoted = |label: &str| label.replace('=', "=\"") + "\"";
        let labels = Vec::from_iter(labels.split_whitespace().map(quoted));
        metric(&self.metrics(), name, &Vec::from_iter(labels.iter().map(String::as_str)))
    }

    /// Waits until a JVM is attached to and has these labels, and returns its pid.
    pub fn attached(&self, labels: &str) -> u32 {
        let name = "jvm_memory_committed_bytes";
        patiently(&format!("a JVM with {labels}"), || self.sum(name, labels));
        let metrics = self.metrics();
        let pids = metrics.lines().filter_map(|line| line.split_once("pid=\"")?.1.split_once('"'));
        let pids = BTreeSet::from_iter(pids.map(|(pid, _)| pid));
        let mut pids = pids.into_iter();
        let pid = pids.find(|pid| self.sum(name, &format!("{labels} pid={pid}")).is_some());
        pid.unwrap().parse().unwrap()
    }
}
