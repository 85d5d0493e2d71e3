//! bpftrace, on the probes that the agent uses.

use super::{agent::Agent, script};
use crate::{jvm::Jvm, process::Logged, setup::Setup};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    process::Command,
    sync::OnceLock,
    time::{Duration, Instant},
};

pub struct Bpftrace {
    process: Logged,
    /// From the exec until its probes were on.
    pub start_time: Duration,
}

impl Bpftrace {
    pub fn attach(setup: &Setup, jvm: &Jvm) -> Result<Self> {
        let probes = agents_probes(setup, jvm)?;
        let script = script::write(&jvm.own_library()?, probes)?;
        let mut command = Command::new(&setup.options.bpftrace);
        command.args(["-f", "json", "-p", &jvm.pid().to_string(), "-e", &script]);
        let start = Instant::now();
        let mut process = Logged::start(&mut command)?;
        // What BEGIN prints is read only once every probe is on.
        process.wait_for("bpftrace", |said| said.contains(r#""printf""#).then_some(()))?;
        let start_time = start.elapsed();
        // It passes over a USDT probe that it cannot find. BEGIN counts as one.
        let said = process.said()?;
        let attached = json_lines(&said).find_map(|line| line["data"]["probes"].as_u64());
        ensure!(attached > Some(probes.len() as u64), "bpftrace lacks probes:\n{script}{said}");
        Ok(Self { process, start_time })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid()
    }

    pub fn finish(mut self) -> Result<()> {
        self.process.interrupt()?;
        let said = self.process.said()?;
        // It prints no map that is empty.
        for map in [script::PAUSES, script::BYTES] {
            let is_there = json_lines(&said).any(|line| !line["data"][map].is_null());
            ensure!(is_there, "bpftrace counted nothing in {map}:\n{said}");
        }
        Ok(())
    }

    pub fn stop(mut self) -> Result<Duration> {
        self.process.interrupt()
    }
}

fn json_lines(said: &str) -> impl Iterator<Item = Value> {
    said.lines().flat_map(serde_json::from_str)
}

/// The same for every JVM of a run, as they have one JDK and one collector.
fn agents_probes(setup: &Setup, jvm: &Jvm) -> Result<&'static [String]> {
    static PROBES: OnceLock<Vec<String>> = OnceLock::new();
    if let Some(probes) = PROBES.get() {
        return Ok(probes);
    }
    let mut agent = Agent::attach(setup, jvm, &["--json"])?;
    agent.wait_for_jvms(1)?;
    let mut summary = agent.summaries()?.pop().context("the agent lists no JVM")?;
    agent.stop()?;
    let probes = serde_json::from_value(summary["probes"].take())?;
    Ok(PROBES.get_or_init(|| probes))
}
