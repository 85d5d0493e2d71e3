//! Several agents attach, duty-cycle and die, on JVMs that share one libjvm and die too.

use super::{Outcomes, PATIENCE, number};
use crate::guest::{Boot, Guest, Linux};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::time::Duration;

/// Small objects, such as uprobes and links, are poisoned when freed, so that a later use shows.
/// The guest's clock runs on while it waits for its host, so a stall has to last 2 minutes.
const PARAMETERS: &str = "preempt=full oops=panic \
    slub_debug=ZP,kmalloc-96,kmalloc-128,kmalloc-192,kmalloc-256 \
    rcupdate.rcu_cpu_stall_timeout=120 watchdog_thresh=60";
/// The first that gives a preemptible program a stack which it shares with its processor.
const PRIVATE_STACKS: [u32; 2] = [6, 13];

pub fn run(guest: &Guest, linux: Linux, length: Duration) -> Result<Outcomes> {
    let script = format!("LASTS={}\n{}", length.as_secs(), include_str!("stress.sh"));
    let limit = Some(length + PATIENCE);
    guest.run(&script, &Boot { linux, processors: 2, parameters: PARAMETERS, limit })?;
    let text = |name| guest.read(&format!("/results/{name}"));
    Ok(vec![
        ("kernel", kernel(&guest.read("/boot.log")?, linux)),
        ("agents", agents(&text("endings")?, &text("links")?)),
        ("probes", probes(&text("summaries")?)),
        ("mappings", mappings(&text("mappings")?)),
    ])
}

/// A trial on any other would prove nothing.
fn kernel(log: &str, linux: Linux) -> Result<String> {
    let release = log.split_once("Linux version ").and_then(|(_, rest)| rest.split(' ').next());
    let release = release.context("its log names no release")?;
    let series = Vec::from_iter(release.split('.').take(2).map_while(|it| it.parse::<u32>().ok()));
    ensure!(
        !matches!(linux, Linux::Recent) || series[..] >= PRIVATE_STACKS[..],
        "{release} is too old"
    );
    let (sign, preemption) = match linux {
        // Linux 5.10 cannot be told at boot.
        Linux::Oldest => ("", "voluntary"),
        Linux::Realtime => ("PREEMPT_RT", "real-time"),
        Linux::Bookworm | Linux::Recent => ("Dynamic Preempt: full", "full"),
    };
    ensure!(log.contains(sign), "{release} has no {preemption} preemption");
    ensure!(log.contains("Total of 2 processors activated"), "{release} lacks a processor");
    Ok(format!("{release}, with {preemption} preemption on 2 processors"))
}

fn agents(endings: &str, links: &str) -> Result<String> {
    let ways = [
        ("stopped", "by SIGTERM"),
        ("killed", "by kill -9"),
        ("killed_early", "by kill -9 while attaching"),
        ("jvm_killed", "as their JVM was killed"),
    ];
    let counts = ways.map(|(way, _)| endings.lines().filter(|&line| line == way).count());
    let told =
        Vec::from_iter(ways.iter().zip(counts).map(|((_, how), count)| format!("{count} {how}")));
    let ids = links.split_whitespace().filter_map(|word| word.parse::<u64>().ok());
    let finding = format!("ended {}; made {} links", told.join(", "), ids.max().unwrap_or(0));
    ensure!(!counts.contains(&0), finding);
    Ok(finding)
}

/// Only the agents that were not killed can tell.
fn probes(summaries: &str) -> Result<String> {
    let summaries: Vec<Value> =
        summaries.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let totals = ["/pauses/count", "/allocation/samples", "/cpu/samples"].map(|figure| {
        summaries.iter().filter_map(|it| it.pointer(figure)).map(number).sum::<f64>()
    });
    let [pauses, objects, ticks] = totals;
    let finding = format!(
        "{} summaries have {pauses} pauses, {objects} sampled objects and {ticks} timer samples",
        summaries.len()
    );
    ensure!(totals.iter().all(|&total| total > 0.0), finding);
    Ok(finding)
}

fn mappings(counts: &str) -> Result<String> {
    ensure!(counts.lines().all(|line| line.starts_with("0 ")), "the kernel left\n{counts}");
    Ok(format!("the kernel left none in {} JVMs", counts.lines().count()))
}
