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
        let script = script::write(&jvm.own_library()?, agents_probes(setup, jvm)?)?;
        let mut command = Command::new(&setup.options.bpftrace);
        command.args(["-f", "json", "-p", &jvm.pid().to_string(), "-e", &script]);
        let start = Instant::now();
        let mut process = Logged::start(&mut command)?;
        // What BEGIN prints is read only once every probe is on.
        process.wait_for("bpftrace", |said| said.contains(r#""printf""#).then_some(()))?;
        Ok(Self { process, start_time: start.elapsed() })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid()
    }

    pub fn finish(mut self) -> Result<()> {
        self.process.interrupt()?;
        let said = self.process.said()?;
        let lines = Vec::from_iter(said.lines().flat_map(serde_json::from_str::<Value>));
        // It prints no map that is empty.
        for map in [script::PAUSES, script::BYTES] {
            let is_there = lines.iter().any(|line| !line["data"][map].is_null());
            ensure!(is_there, "bpftrace counted nothing in {map}:\n{said}");
        }
        Ok(())
    }

    pub fn stop(mut self) -> Result<Duration> {
        self.process.interrupt()
    }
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
