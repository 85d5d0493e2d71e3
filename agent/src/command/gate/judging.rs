//! Holds one JVM's summary against a finding, a severity or a limit.

use super::{
    Objection::{self, Met, Unchecked},
    condition::{Condition, Measure},
};
use crate::command::{outputs::ANALYSIS, values::json_name};
use export::format::{bytes, millis};
use model::Figure;
use store::{
    Summary,
    findings::{FindingKind, Severity},
};

/// `all` has the exceptions.
pub fn judge(condition: &Condition, all: &[Condition], summary: &Summary) -> Vec<Objection> {
    let is_excepted =
        |kind| all.iter().any(|it| matches!(*it, Condition::ExceptKind(it) if it == kind));
    let objections = match *condition {
        Condition::Finding(kind) => findings(summary, Severity::Warning, |it| it == kind, false),
        Condition::Severity(least) => findings(summary, least, |it| !is_excepted(it), true),
        Condition::Limit { measure, most, .. } => Vec::from_iter(limit(summary, measure, most)),
        _ => return Vec::new(),
    };
    if objections.is_empty() { Vec::from_iter(holes(summary).map(Unchecked)) } else { objections }
}

/// Those that are over count too.
fn findings(
    summary: &Summary,
    least: Severity,
    is_wanted: impl Fn(FindingKind) -> bool,
    can_except: bool,
) -> Vec<Objection> {
    let all = &summary.findings;
    let found = all.findings.iter().filter(|it| is_wanted(it.kind) && it.severity >= least);
    let met = Vec::from_iter(found.map(|finding| {
        let evidence = finding.evidence.first().map_or("", String::as_str);
        Met(format!("[{}] {} {evidence}", json_name(&finding.kind), finding.title))
    }));
    if !met.is_empty() {
        return met;
    }
    let open = all.unchecked.iter().filter(|it| is_wanted(it.kind)).map(|it| {
        let (kind, why) = (json_name(&it.kind), &it.reason);
        Unchecked(match can_except {
            true => format!("[{kind}] {why}; to do without it, add except={kind}"),
            false => why.clone(),
        })
    });
    open.collect()
}

fn limit(summary: &Summary, measure: Measure, most: f64) -> Option<Objection> {
    let (pauses, seconds) = (summary.statistics.pauses, summary.observed_ns as f64 / 1e9);
    let (figure, words) = match measure {
        Measure::Pause(name, of) => {
            let (ns, count) = pauses.map_or((0, 0), |it| (of(it), it.count));
            (ns as f64, format!("{name} is {}, of {count} in all", millis(ns)))
        }
        _ if seconds == 0.0 => return Some(Unchecked("no time was observed".into())),
        Measure::Stopped => {
            let share = pauses.map_or(0, |it| it.total_ns) as f64 / 1e9 / seconds;
            (share, format!("it was stopped for {:.2}% of {seconds:.1} s", 100.0 * share))
        }
        Measure::Allocation => {
            let Some(allocated) = summary.allocated_bytes else {
                let why = summary.vm.unavailable.get(&Figure::Allocation);
                return Some(Unchecked(why.map_or("it was never sampled", |it| it).into()));
            };
            let rate = allocated.total as f64 / seconds;
            (rate, format!("it allocated {}/s over {seconds:.1} s", bytes(rate as u64)))
        }
    };
    let (lost, what) = match measure {
        Measure::Allocation => (summary.lost.allocations, "allocation hits"),
        _ => (summary.lost.pauses, "pauses"),
    };
    match figure > most {
        true => Some(Met(words)),
        false => (lost > 0).then(|| Unchecked(format!("{lost} {what} were lost"))),
    }
}

/// Anything can have happened in those.
fn holes(summary: &Summary) -> Option<String> {
    let dropped = [ANALYSIS, store::recording::Recorder::NAME, crate::command::incidents::NAME]
        .iter()
        .filter_map(|name| summary.lost.handlers.get(name))
        .fold(0, |sum: u64, &count| sum.saturating_add(count));
    let gap =
        summary.gaps.first().map(|gap| format!("{gap}; --since and --until can leave it out"));
    gap.or((dropped > 0).then(|| format!("{dropped} events were dropped")))
}
