//! The time that each observer adds to a pause, by the JVM's own log. The twins make pauses in short
//! turns, so that neither waits for a core and both meet the same noise.

use super::shuffled;
use crate::{
    jvm::Jvm,
    observer::{Observer, jfr},
    report,
    setup::Setup,
    stats::{Median, crossover_difference},
    twins::{Both, Twins},
    workloads::steady,
};
use Observer::*;
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const OBSERVERS: [Observer; 5] = [Nothing, Agent, AgentWithoutSites, AgentWithWatcher, JfrProfile];

struct Scenario {
    name: &'static str,
    heap: &'static str,
    /// The command for one turn.
    turn: &'static str,
    turns: usize,
    operation: &'static str,
}

const SCENARIOS: [Scenario; 3] = [
    Scenario {
        name: "bare safepoint",
        heap: "-Xms256m -Xmx256m -Xmn200m",
        turn: "safepoints 10",
        turns: 16,
        operation: "FindDeadlocks",
    },
    Scenario {
        name: "young, 4 MiB",
        heap: "-Xms64m -Xmx64m -Xmn4m",
        turn: "collections 30",
        turns: 16,
        operation: "G1CollectForAllocation",
    },
    Scenario {
        name: "young, 300 MiB",
        heap: "-Xms1g -Xmx1g -Xmn300m",
        turn: "collections 0",
        turns: 12,
        operation: "G1CollectForAllocation",
    },
];

/// Each twin's pauses in one turn, in nanoseconds.
type Turn = Both<Vec<f64>>;

#[derive(Serialize)]
struct Trial {
    scenario: &'static str,
    observer: Observer,
    halves: [Vec<Turn>; 2],
}

pub fn run(setup: &Setup) -> Result<()> {
    let (mut all, mut rows) = (Vec::new(), Vec::new());
    for scenario in &SCENARIOS {
        let trials = measure(setup, scenario)?;
        rows.extend(OBSERVERS.into_iter().filter_map(|observer| row(&trials, observer)));
        all.extend(trials);
    }
    report::save(setup, "pauses", &all)?;
    let heads = ["Pause", "Observer", "Pauses observed", "Unobserved, µs", "Added, µs"];
    report::table("Pauses: medians", &heads, rows);
    Ok(())
}

fn measure(setup: &Setup, scenario: &Scenario) -> Result<Vec<Trial>> {
    eprintln!("==> Pauses: {}", scenario.name);
    let logs = TempDir::new()?;
    let mut arguments = steady(&format!("{} Driver pauses", scenario.heap));
    arguments.insert(0, format!("-Xlog:safepoint:file={}/%p::filecount=0", logs.path().display()));
    let mut twins = Twins::start(setup, &arguments)?;
    let is_bare = scenario.turn.starts_with("safepoints");
    let is_due = |&observer: &Observer| is_bare || observer == Agent || !setup.options.quick;
    for jvm in &mut twins.0 {
        if is_due(&JfrProfile) {
            jfr::prime(setup, jvm)?;
        }
        (0..scenario.turns).try_for_each(|_| jvm.ask(scenario.turn).map(drop))?;
    }
    let mut trials = Vec::new();
    for _ in 0..setup.rounds().div_ceil(3) {
        for observer in shuffled(OBSERVERS).into_iter().filter(is_due) {
            let halves = twins.cross_over(setup, observer, |[observed, other], _, settled| {
                // With no allocation, no credit is spent however long we wait.
                while !is_bare && Instant::now() < settled {
                    observed.ask(scenario.turn)?;
                    other.ask(scenario.turn)?;
                }
                let mut turn = |_| {
                    let observed = take_turn(observed, scenario, logs.path())?;
                    Ok(Turn { observed, other: take_turn(other, scenario, logs.path())? })
                };
                (0..scenario.turns).map(&mut turn).collect()
            })?;
            trials.push(Trial { scenario: scenario.name, observer, halves });
        }
    }
    Ok(trials)
}

fn take_turn(jvm: &mut Jvm, scenario: &Scenario, logs: &Path) -> Result<Vec<f64>> {
    let log = logs.join(jvm.pid().to_string());
    // The JVM appends, so it goes on from the start.
    fs::write(&log, "")?;
    jvm.ask(scenario.turn)?;
    // A pause is logged after the threads are let go.
    let start = Instant::now();
    loop {
        sleep(Duration::from_millis(1));
        let text = fs::read_to_string(&log)?;
        let pauses = Vec::from_iter(text.lines().filter_map(|it| total_ns(it, scenario.operation)));
        if !pauses.is_empty() {
            return Ok(pauses);
        }
        ensure!(start.elapsed().as_secs() < 2, "no {} was logged:\n{text}", scenario.operation);
    }
}

fn total_ns(line: &str, operation: &str) -> Option<f64> {
    let rest = line.split_once("Safepoint \"")?.1.strip_prefix(operation)?.strip_prefix('"')?;
    rest.split_once("Total: ")?.1.split_once(" ns")?.0.parse().ok()
}

fn row(trials: &[Trial], observer: Observer) -> Option<Vec<String>> {
    let trials = Vec::from_iter(trials.iter().filter(|trial| trial.observer == observer));
    let turns = || trials.iter().flat_map(|trial| trial.halves.iter().flatten());
    let micros = |pauses: &Vec<f64>| Median::of(pauses.iter().copied()).value / 1e3;
    let crossed = trials.iter().flat_map(|trial| trial.halves[0].iter().zip(&trial.halves[1]));
    let added =
        crossed.map(|(one, other)| crossover_difference([one, other].map(|it| it.pair(micros))));
    Some(vec![
        trials.first()?.scenario.into(),
        observer.name().into(),
        turns().map(|turn| turn.observed.len()).sum::<usize>().to_string(),
        format!("{:.1}", Median::of(turns().map(|turn| micros(&turn.other))).value),
        Median::of(added).to_string(),
    ])
}

#[cfg(test)]
mod tests {
    use super::total_ns;

    #[test]
    fn only_whole_lines_of_the_operation_are_read() {
        let line =
            r#"[4.0s] Safepoint "Cleanup", Cleanup: 98 ns, At safepoint: 35 ns, Total: 362 ns"#;
        assert_eq!(total_ns(line, "Cleanup"), Some(362.0));
        assert_eq!(total_ns(line, "Clean"), None);
        assert_eq!(total_ns(&line[..line.len() - 4], "Cleanup"), None);
    }
}
