//! What Grafana Alloy and Parca ask of the route `profiles`, and what they need in its answer.

use super::{agent, sample};
use crate::support::{Agent, output_of, setting};
use regex::Regex;
use std::{fs, process::Command};
use tempfile::NamedTempFile;

#[test]
fn a_scraped_profile_has_a_period_and_only_a_stretch_of_time_has_a_duration() {
    let mut command = agent();
    command.arg("replay").arg(sample()).arg("--listen=0").env("AGENT_TOKEN", "t0ken");
    let (agent, file) = (Agent::run(&mut command, 3757), NamedTempFile::new().unwrap());
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let scrape = |below: &str| {
        let request = client.get(agent.url() + &agent.route(&format!("profiles/{below}")));
        // A token makes any name of the host good, such as a Service's.
        let request = request.header("Authorization", "Bearer t0ken").header("Host", "gc.example");
        let answer = request.header("Accept-Encoding", "gzip").call().unwrap();
        assert_eq!(answer.headers().get("content-encoding"), None, "Go would unpack it twice");
        assert_eq!(answer.headers()["content-type"], "application/octet-stream");
        fs::write(&file, answer.into_body().read_to_vec().unwrap()).unwrap();
        let mut pprof = Command::new(setting("TEST_PPROF"));
        output_of(pprof.args(["-symbolize=none", "-raw"]).arg(file.path()))
    };
    for (below, period, types, has_duration) in [
        ("cpu.pprof?seconds=14", "cpu nanoseconds", "samples/count cpu/nanoseconds", true),
        ("allocation.pprof?seconds=14", "space bytes", "alloc_objects/count alloc_space/", true),
        ("live.pprof", "space bytes", "inuse_objects/count inuse_space/bytes", false),
    ] {
        let raw = scrape(below);
        assert!(raw.contains(&format!("PeriodType: {period}")) && raw.contains(types), "{raw}");
        assert_eq!(raw.contains("Duration:"), has_duration, "{raw}");
    }

    // Parca shows ticks as their count times the period.
    let raw = scrape("cpu.pprof?seconds=14");
    let sum = |pattern: &str| {
        let pattern = Regex::new(pattern).unwrap();
        pattern.captures_iter(&raw).map(|it| it[1].parse::<u64>().unwrap()).sum::<u64>()
    };
    let [period, ticks, ns] =
        [r"Period: (\d+)", r"(?m)^ +(\d+) +\d+:", r"(?m)^ +\d+ +(\d+):"].map(sum);
    assert!(ticks > 0 && (period * ticks).abs_diff(ns) <= ticks, "{raw}");
}
