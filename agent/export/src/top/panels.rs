//! The text around the map.

use crate::{
    findings,
    format::{self, bytes, millis, percent},
    memory, settings,
};
use model::Figure;
use ratatui::{
    style::Stylize,
    text::{Line, Span},
};
use store::{Summary, findings::Finding};

pub type Lines = Vec<Line<'static>>;

pub fn header(summary: &Summary, width: u16) -> Lines {
    let stopped_ns = summary.statistics.pauses.map_or(0, |pauses| pauses.total_ns);
    let share = |ns: u64| 100.0 * ns as f64 / summary.observed_ns.max(1) as f64;
    let locked =
        summary.gc_locker_stalls.map(|it| format!(" (GC locker {:.1}% more)", share(it.total_ns)));
    let stopped = format!("{:.2}% of it{}", share(stopped_ns), locked.unwrap_or_default());
    let about = if summary.vm.estimated.contains_key(&Figure::Allocation) { "about " } else { "" };
    let allocation = match summary.allocated_bytes.and_then(|total| total.per_second) {
        Some(rate) => format!("allocating {about}{}/s", bytes(rate as u64)),
        None if summary.vm.unavailable.contains_key(&Figure::Allocation) => {
            "allocation rate unavailable".into()
        }
        None => "allocation rate not yet known".into(),
    };
    let seconds = summary.observed_ns / 1_000_000_000;
    let lines = [
        format!("JVM {}, {}", summary.pid, format::title(&summary.vm)).bold().into(),
        format!("Observed for {seconds} s, stopped for {stopped}, {allocation}").into(),
    ];
    lines.into_iter().chain(resident(summary, width.into()).map(Line::from)).collect()
}

fn resident(summary: &Summary, width: usize) -> [String; 2] {
    let Some(now) = summary.memory.as_ref().map(|it| &it.footprint) else {
        let why = unavailable(summary, Figure::ResidentMemory);
        return ["Memory".into(), why.unwrap_or("Not read yet.".into())];
    };
    let counts = [memory::total(now)].into_iter().chain(memory::counts(now));
    let parts = memory::parts(now)
        .into_iter()
        .map(|(part, size)| format!("{} {}", part.name(), bytes(size)));
    [fitted("Memory: ", counts.collect(), width), fitted("  ", parts.collect(), width)]
}

/// Leaves out whole items from the end, as a figure that is cut short would read as another.
fn fitted(start: &str, items: Vec<String>, width: usize) -> String {
    let line = |kept: usize| {
        let rest = if kept < items.len() { ", …" } else { "" };
        format!("{start}{}{rest}", items[..kept].join(", "))
    };
    let mut lines = (1..=items.len()).rev().map(line);
    lines.find(|it| it.chars().count() <= width).unwrap_or_else(|| line(items.len()))
}

pub fn pauses(summary: &Summary) -> Lines {
    let Some(all) = summary.statistics.pauses else { return vec!["No pause yet.".into()] };
    let times =
        [("p50", all.p50_ns), ("p90", all.p90_ns), ("p99", all.p99_ns), ("max", all.max_ns)];
    let times = times.map(|(name, ns)| format!("{name} {:.2}", ns as f64 / 1e6)).join("  ");
    let groups = summary.statistics.operations.iter().map(|group| {
        let what = group
            .cause
            .as_ref()
            .map_or(group.name.to_string(), |cause| format!("{cause} ({})", group.name));
        format!("{:>5}× {:>12}  {what}", group.tally.count, millis(group.tally.total_ns)).into()
    });
    [format!("{:>5}× {times} ms", all.count).into()].into_iter().chain(groups).collect()
}

pub fn sites(summary: &Summary) -> Lines {
    let Some(report) = &summary.allocation else {
        return vec![unavailable(summary, Figure::Sites).unwrap_or("Not sampled.".into()).into()];
    };
    let rows = report.sites.iter().map(|row| {
        let (volume, site) = (bytes(row.volume.bytes), &row.site);
        let inner = site.caller.as_ref().map_or(String::new(), |_| format!(" in {}", site.frame));
        let (share, [low, high]) = (percent(row.share), row.margin.share_interval);
        let margin = match row.margin.too_few_samples {
            true => "few".into(),
            false => format!("±{:.1}", 100.0 * (high - row.share).max(row.share - low)),
        };
        format!("{share:>6} {margin:<5} {volume:>7}  {} ({}){inner}", site.own_line(), site.class)
            .into()
    });
    if report.sites.is_empty() { vec!["No sample yet.".into()] } else { rows.collect() }
}

pub fn unavailable(summary: &Summary, figure: Figure) -> Option<String> {
    Some(format!("Unavailable: {}", summary.vm.unavailable.get(&figure)?))
}

pub fn findings(summary: &Summary) -> Lines {
    let found = &summary.findings.findings;
    match found.is_empty() {
        true => findings::checked(&summary.findings).into_iter().map(Line::from).collect(),
        false => found.iter().map(headline).collect(),
    }
}

fn headline(finding: &Finding) -> Line<'static> {
    let text = findings::headline(finding);
    let (severity, title) = text.split_at(text.len() - finding.title.len());
    vec![Span::from(severity.to_owned()).bold(), title.to_owned().into()].into()
}

/// What the view cannot show, in a line.
pub fn shortfalls(summary: &Summary) -> Line<'static> {
    let missing = Vec::from_iter(summary.vm.unavailable.keys().map(|&it| format::figure(it)));
    let missing = if missing.is_empty() { "nothing".into() } else { missing.join(", ") };
    format!("{} Unavailable: {missing}.", losses(summary)).into()
}

fn losses(summary: &Summary) -> String {
    let lost = format!("Lost: {}.", format::loss(&summary.lost).unwrap_or("nothing".into()));
    match summary.gathering.skipped_frames {
        0 => lost,
        count => format!("{lost} Skipped: {count} heap frames."),
    }
}

/// The findings in full, memory and settings, and the reason for all that is missing.
pub fn details(summary: &Summary) -> Lines {
    let mut lines = Lines::new();
    for finding in &summary.findings.findings {
        lines.push(headline(finding));
        lines.extend(finding.site.iter().map(|site| format!("At {site}").into()));
        lines.extend(finding.evidence.iter().map(|fact| fact.clone().into()));
        lines.push(findings::when(finding).into());
        lines.extend(finding.advice.iter().map(|advice| format!("Try: {advice}").into()));
        lines.push(Line::default());
    }
    let memory = memory::render(summary.memory.as_ref(), &summary.vm);
    for text in memory.into_iter().chain([settings::render(&summary.vm, &summary.sizing)]) {
        lines.extend(text.lines().chain([""]).map(|line| line.to_owned().into()));
    }
    lines.extend(findings::checked(&summary.findings).map(Line::from));
    lines.push(losses(summary).into());
    let unchecked = summary.findings.unchecked.iter();
    lines.extend(
        unchecked.map(|it| format!("{} not checked: {}", it.kind.name(), it.reason).into()),
    );
    lines.extend(format::shortfalls(&summary.vm).into_iter().map(Line::from));
    lines
}
