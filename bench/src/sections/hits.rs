//! The agent's cost as hits times the cost of a hit, on a JVM that has the machine to itself.

use super::{timer::Timer, trap};
use crate::{
    bpf::{self, Programs},
    jvm::Jvm,
    observer::agent::Agent,
    report,
    setup::Setup,
    stats::Mean,
    usage,
    workloads::Workload,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{thread::sleep, time::Instant};

#[derive(Serialize)]
struct Window {
    seconds: f64,
    jvm_ns: f64,
    jvm_system_ns: f64,
    agent_ns: f64,
    programs: Programs,
}

#[derive(Serialize)]
struct Trials {
    workload: &'static str,
    unobserved: Vec<Window>,
    observed: Vec<Window>,
}

pub fn run(setup: &Setup) -> Result<()> {
    let timer = Timer::get(setup)?;
    let _counting = bpf::count_runs()?;
    let trap_ns = trap::cost_ns(setup)?;
    let all = setup.workloads().iter().map(|&workload| measure(setup, workload));
    let all = all.collect::<Result<Vec<_>>>()?;
    report::save(setup, "hits", &all)?;
    let heads = [
        "Workload",
        "JVM, cores",
        "Hits/s",
        "ns a hit",
        "Probes, %",
        "Timer, %",
        "Agent's CPU, %",
        "All, %",
        "Check: system time added, %",
    ];
    let rows = all.iter().map(|trials| row(trials, trap_ns, timer));
    report::table("Hits, and their shares of the JVM's CPU time", &heads, rows);
    println!(
        "\nA hit is its program and a trap of {trap_ns:.0} ns. The timer ticks {:.0} times a second \
         on each core, and its interrupt takes {:.0} ns.",
        timer.ticks_per_second,
        timer.tick_ns()
    );
    Ok(())
}

fn measure(setup: &Setup, workload: Workload) -> Result<Trials> {
    eprintln!("==> Hits: {}", workload.name());
    let jvm = Jvm::start(setup, &workload.arguments(setup))?;
    // Rates need less warmth than the comparison of twins does.
    sleep(setup.seconds(workload.warm_up_seconds() / 2.0));
    let mut unobserved = vec![window(setup, &jvm, None)?];
    let agent = Agent::attach(setup, &jvm, &[])?;
    sleep(setup.settling());
    let observed = (0..setup.rounds().div_ceil(2)).map(|_| window(setup, &jvm, Some(&agent)));
    let observed = observed.collect::<Result<Vec<_>>>()?;
    // Under a budget, a window may have no hit. All of the agent's time may not.
    ensure!(bpf::total(&Programs::of(agent.pid())?.probes).count > 0.0, "no probe was hit");
    agent.finish()?;
    unobserved.push(window(setup, &jvm, None)?);
    Ok(Trials { workload: workload.name(), unobserved, observed })
}

fn window(setup: &Setup, jvm: &Jvm, agent: Option<&Agent>) -> Result<Window> {
    let start = Instant::now();
    let totals = || -> Result<Window> {
        Ok(Window {
            seconds: start.elapsed().as_secs_f64(),
            jvm_ns: usage::cpu_ns(jvm.pid())?,
            jvm_system_ns: usage::system_ns(jvm.pid())?,
            agent_ns: agent.map_or(Ok(0.0), |agent| usage::cpu_ns(agent.pid()))?,
            programs: agent.map_or(Ok(Programs::default()), |agent| Programs::of(agent.pid()))?,
        })
    };
    let before = totals()?;
    sleep(setup.window());
    let after = totals()?;
    Ok(Window {
        seconds: after.seconds - before.seconds,
        jvm_ns: after.jvm_ns - before.jvm_ns,
        jvm_system_ns: after.jvm_system_ns - before.jvm_system_ns,
        agent_ns: after.agent_ns - before.agent_ns,
        programs: after.programs.since(&before.programs),
    })
}

fn row(trials: &Trials, trap_ns: Mean, timer: &Timer) -> Vec<String> {
    let mean = |figure: &dyn Fn(&Window) -> f64| Mean::of(trials.observed.iter().map(figure));
    let share = |ns: &dyn Fn(&Window) -> f64| mean(&|window| 100.0 * ns(window) / window.jvm_ns);
    let hits = |window: &Window| bpf::total(&window.programs.probes);
    // The trap's cost is one estimate for all windows, so its margin is added once.
    let trap_margin = Mean { value: 0.0, ..trap_ns }.times(share(&|it| hits(it).count).value);
    let probes_ns = |window: &Window| hits(window).ns + hits(window).count * trap_ns.value;
    let ticks_ns = |window: &Window| bpf::total(&window.programs.timers).ns;
    // Only the ticks that fall on the JVM's threads interrupt it.
    let interrupts = timer.share().times(100.0);
    let all = share(&|window| probes_ns(window) + ticks_ns(window) + window.agent_ns);
    let system = trials.unobserved.iter().map(|it| 100.0 * it.jvm_system_ns / it.jvm_ns);
    let program_ns = mean(&|it| hits(it).ns).times(1.0 / mean(&|it| hits(it).count).value);
    vec![
        trials.workload.into(),
        format!("{:.2}", mean(&|window| window.jvm_ns / 1e9 / window.seconds).value),
        format!("{:.0}", mean(&|window| hits(window).count / window.seconds)),
        if program_ns.value.is_nan() {
            "no hits".into()
        } else {
            format!("{:.0}", program_ns.plus(trap_ns))
        },
        share(&probes_ns).plus(trap_margin).to_string(),
        share(&ticks_ns).plus(interrupts).to_string(),
        share(&|window| window.agent_ns).to_string(),
        all.plus(trap_margin).plus(interrupts).to_string(),
        format!("{:.1}", share(&|window| window.jvm_system_ns).value - Mean::of(system).value),
    ]
}
