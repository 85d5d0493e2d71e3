//! What each observer costs a workload, against a twin that nobody observes.

use super::{shuffled, timer::Timer};
use crate::{
    jvm::Latency,
    observer::{Observer, jfr},
    report,
    setup::Setup,
    stats::{Mean, crossover_difference, crossover_share},
    twins::{self, Both, Twins, Window},
    workloads::Workload,
};
use Observer::*;
use anyhow::Result;
use serde::Serialize;
use std::{thread::sleep, time::Instant};

const OBSERVERS: [Observer; 8] = [
    Nothing,
    Agent,
    AgentWithoutBudget,
    AgentWithEverything,
    JfrDefault,
    JfrProfile,
    AsyncProfiler,
    Bpftrace,
];

#[derive(Serialize)]
struct Trial {
    workload: &'static str,
    observer: Observer,
    round: usize,
    windows: [Both<Window>; 2],
}

pub fn run(setup: &Setup) -> Result<()> {
    let timer = Timer::get(setup)?.share().times(100.0);
    let mut all = Vec::new();
    for &workload in setup.workloads() {
        let trials = measure(setup, workload)?;
        print_costs(workload, &trials, timer);
        if workload == Workload::Service {
            print_latencies(&trials);
        }
        all.extend(trials);
        report::save(setup, "throughput", &all)?;
    }
    println!("\nThe agent's rows include {timer:.3}% for its timer, which slows both twins.");
    Ok(())
}

fn measure(setup: &Setup, workload: Workload) -> Result<Vec<Trial>> {
    eprintln!("==> Throughput: {}", workload.name());
    let one_core = ["-XX:ActiveProcessorCount=1".to_owned()];
    let mut twins = Twins::start(setup, &[&one_core, &workload.arguments(setup)[..]].concat())?;
    if workload == Workload::SmallTlabs {
        // Or the VM's and JFR's threads get a 65th of the time, and JFR takes minutes to start.
        twins.0.iter().try_for_each(|jvm| jvm.renice("allocate-"))?;
    }
    let is_due = |observer, round: usize| match observer {
        Agent => true,
        AsyncProfiler if setup.options.async_profiler.is_none() => false,
        _ if setup.options.quick => workload == Workload::Service,
        JfrProfile | AsyncProfiler => true,
        _ => round.is_multiple_of(4),
    };
    if is_due(JfrProfile, 0) {
        twins.0.iter().try_for_each(|jvm| jfr::prime(setup, jvm))?;
    }
    sleep(setup.seconds(workload.warm_up_seconds()));
    let _affinity = twins.share_one_core()?;
    let mut trials = Vec::new();
    for round in 0..setup.rounds() {
        for observer in shuffled(OBSERVERS).into_iter().filter(|&it| is_due(it, round)) {
            let start = Instant::now();
            let windows = twins.cross_over(setup, observer, |jvms, watch, settled| {
                twins::sleep_until(settled);
                twins::window(jvms, watch, setup.window())
            })?;
            eprintln!("    {}: {:.1?}", observer.name(), start.elapsed());
            trials.push(Trial { workload: workload.name(), observer, round, windows });
        }
    }
    Ok(trials)
}

impl Trial {
    /// Percent of the work that a busy core would no longer get done.
    fn loss(&self, cpu_ns: fn(&Window) -> f64) -> f64 {
        let costs = self.windows.each_ref().map(|both| both.pair(|it| cpu_ns(it) / it.work));
        100.0 - 100.0 / (1.0 + crossover_share(costs))
    }

    fn added(&self, figure: impl Fn(&Window) -> f64) -> f64 {
        crossover_difference(self.windows.each_ref().map(|both| both.pair(&figure)))
    }

    fn unobserved(&self, figure: impl Fn(&Window) -> f64) -> f64 {
        figure(&self.windows[0].other).midpoint(figure(&self.windows[1].other))
    }
}

const IN_JVM: fn(&Window) -> f64 = |window| window.cpu_ns;
const WITH_OBSERVER: fn(&Window) -> f64 = |window| window.cpu_ns + window.observer_ns;

fn by_observer(trials: &[Trial]) -> impl Iterator<Item = (Observer, Vec<&Trial>)> {
    let of = |observer| Vec::from_iter(trials.iter().filter(|it| it.observer == observer));
    OBSERVERS.map(|observer| (observer, of(observer))).into_iter().filter(|it| !it.1.is_empty())
}

fn print_costs(workload: Workload, trials: &[Trial], timer: Mean) {
    let mut rows = Vec::from_iter(by_observer(trials).map(|(observer, trials)| {
        let has_timer = matches!(observer, Agent | AgentWithoutBudget | AgentWithEverything);
        let [in_jvm, with_observer] = [IN_JVM, WITH_OBSERVER].map(|cpu| {
            let loss = Mean::of(trials.iter().map(|trial| trial.loss(cpu)));
            if has_timer { loss.plus(timer) } else { loss }.to_string()
        });
        let own = trials.iter().map(|trial| trial.added(|it| 100.0 * it.observer_ns / it.wall_ns));
        let own = Mean::of(own).to_string();
        vec![observer.name().into(), trials.len().to_string(), in_jvm, with_observer, own]
    }));
    let of = |observer| trials.iter().filter(move |trial| trial.observer == observer);
    for peer in [JfrProfile, AsyncProfiler].into_iter().filter(|&peer| of(peer).next().is_some()) {
        let rounds = Vec::from_iter(of(Agent).zip(of(peer)));
        let [in_jvm, with_observer] = [IN_JVM, WITH_OBSERVER].map(|cpu| {
            let excess = rounds.iter().map(|(agent, peer)| agent.loss(cpu) - peer.loss(cpu) / 2.0);
            Mean::of(excess).plus(timer).to_string()
        });
        let name = format!("agent less half of {}", peer.name());
        rows.push(vec![name, rounds.len().to_string(), in_jvm, with_observer, String::new()]);
    }
    let heads =
        ["Observer", "Trials", "Lost in the JVM, %", "With own CPU, %", "Own CPU, % of a core"];
    report::table(&format!("Throughput: {}", workload.name()), &heads, rows);
}

fn print_latencies(trials: &[Trial]) {
    fn micros(window: &Window, percentile: fn(Latency) -> f64) -> f64 {
        window.latency.map_or(f64::NAN, percentile) / 1e3
    }
    let figures: [fn(&Window) -> f64; 4] = [
        |window| micros(window, |it| it.p50_ns),
        |window| micros(window, |it| it.p99_ns),
        |window| micros(window, |it| it.p999_ns),
        |window| window.cpu_ns / window.work / 1e3,
    ];
    let row = |name: String, cells: [Mean; 4]| {
        Vec::from_iter([name].into_iter().chain(cells.map(|mean| format!("{mean:.1}"))))
    };
    let base = figures.map(|figure| Mean::of(trials.iter().map(|it| it.unobserved(figure))));
    let added = by_observer(trials).map(|(observer, trials)| {
        let cells = figures.map(|figure| Mean::of(trials.iter().map(|it| it.added(figure))));
        row(format!("added by {}", observer.name()), cells)
    });
    let heads = ["", "p50, µs", "p99, µs", "p99.9, µs", "CPU a request, µs"];
    let rows = [row("unobserved".into(), base)].into_iter().chain(added);
    report::table("Latency: service", &heads, rows);
}
