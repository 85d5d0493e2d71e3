//! The main job, held to the JVM's own word.

use super::{Outcomes, number};
use crate::guest::Guest;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const SCRIPT: &str = include_str!("job.sh");

/// The script's heap of 64 MiB.
const REGIONS: usize = 64;
const ALLOCATOR: &str = "Workload.lambda$churn";
const SPINNER: &str = "Workload.spin";
const FLOODER: &str = "Native.block";
const SPUN_NS: f64 = 3e9;

pub fn judge(guest: &Guest, is_basic: bool) -> Result<Outcomes> {
    let text = |name| guest.read(&format!("/results/{name}"));
    let events: Vec<Value> =
        text("events")?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let summary = events.last().context("the agent printed nothing")?;
    Ok(vec![
        ("programs", edition(&text("examined")?, is_basic)),
        ("figures", figures(summary)),
        ("pauses", pauses(&events, &text("safepoints")?)),
        ("allocation", allocation(summary, &text("answers")?)),
        ("sites", sites(&summary["allocation"])),
        ("lifetimes", lifetimes(&summary["allocation"])),
        ("hot methods", methods(&summary["cpu"])),
        ("heap map", heap(&serde_json::from_str(&text("heap")?)?, summary)),
        ("the end", kill(&serde_json::from_str(text("killed")?.lines().last().unwrap_or("null"))?)),
    ])
}

fn edition(doctor: &str, is_basic: bool) -> Result<String> {
    let edition = if is_basic { "Basic" } else { "Full" };
    let said = doctor.lines().find(|line| line.ends_with(&format!("gets {edition} programs")));
    Ok(said.with_context(|| format!("not the {edition} ones: {doctor}"))?.into())
}

fn figures(summary: &Value) -> Result<String> {
    let gaps = summary["unavailable"].as_object().context("there is no summary")?;
    // The guest's JVM is in no cgroup that can be seen.
    let is_of_cgroup = |figure: &String| ["throttling", "container_memory"].contains(&&**figure);
    ensure!(gaps.keys().all(is_of_cgroup), "unavailable: {gaps:?}");
    Ok("all are available".into())
}

fn pauses(events: &[Value], log: &str) -> Result<String> {
    let pauses = events.iter().filter(|event| event["type"] == "pause");
    let seen = marked(pauses.filter_map(|pause| pause["operation"].as_str()));
    let logged =
        marked(log.lines().filter_map(|line| line.strip_prefix("Safepoint \"")?.split('"').next()));
    ensure!(logged.len() > 10, "too few are logged to tell: {logged:?}");
    ensure!(seen == logged, "the agent has {seen:?}, and the log {logged:?}");
    Ok(format!("the log's {}, in order", seen.len()))
}

/// The operations from the search for deadlocks to the full collection.
fn marked<'a>(operations: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut marked = Vec::from_iter(operations.skip_while(|&name| name != "FindDeadlocks"));
    marked
        .truncate(marked.iter().rposition(|&name| name == "G1CollectFull").map_or(0, |at| at + 1));
    marked
}

fn allocation(summary: &Value, answers: &str) -> Result<String> {
    let totals = answers.lines().filter_map(|line| line.strip_prefix("> ")?.parse::<f64>().ok());
    let [before, after] = Vec::from_iter(totals)[..] else { anyhow::bail!("the JVM: {answers}") };
    let (counted, truth) = (number(&summary["allocated_bytes"]["total"]), after - before);
    let finding = format!("{counted} bytes counted, {truth} allocated");
    ensure!((counted / truth - 1.0).abs() < 0.02, finding);
    Ok(finding)
}

fn sites(report: &Value) -> Result<String> {
    let top = &report["sites"][0];
    let is_known = top["site"].as_str().is_some_and(|site| site.starts_with(ALLOCATOR));
    ensure!(
        is_known && top["class"] == "byte[]" && number(&top["share"]) > 0.8,
        "the top is {top}"
    );
    Ok(format!("{} has {:.0}%", top["site"], 100.0 * number(&top["share"])))
}

/// Most of the site's objects die at once, and one in eight is moved first.
fn lifetimes(report: &Value) -> Result<String> {
    let top = &report["sites"][0];
    let (lifetime, bytes) = (&top["lifetime"], number(&top["bytes"]));
    let [died, promoted] = ["died_bytes", "promoted_bytes"].map(|it| number(&lifetime[it]) / bytes);
    ensure!(died > 0.5 && (0.01..0.3).contains(&promoted), "of {bytes} bytes: {lifetime}");
    Ok(format!("{:.0}% died, and {:.0}% were promoted", 100.0 * died, 100.0 * promoted))
}

fn methods(report: &Value) -> Result<String> {
    let top = &report["methods"][0];
    let share = number(&top["self_ns"]) / SPUN_NS;
    ensure!(top["method"] == SPINNER && (0.5..1.5).contains(&share), "the top is {top}");
    Ok(format!("{SPINNER} has {:.0}% of the time that it ran", 100.0 * share))
}

fn heap(frame: &Value, summary: &Value) -> Result<String> {
    let (tiles, gathering) = (&frame["spaces"][0]["kinds"], &summary["gathering"]);
    ensure!(tiles.as_array().map(Vec::len) == Some(REGIONS), "the tiles are {tiles}");
    ensure!(number(&gathering["probe_ns"]) > 0.0, "no frame came from a probe: {gathering}");
    Ok(format!("{} frames of {REGIONS} regions, some from the probes", gathering["frames"]))
}

/// In a cgroup of version 2.
fn kill(summary: &Value) -> Result<String> {
    let (finding, limit) =
        (&summary["findings"][0], &summary["memory"]["container"]["limit_bytes"]);
    let is_placed = finding["site"].as_str().is_some_and(|site| site.starts_with(FLOODER));
    ensure!(finding["kind"] == "oom_killed" && is_placed, "{}: {finding}", summary["exit"]);
    ensure!(limit == 256 << 20, "the limit is {limit}");
    Ok(format!("killed for lack of memory, which {} took", finding["site"]))
}
