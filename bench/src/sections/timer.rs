//! What the agent's timer takes from whatever is running. It ticks on every core, so it slows the
//! unobserved twin too, and comparing twins cannot show it.

use crate::{
    bpf::{self, Programs},
    jvm::Jvm,
    observer::agent::Agent,
    report,
    setup::Setup,
    stats::Mean,
    workloads::steady,
};
use anyhow::{Result, ensure};
use procfs::{CpuInfo, Current};
use serde::Serialize;
use std::{
    ops::Range,
    sync::OnceLock,
    thread::sleep,
    time::{Duration, Instant},
};

/// A shorter gap between two readings of the clock is the reading. A longer one is another thread.
const INTERRUPT: Range<Duration> = Duration::from_nanos(500)..Duration::from_micros(100);

#[derive(Serialize)]
pub struct Timer {
    /// For each trial: the interrupt, and a program that returns at once.
    tick_ns: Vec<f64>,
    /// On each core, by default.
    pub ticks_per_second: f64,
}

impl Timer {
    pub fn get(setup: &Setup) -> Result<&'static Self> {
        static TIMER: OnceLock<Timer> = OnceLock::new();
        if let Some(timer) = TIMER.get() {
            return Ok(timer);
        }
        let timer = Self::measure(setup)?;
        report::save(setup, "timer", &timer)?;
        Ok(TIMER.get_or_init(|| timer))
    }

    pub fn tick_ns(&self) -> Mean {
        Mean::of(self.tick_ns.iter().copied())
    }

    /// Of a busy core's time.
    pub fn share(&self) -> Mean {
        self.tick_ns().times(self.ticks_per_second / 1e9)
    }

    fn measure(setup: &Setup) -> Result<Self> {
        eprintln!("==> The timer's interrupt");
        let jvm = Jvm::start(setup, &steady("-Xmx16m Driver idle"))?;
        let length = setup.seconds(0.25);
        let mut tick_ns = Vec::new();
        for _ in 0..setup.rounds() * 2 {
            let without = interrupted_ns_per_second(length);
            let agent = Agent::attach(setup, &jvm, &["--cpu-interval=1ms"])?;
            let ticks_per_second = 1000.0;
            tick_ns.push((interrupted_ns_per_second(length) - without) / ticks_per_second);
            agent.stop()?;
        }
        Ok(Self { tick_ns, ticks_per_second: default_rate(setup, &jvm)? })
    }
}

/// Spins on the clock, and adds up the gaps.
fn interrupted_ns_per_second(length: Duration) -> f64 {
    let (mut last, mut lost, mut on_core) = (Instant::now(), Duration::ZERO, Duration::ZERO);
    while on_core < length {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut last, now);
        if INTERRUPT.contains(&gap) {
            lost += gap;
        }
        if gap < INTERRUPT.end {
            on_core += gap;
        }
    }
    lost.as_nanos() as f64 / on_core.as_secs_f64()
}

fn default_rate(setup: &Setup, jvm: &Jvm) -> Result<f64> {
    let _counting = bpf::count_runs()?;
    let agent = Agent::attach(setup, jvm, &[])?;
    let (start, before) = (Instant::now(), Programs::of(agent.pid())?);
    sleep(setup.window());
    let (length, runs) = (start.elapsed(), Programs::of(agent.pid())?.since(&before));
    agent.stop()?;
    let ticks = bpf::total(&runs.timers).count;
    ensure!(ticks > 0.0, "the agent's timer never ticked");
    Ok(ticks / length.as_secs_f64() / CpuInfo::current()?.num_cores() as f64)
}
