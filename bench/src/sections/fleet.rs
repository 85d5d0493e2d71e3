//! The CPU time and memory of `agent --all`, as small idle JVMs join; and beside very many threads.

use crate::{
    jvm::Jvm,
    observer::agent::Agent,
    report,
    setup::Setup,
    stats::Mean,
    usage::{self, MIB, Memory},
    workloads::steady,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{thread::sleep, time::Instant};

#[derive(Serialize)]
struct Step {
    jvms: usize,
    /// In each window.
    cores: Vec<f64>,
    memory: Memory,
}

pub fn run(setup: &Setup) -> Result<()> {
    eprintln!("==> Footprint: many JVMs");
    let sizes: &[usize] = if setup.options.quick { &[1, 3] } else { &[1, 10, 100] };
    let mut agent = Agent::start(setup, &["--all", "--json"])?;
    let (mut jvms, mut steps) = (Vec::new(), Vec::new());
    for &size in sizes {
        while jvms.len() < size {
            let arguments = steady("-Xms16m -Xmx16m Driver idle");
            jvms.push(Jvm::start_from(&setup.options.jdk, setup, &arguments)?);
        }
        agent.wait_for_jvms(size)?;
        steps.push(measure(setup, &agent, size)?);
    }
    // Asked last, since answering takes memory.
    let observed = agent.summaries()?.iter().filter(|jvm| jvm["ended"].is_null()).count();
    ensure!(observed == jvms.len(), "the agent observes {observed} JVMs of {}", jvms.len());
    let exit_seconds = agent.stop()?.as_secs_f64();
    report::save(
        setup,
        "fleet",
        &serde_json::json!({ "steps": steps, "exit_seconds": exit_seconds }),
    )?;
    let heads = [
        "JVMs",
        "CPU, % of a core",
        "RSS, MiB",
        "PSS, MiB",
        "Maps and programs, MiB",
        "Each page once, MiB",
        "A further JVM, MiB",
        "A further JVM, % of a core",
    ];
    report::table("Footprint: `--all`", &heads, steps.iter().map(|step| row(step, &steps[0])));
    println!("\nMemory is one reading. With {observed} JVMs, the exit took {exit_seconds:.1} s.");
    Ok(())
}

pub fn many_threads(setup: &Setup) -> Result<()> {
    eprintln!("==> Footprint: many threads");
    let threads = if setup.options.quick { 100 } else { 10_000 };
    let arguments = steady(&format!("-Xms64m -Xmx64m -Xss256k Driver idle {threads}"));
    let jvm = Jvm::start_from(&setup.options.jdk, setup, &arguments)?;
    let agent = Agent::attach(setup, &jvm, &[])?;
    let step = measure(setup, &agent, 1)?;
    agent.stop()?;
    let (cpu, memory) = (Mean::of(step.cores).times(100.0), step.memory.total() / MIB);
    println!("\nBeside {threads} idle threads: {cpu}% of a core, and {memory:.1} MiB.");
    Ok(())
}

fn measure(setup: &Setup, agent: &Agent, jvms: usize) -> Result<Step> {
    sleep(setup.settling());
    let mut cores = Vec::new();
    for _ in 0..setup.rounds().div_ceil(2) {
        let (start, before) = (Instant::now(), usage::cpu_ns(agent.pid())?);
        sleep(setup.window());
        cores.push((usage::cpu_ns(agent.pid())? - before) / start.elapsed().as_nanos() as f64);
    }
    Ok(Step { jvms, cores, memory: Memory::of(agent.pid())? })
}

fn row(step: &Step, first: &Step) -> Vec<String> {
    let cpu = |step: &Step| Mean::of(step.cores.iter().copied()).times(100.0);
    let Memory { rss, pss, kernel, .. } = step.memory;
    let mut row = vec![step.jvms.to_string(), cpu(step).to_string()];
    row.extend([rss, pss, kernel, step.memory.total()].map(|bytes| format!("{:.1}", bytes / MIB)));
    let further = (step.jvms - first.jvms) as f64;
    if further > 0.0 {
        row.push(format!("{:.2}", (step.memory.total() - first.memory.total()) / MIB / further));
        row.push(format!("{:.3}", cpu(step).plus(cpu(first).times(-1.0)).times(1.0 / further)));
    }
    row
}
