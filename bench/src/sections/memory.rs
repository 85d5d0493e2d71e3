//! What reading a JVM's memory does to its mmap calls, and sampling to its page faults.

use super::shuffled;
use crate::{
    jvm::Jvm, observer::agent::Agent, report, setup::Setup, stats::Median, workloads::steady,
};
use anyhow::{Context, Result};
use std::{collections::BTreeMap, fs, thread, time::Duration};

const SECONDS: usize = 8;
const SMAPS: &str = "`smaps`, each second";

pub fn run(setup: &Setup) -> Result<()> {
    let mut jvm = Jvm::start(setup, &steady("-Xms4g -Xmx4g Driver mapping"))?;
    let smaps = format!("/proc/{}/smaps", jvm.pid());
    let mut trials = BTreeMap::<&str, Vec<[f64; 2]>>::new();
    for observer in
        (0..setup.rounds().div_ceil(3)).flat_map(|_| shuffled(["Nothing", "Agent", SMAPS]))
    {
        let agent = (observer == "Agent").then(|| Agent::attach(setup, &jvm, &[])).transpose()?;
        // Its growth starts the sampling.
        (0..2).try_for_each(|_| jvm.ask("second").map(drop))?;
        for _ in 0..SECONDS {
            let answer = thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(Duration::from_millis(300));
                    (observer == SMAPS).then(|| fs::read(&smaps))
                });
                jvm.ask("second")
            })?;
            let figure = |name: &str| answer[name].as_f64().context("no figure");
            trials.entry(observer).or_default().push([figure("longest_ns")?, figure("fault_ns")?]);
        }
        agent.map(Agent::stop).transpose()?;
    }
    let rows = trials.iter().map(|(observer, seconds)| {
        let longest = Median::of(seconds.iter().map(|it| it[0] / 1e6));
        let worst = seconds.iter().map(|it| it[0] / 1e6).fold(0.0, f64::max);
        let fault = Median::of(seconds.iter().map(|it| it[1]));
        vec![
            observer.to_string(),
            format!("{longest:.2}"),
            format!("{worst:.1}"),
            format!("{fault:.0}"),
        ]
    });
    let heads =
        ["Observer", "A second's longest mmap and munmap, ms", "The worst", "A page fault, ns"];
    report::table("A growing JVM with 5 GiB resident", &heads, rows);
    report::save(setup, "memory", &trials)
}
