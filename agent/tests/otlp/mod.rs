//! `--otlp`, on receivers that the tests start, read with OpenTelemetry's own Python package.

mod decoded;
mod failures;
mod live;
mod receiver;
mod recorded;
mod scrapers;
mod settings;
mod tls;

use crate::support::{AGENT, Agent, number};
use decoded::Profile;
use serde_json::Value;
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

const INTERVAL: &str = "OTEL_METRIC_EXPORT_INTERVAL";

/// With none of the variables that whoever runs the tests has set.
fn agent() -> Command {
    let mut command = Command::new(AGENT);
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|it| it.starts_with("OTEL_")).for_each(|it| _ = command.env_remove(it));
    command
}

fn attach(mut command: Command, pid: u32, flags: &[&str]) -> Agent {
    command.args(["--pid", &pid.to_string(), "--listen=0", "--json"]).args(flags);
    Agent::run(&mut command, pid).ready()
}

/// Of a real JVM.
fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recording/samples/v4.gcr")
}

/// It ends once it has sent all.
fn send(file: &Path, url: &str) -> Command {
    let mut command = agent();
    command.arg("replay").arg(file).args(["--listen=0", "--duration=0s", "--otlp", url]);
    command
}

/// The log of a run that has to succeed.
fn log_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    log
}

fn total(profiles: &[Profile], kind: &str) -> u64 {
    profiles.iter().filter(|it| it.kind == kind).flat_map(|it| &it.samples).map(|it| it.value).sum()
}

fn assert_add_up_to(profiles: &[Profile], summary: &Value) {
    let bytes = number(&summary["allocation"]["sampled_bytes"]);
    let ns: u64 = summary["cpu"]["threads_ns"].as_object().unwrap().values().map(number).sum();
    assert!(bytes > 0 && ns > 0);
    assert_eq!(total(profiles, "alloc_space/bytes"), bytes);
    assert_eq!(total(profiles, "cpu/nanoseconds"), ns);
}
