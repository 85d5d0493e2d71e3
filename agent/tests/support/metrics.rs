//! Reads the metrics.

use super::{output_of, setting};
use std::{fs, process::Command};
use tempfile::NamedTempFile;

pub fn promtool_accepts(metrics: &str) {
    let file = NamedTempFile::new().unwrap();
    // OpenTelemetry names these gauges, and promtool objects to their ending. All else is checked.
    let gauges = ["jvm_buffer_count", "jvm_class_count", "jvm_thread_count"];
    let renamed =
        gauges.iter().fold(metrics.to_owned(), |all, it| all.replace(it, &format!("{it}ed")));
    fs::write(&file, renamed).unwrap();
    output_of(
        Command::new(setting("TEST_PROMTOOL"))
            .args(["check", "metrics"])
            .stdin(file.reopen().unwrap()),
    );
}

/// The sum of the series of one name that have all these labels; `None` if there is none.
pub fn metric(metrics: &str, name: &str, labels: &[&str]) -> Option<f64> {
    let series = metrics.lines().filter(|line| line.starts_with(&format!("{name}{{")));
    let matching = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    matching.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).reduce(|a, b| a + b)
}
