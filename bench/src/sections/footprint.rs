//! Each observer's own CPU time and memory, beside one busy JVM.

use super::shuffled;
use crate::{
    jvm::Jvm,
    observer::Observer::{self, *},
    report,
    setup::Setup,
    stats::Mean,
    usage::{MIB, Memory},
    workloads::Workload,
};
use anyhow::Result;
use serde::Serialize;
use std::{thread::sleep, time::Instant};

const OBSERVERS: [Observer; 4] = [Agent, AgentWithEverything, JfrProfile, Bpftrace];

#[derive(Serialize)]
struct Trial {
    observer: Observer,
    cores: f64,
    memory: Memory,
}

pub fn run(setup: &Setup) -> Result<()> {
    eprintln!("==> Footprint: one busy JVM");
    let mut trials = Vec::new();
    for _ in 0..setup.rounds().div_ceil(2) {
        for observer in shuffled(OBSERVERS) {
            trials.push(measure(setup, observer)?);
        }
    }
    report::save(setup, "footprint", &trials)?;
    let figures: [fn(&Trial) -> f64; 5] = [
        |trial| 100.0 * trial.cores,
        |trial| trial.memory.rss / MIB,
        |trial| trial.memory.pss / MIB,
        |trial| trial.memory.kernel / MIB,
        |trial| trial.memory.total() / MIB,
    ];
    let rows = OBSERVERS.map(|observer| {
        let own = || trials.iter().filter(|trial| trial.observer == observer);
        let cells = figures.map(|figure| Mean::of(own().map(figure)).to_string());
        Vec::from_iter([observer.name().into()].into_iter().chain(cells))
    });
    let heads = [
        "Observer",
        "CPU, % of a core",
        "RSS, MiB",
        "PSS, MiB",
        "Maps and programs, MiB",
        "Each page once, MiB",
    ];
    report::table("Footprint: one busy JVM", &heads, rows);
    println!("\nJFR's CPU time is its threads', and its memory is what the JVM grew by.");
    Ok(())
}

/// On a new JVM, since JFR keeps its memory once it has run.
fn measure(setup: &Setup, observer: Observer) -> Result<Trial> {
    let jvm = Jvm::start(setup, &Workload::Allocation.arguments(setup))?;
    if observer == JfrProfile {
        // The JVM's own growth comes first.
        sleep(setup.seconds(2.0));
    }
    let bare = Memory::of(jvm.pid())?;
    let watch = observer.start(setup, &jvm)?;
    sleep(observer.settling(setup));
    let (start, before) = (Instant::now(), watch.cpu_ns()?);
    sleep(setup.window());
    let cores = (watch.cpu_ns()? - before) / start.elapsed().as_nanos() as f64;
    let mut memory = Memory::of(watch.pid().unwrap_or(jvm.pid()))?;
    if watch.pid().is_none() {
        memory = Memory { rss: memory.rss - bare.rss, pss: memory.pss - bare.pss, ..memory };
    }
    watch.finish(setup)?;
    Ok(Trial { observer, cores, memory })
}
