//! Whether the agent, with its default settings, and async-profiler find the same top sites.

use crate::{
    jvm::Jvm,
    observer::{agent::Agent, async_profiler::Profiling},
    report,
    setup::Setup,
    workloads::Workload,
};
use anyhow::{Context, Result};
use std::{collections::HashMap, thread::sleep};

const TOP: usize = 10;
const JDK_PACKAGES: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];

pub fn run(setup: &Setup) -> Result<()> {
    let workloads = [Workload::H2, Workload::Tomcat].into_iter();
    for workload in workloads.filter(|_| setup.options.async_profiler.is_some()) {
        eprintln!("==> Sites: {}", workload.name());
        let jvm = Jvm::start(setup, &workload.arguments(setup))?;
        sleep(setup.seconds(workload.warm_up_seconds()));
        // In turns, as async-profiler changes where TLABs end.
        let agent = Agent::attach(setup, &jvm, &[])?;
        sleep(setup.seconds(30.0));
        let ours = shares(&agent.folded("allocation")?)?;
        agent.finish()?;
        let peer = Profiling::of_allocation(setup, &jvm)?;
        sleep(setup.seconds(30.0));
        let theirs = shares(&peer.folded(setup)?)?;

        let rows = theirs.iter().take(TOP).map(|(method, share)| {
            let rank = ours.iter().position(|it| it.0 == *method);
            let own = rank.map_or(0.0, |rank| ours[rank].1);
            let rank = rank.map_or("-".into(), |rank| (rank + 1).to_string());
            vec![method.clone(), format!("{share:.1}"), format!("{own:.1}"), rank]
        });
        let heads =
            ["First method outside the JDK", "async-profiler, %", "Agent, %", "Agent's rank"];
        report::table(&format!("Sites: {}", workload.name()), &heads, rows);
        let unknown = ours.iter().find(|it| it.0 == "[unknown]").map_or(0.0, |it| it.1);
        println!("\nThe agent knows no site for {unknown:.1}% of the bytes.");
    }
    Ok(())
}

/// In percent, the largest first. The last frame of each stack is the allocated class.
fn shares(folded: &str) -> Result<Vec<(String, f64)>> {
    let mut bytes = HashMap::<&str, f64>::new();
    for line in folded.lines() {
        let (stack, weight) = line.rsplit_once(' ').context("a stack has no weight")?;
        let mut methods = stack.rsplit(';').skip(1).filter_map(|it| it.split(':').next());
        let is_own = |name: &&str| {
            !name.contains("$$Lambda") && !JDK_PACKAGES.iter().any(|it| name.starts_with(it))
        };
        *bytes.entry(methods.find(is_own).unwrap_or("(the JDK alone)")).or_default() +=
            weight.parse::<f64>()?;
    }
    let total: f64 = bytes.values().sum();
    let mut shares =
        Vec::from_iter(bytes.into_iter().map(|(it, own)| (it.into(), 100.0 * own / total)));
    shares.sort_by(|a: &(String, f64), b| b.1.total_cmp(&a.1));
    Ok(shares)
}
