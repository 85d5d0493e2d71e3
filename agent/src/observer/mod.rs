//! Follows one JVM: waits for it, attaches, drains and samples in turn, and lets go.

mod attached;
mod attaching;
pub(crate) mod census;
mod mapping;
mod memory;
mod polled;
mod probed;

use anyhow::{Result, bail, ensure};
pub(crate) use attached::{DRAIN_INTERVAL, Observer, until_next};
pub use attaching::Choices;
use hotspot::{Jvm, Opened};
use log::Level;
use model::{Bus, Source};
use parking_lot::Mutex;
pub use probe::Budget;
use probe::{Kernel, Program};
use process::Process;
use std::{
    sync::{
        Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The rest between two tries is a tenth of the wait so far, within these.
const START_RETRY: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(50));

pub const NO_PROGRAMS: &str = "no eBPF program can be loaded; use sudo, or see `agent doctor`";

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

/// The same, for one that was started to be observed.
pub struct Launched<'a> {
    pub process: &'a Process,
    pub options: Options,
    /// From [`load_ahead`], unless another JVM has taken it.
    pub kernel: &'a Mutex<Option<Kernel>>,
}

impl Source for Live {
    type Notes = ();

    fn publish(self, bus: &mut Bus, stop: &AtomicBool) -> Result<()> {
        let Self { process, options } = self;
        let Some(jvm) = wait_until_started(&process, Level::Info, stop)? else { return Ok(()) };
        follow(&process, jvm, load_kernel(), options, bus, stop)
    }
}

impl Source for Launched<'_> {
    type Notes = ();

    fn publish(self, bus: &mut Bus, stop: &AtomicBool) -> Result<()> {
        let Self { process, options, kernel } = self;
        let Some(jvm) = wait_until_started(process, Level::Debug, stop)? else { return Ok(()) };
        let kernel = kernel.lock().take();
        follow(process, jvm, kernel.map_or_else(load_kernel, Ok), options, bus, stop)
    }
}

/// The error is short, as it is given for each figure that is missing. The log has all of it, once.
pub fn load_kernel() -> Result<Kernel, String> {
    static WARNING: Once = Once::new();
    Kernel::load().map_err(|why| {
        WARNING.call_once(|| log::warn!("going on by reading alone: {why:#}"));
        NO_PROGRAMS.into()
    })
}

/// Most of an attach is the kernel's check of the programs, which needs no JVM.
pub fn load_ahead(Choices { sampling, .. }: Choices) -> Option<Kernel> {
    use Program::*;
    let mut kernel = load_kernel().ok()?;
    let counting: &[_] = match sampling.allocation_bytes {
        Some(_) => &[ThreadSamples, FollowObjects],
        None => &[ThreadAllocates],
    };
    // The attach tries again, and says what a failure costs.
    for &program in [RecordEndOfPause, ThreadEnds, ScanHeap, Caller].iter().chain(counting) {
        let _ = kernel.prepare(program);
    }
    let _ = sampling.cpu.map(|_| kernel.prepare_timer());
    let _ = (kernel.prepare_exits(), kernel.prepare_faults());
    Some(kernel)
}

fn follow(
    process: &Process,
    jvm: Jvm,
    kernel: Result<Kernel, String>,
    Options { duration, choices }: Options,
    bus: &mut Bus,
    stop: &AtomicBool,
) -> Result<()> {
    let (mut observer, vm) = Observer::attach(process, jvm, kernel, choices, bus)?;
    let started = Instant::now();
    observer.follow(vm, || stop.load(Relaxed) || duration.is_some_and(|it| started.elapsed() >= it))
}

fn wait_until_started(process: &Process, level: Level, stop: &AtomicBool) -> Result<Option<Jvm>> {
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
                log::log!(level, "process {pid} is still starting; waiting for its JVM");
            }
            Opened::Starting => {
                thread::sleep((since.elapsed() / 10).clamp(START_RETRY.0, START_RETRY.1))
            }
        }
    }
    Ok(None)
}
