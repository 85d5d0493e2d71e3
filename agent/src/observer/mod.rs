//! Follows one JVM: waits for it, attaches, drains and samples in turn, and lets go.

mod attached;
mod attaching;
mod duty;
mod mapping;

use anyhow::{Result, bail, ensure};
pub(crate) use attached::Observer;
pub(crate) use attaching::Choices;
pub use duty::Budget;
use hotspot::{Jvm, Opened, Sampling, Usdt};
use model::Bus;
use probe::Kernel;
use process::Process;
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_RETRY: Duration = Duration::from_millis(50);

pub struct Options {
    pub duration: Option<Duration>,
    pub usdt: Usdt,
}

/// Publishes the JVM's events until it exits, the duration is over, or `stop` is set.
pub fn observe(
    process: &Process,
    options: &Options,
    bus: &mut Bus,
    stop: &AtomicBool,
) -> Result<()> {
    observe_sampling(process, options, Sampling::default(), bus, stop)
}

/// As [`observe`], at chosen intervals.
pub fn observe_sampling(
    process: &Process,
    options: &Options,
    sampling: Sampling,
    bus: &mut Bus,
    stop: &AtomicBool,
) -> Result<()> {
    observe_within(process, options, sampling, Budget::usual_for(sampling), bus, stop)
}

/// As [`observe_sampling`], with a chosen budget.
pub fn observe_within(
    process: &Process,
    options: &Options,
    sampling: Sampling,
    budget: Budget,
    bus: &mut Bus,
    stop: &AtomicBool,
) -> Result<()> {
    let Some(jvm) = wait_until_started(process, stop)? else { return Ok(()) };
    let choices = Choices { usdt: options.usdt, sampling, budget };
    let (mut observer, vm) = Observer::attach(process, jvm, Kernel::load()?, choices, bus)?;
    let started = Instant::now();
    observer.follow(vm, || {
        stop.load(Relaxed) || options.duration.is_some_and(|duration| started.elapsed() >= duration)
    })
}

fn wait_until_started(process: &Process, stop: &AtomicBool) -> Result<Option<Jvm>> {
    let (pid, since) = (process.pid(), Instant::now());
    let mut said = false;
    while !stop.load(Relaxed) {
        let opened = Jvm::open(process);
        ensure!(
            process.has_outlived(&opened),
            "process {pid} exited before it could be attached to"
        );
        match opened? {
            Opened::Running(jvm) => return Ok(Some(*jvm)),
            Opened::Starting if since.elapsed() > START_TIMEOUT => bail!(
                "the JVM (pid {pid}) has not finished starting in {} s; try again once it has",
                START_TIMEOUT.as_secs()
            ),
            Opened::Starting if !std::mem::replace(&mut said, true) => {
                log::info!("process {pid} is still starting; waiting for its JVM");
            }
            Opened::Starting => thread::sleep(START_RETRY),
        }
    }
    Ok(None)
}
