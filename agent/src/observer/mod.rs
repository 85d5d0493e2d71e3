//! Follows one JVM: waits for it, attaches, drains and samples in turn, and lets go.

mod attached;
mod attaching;
pub(crate) mod census;
mod mapping;
mod memory;

use anyhow::{Result, bail, ensure};
pub(crate) use attached::{DRAIN_INTERVAL, Observer, until_next};
pub use attaching::Choices;
use hotspot::{Jvm, Opened};
use model::{Bus, Source};
pub use probe::Budget;
use probe::Kernel;
use process::Process;
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_RETRY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Options {
    pub duration: Option<Duration>,
    pub choices: Choices,
}

/// A JVM's events, until it exits or the duration is over.
pub struct Live {
    pub process: Process,
    pub options: Options,
}

impl Source for Live {
    type Notes = ();

    fn publish(self, bus: &mut Bus, stop: &AtomicBool) -> Result<()> {
        let Self { process, options: Options { duration, choices } } = self;
        let Some(jvm) = wait_until_started(&process, stop)? else { return Ok(()) };
        let (mut observer, vm) = Observer::attach(&process, jvm, Kernel::load()?, choices, bus)?;
        let started = Instant::now();
        observer
            .follow(vm, || stop.load(Relaxed) || duration.is_some_and(|it| started.elapsed() >= it))
    }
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
