//! Findings as text: in full for the summary, and as news while the JVM is being observed.

use jiff::{Timestamp, tz::TimeZone};
use store::findings::{Finding, Findings, Severity};

/// For a running account, in which pauses soon push it out of view.
pub fn news(finding: &Finding) -> String {
    // What a census has found comes last.
    let holder = finding.evidence.last().filter(|_| finding.holder.is_some());
    let evidence = finding.evidence.first().into_iter().chain(holder).filter(|_| finding.is_active);
    let evidence = String::from_iter(evidence.map(|it| format!(" {it}")));
    format!("{:12}  FINDING   {}{evidence}", clock(finding.last_seen, "%T%.3f"), headline(finding))
}

pub fn render(all: &Findings) -> String {
    let mut parts = Vec::from_iter(all.findings.iter().map(in_full));
    let unchecked =
        all.unchecked.iter().map(|it| format!("Not checked for {}: {}", it.kind.name(), it.reason));
    parts.extend(checked(all).into_iter().chain(unchecked).reduce(|a, b| a + "\n" + &b));
    format!("FINDINGS\n{}", parts.join("\n\n"))
}

/// What was looked for, and not found.
pub fn checked(all: &Findings) -> Option<String> {
    let names = Vec::from_iter(all.checked.iter().map(|it| it.name)).join(", ");
    let opening = if all.findings.is_empty() { "None. Checked for" } else { "Also checked for" };
    (!names.is_empty()).then(|| format!("{opening} {names}."))
}

pub fn headline(finding: &Finding) -> String {
    let severity = match (finding.is_active, finding.severity) {
        (true, Severity::Warning) => "Warning",
        (true, Severity::Critical) => "CRITICAL",
        (false, Severity::Warning) => "Over (was a warning)",
        (false, Severity::Critical) => "Over (was critical)",
    };
    format!("{severity}: {}", finding.title)
}

pub fn when(finding: &Finding) -> String {
    let [first, last] = [finding.first_seen, finding.last_seen].map(|it| clock(it, "%F %T"));
    if first == last {
        format!("Seen at {first}.")
    } else {
        format!("Seen from {first} to {last}.")
    }
}

fn in_full(finding: &Finding) -> String {
    let mut lines = vec![headline(finding)];
    lines.extend(finding.evidence.iter().chain([&when(finding)]).map(|it| format!("  {it}")));
    lines.push("  What to try:".into());
    lines.extend(finding.advice.iter().map(|sentence| format!("  - {sentence}")));
    lines.join("\n")
}

fn clock(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
