//! What a uprobe's trap costs apart from its program, where hits are much of all the work.

use crate::{
    bpf::{self, Programs},
    observer::Observer,
    report,
    setup::Setup,
    stats::{Mean, crossover_share},
    twins::{self, Both, Twins, Window},
    workloads::steady,
};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::thread::sleep;

const MANY_HITS: &str = "-XX:ActiveProcessorCount=1 -Xms256m -Xmx256m -XX:TLABSize=4k \
                         -XX:-ResizeTLAB Driver allocate 1";

#[derive(Serialize)]
struct Half {
    windows: Both<Window>,
    programs: Programs,
}

/// The eBPF statistics must be on.
pub fn cost_ns(setup: &Setup) -> Result<Mean> {
    eprintln!("==> The uprobe's trap");
    let mut twins = Twins::start(setup, &steady(MANY_HITS))?;
    sleep(setup.seconds(2.0));
    let _affinity = twins.share_one_core()?;
    let mut trials = Vec::new();
    for _ in 0..setup.rounds().div_ceil(2) {
        // With no budget there is no credit to spend, and so nothing to wait for.
        trials.push(twins.cross_over(setup, Observer::AgentWithoutBudget, |jvms, watch, _| {
            let agent = watch.pid().context("no agent")?;
            let before = Programs::of(agent)?;
            let windows = twins::window(jvms, watch, setup.window() / 2)?;
            let programs = Programs::of(agent)?.since(&before);
            ensure!(bpf::total(&programs.probes).count > 0.0, "no probe was hit");
            Ok(Half { windows, programs })
        })?);
    }
    report::save(setup, "trap", &trials)?;
    Ok(Mean::of(trials.iter().map(trap_ns)))
}

fn trap_ns(halves: &[Half; 2]) -> f64 {
    let added = crossover_share(halves.each_ref().map(|it| it.windows.pair(|w| w.cpu_ns / w.work)));
    let sum = |figure: fn(&Half) -> f64| halves.iter().map(figure).sum::<f64>();
    let added_ns = sum(|half| half.windows.observed.cpu_ns) * added / (1.0 + added);
    let programs_ns = sum(|half| bpf::total(&half.programs.probes).ns);
    (added_ns - programs_ns) / sum(|half| bpf::total(&half.programs.probes).count)
}
