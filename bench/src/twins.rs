//! Two JVMs with the same workload. One is observed while the other is not, and then they swap.

use crate::{
    jvm::{Jvm, Latency, Progress},
    observer::{Observer, Watch, jfr},
    process::output_of,
    setup::Setup,
    stats::Pair,
    usage,
};
use anyhow::{Result, ensure};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};
use serde::Serialize;
use std::{
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

pub struct Twins(pub [Jvm; 2]);

/// What one JVM did in one window.
#[derive(Serialize)]
pub struct Window {
    pub work: f64,
    pub wall_ns: f64,
    /// Of all threads but the JIT compilers' and JFR's.
    pub cpu_ns: f64,
    /// Of JFR's threads, or of the observing process.
    pub observer_ns: f64,
    pub latency: Option<Latency>,
}

#[derive(Serialize)]
pub struct Both<T> {
    pub observed: T,
    pub other: T,
}

impl<T> Both<T> {
    pub fn pair(&self, figure: impl Fn(&T) -> f64) -> Pair {
        (figure(&self.observed), figure(&self.other))
    }
}

impl Twins {
    pub fn start(setup: &Setup, arguments: &[String]) -> Result<Self> {
        let start = |twin| Jvm::start(setup, &[&[format!("-Dtwin={twin}")], arguments].concat());
        Ok(Self([start(0)?, start(1)?]))
    }

    /// Puts the observer on each twin in turn, and calls `measure` with the observed one first.
    /// `measure` is told when the observer will have settled.
    pub fn cross_over<T>(
        &mut self,
        setup: &Setup,
        observer: Observer,
        mut measure: impl FnMut([&mut Jvm; 2], &Watch, Instant) -> Result<T>,
    ) -> Result<[T; 2]> {
        let [first, second] = &mut self.0;
        let watch = observer.start(setup, first)?;
        let one = measure([first, second], &watch, Instant::now() + observer.settling(setup))?;
        // The first observer leaves while the second settles.
        let next = observer.start(setup, second)?;
        let settled = Instant::now() + observer.settling(setup);
        watch.finish(setup)?;
        let other = measure([second, first], &next, settled)?;
        next.finish(setup)?;
        Ok([one, other])
    }

    /// On one core they take turns every few milliseconds, and so meet the same noise.
    /// Until the result is dropped, this thread and what it starts keep off that core.
    pub fn share_one_core(&self) -> Result<Affinity> {
        let all = sched_getaffinity(THIS_THREAD)?;
        let cores = Vec::from_iter((0..CpuSet::count()).filter(|&it| all.is_set(it) == Ok(true)));
        let [_, .., core] = cores[..] else { anyhow::bail!("the benchmark needs two cores") };
        for jvm in &self.0 {
            let mut taskset = Command::new("taskset");
            taskset.args(["--all-tasks", "--pid", "--cpu-list", &core.to_string()]);
            output_of(taskset.arg(jvm.pid().to_string()))?;
        }
        let mut others = all;
        others.unset(core)?;
        sched_setaffinity(THIS_THREAD, &others)?;
        Ok(Affinity(all))
    }
}

const THIS_THREAD: Pid = Pid::from_raw(0);

pub struct Affinity(CpuSet);

impl Drop for Affinity {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.0);
    }
}

pub fn sleep_until(moment: Instant) {
    sleep(moment.saturating_duration_since(Instant::now()));
}

pub fn window(jvms: [&mut Jvm; 2], watch: &Watch, length: Duration) -> Result<Both<Window>> {
    let [observed, other] = jvms;
    let before = (Mark::of(observed, watch)?, Mark::of(other, &Watch::Nothing)?);
    sleep(length);
    let after = (Mark::of(observed, watch)?, Mark::of(other, &Watch::Nothing)?);
    Ok(Both { observed: after.0.since(&before.0)?, other: after.1.since(&before.1)? })
}

struct Mark {
    progress: Progress,
    cpu_ns: f64,
    observer_ns: f64,
}

impl Mark {
    fn of(jvm: &mut Jvm, watch: &Watch) -> Result<Self> {
        let progress = jvm.progress()?;
        // To answer, the JVM switched threads, so the kernel's account is up to date just now.
        let all = usage::cpu_ns(jvm.pid())?;
        // Compilers work in bursts, in one twin at a time, whoever observes.
        let compilers =
            usage::threads_cpu_ns(jvm.pid(), &["C1 Compiler", "C2 Compiler", "Sweeper"])?;
        // JFR's threads tick on after a recording has stopped. That is charged to nobody.
        let jfr = usage::threads_cpu_ns(jvm.pid(), jfr::THREADS)?;
        Ok(Self { progress, cpu_ns: all - compilers - jfr, observer_ns: watch.cpu_ns()? })
    }

    fn since(&self, earlier: &Self) -> Result<Window> {
        ensure!(self.progress.work > earlier.progress.work, "a workload did nothing in a window");
        Ok(Window {
            work: (self.progress.work - earlier.progress.work) as f64,
            wall_ns: (self.progress.ns - earlier.progress.ns) as f64,
            cpu_ns: self.cpu_ns - earlier.cpu_ns,
            observer_ns: self.observer_ns - earlier.observer_ns,
            latency: self.progress.latency,
        })
    }
}
