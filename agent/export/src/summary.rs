//! The summary that the terminal shows at the end.

use super::{
    census, findings,
    format::{self, bytes, millis, table},
    memory, profile_summary, settings,
};
use model::Figure;
use store::{Gathering, Group, Summary, Total};

pub fn render(summary: &Summary) -> String {
    let seconds = summary.observed_ns as f64 / 1e9;
    let title = format!("\nSummary of JVM {}, {}", summary.pid, format::title(&summary.vm));
    let stopped = match summary.statistics.pauses {
        Some(pauses) => format!(
            "Observed for {seconds:.1} s; stopped for {:.2}% of that.",
            pauses.total_ns as f64 / 1e7 / seconds
        ),
        None => format!("Observed for {seconds:.1} s, with no pauses."),
    };
    let held = summary.gc_locker_stalls.map(|stalls| {
        let share = stalls.total_ns as f64 / 1e7 / seconds;
        format!("\nBesides, the GC locker held threads that needed memory for {share:.1}% of it.")
    });
    let exit = summary.exit.map(|exit| format!("\nThe JVM {exit}."));
    let previous = summary
        .previous
        .as_ref()
        .map(|it| format!("\nThe one before it in this container, JVM {}, {}.", it.pid, it.exit));
    let gaps = summary.gaps.iter().map(|gap| format!("\nNot counted: {gap}."));
    let sections = [
        Some(format!(
            "{title}\n{stopped}{}",
            String::from_iter(gaps.chain(held).chain(exit).chain(previous))
        )),
        percentiles(summary),
        groups("PAUSES BY OPERATION", &summary.statistics.operations),
        groups("CONCURRENT CYCLES (NOT PAUSES)", &summary.statistics.cycles),
        pools(summary),
        memory::render(summary.memory.as_ref(), &summary.vm),
        Some(profile(summary)),
        summary.census.as_ref().map(|it| census::holders(&it.holders, it.bytes)),
        Some(totals(summary, seconds)),
        Some(settings::render(&summary.vm, &summary.sizing)),
        Some(findings::render(&summary.findings)),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn percentiles(summary: &Summary) -> Option<String> {
    let rows = [
        ("all pauses", Some(summary.statistics.pauses?)),
        ("GC pauses", summary.statistics.gc_pauses),
        ("other safepoints", summary.statistics.other_pauses),
        ("time to safepoint", summary.statistics.time_to_safepoint),
    ];
    let rows = rows.into_iter().filter_map(|(name, row)| {
        let row = row?;
        let times = [row.total_ns, row.p50_ns, row.p90_ns, row.p99_ns, row.p999_ns, row.max_ns];
        Some([name.into(), row.count.to_string()].into_iter().chain(times.map(millis)).collect())
    });
    Some(table(&["", "COUNT", "TOTAL", "P50", "P90", "P99", "P99.9", "MAX"], 1, rows.collect()))
}

fn groups(title: &str, groups: &[Group]) -> Option<String> {
    let rows = groups.iter().map(|group| {
        let cause = group.cause.as_deref().unwrap_or("-");
        vec![
            group.name.to_string(),
            cause.into(),
            group.tally.count.to_string(),
            millis(group.tally.total_ns),
            millis(group.tally.max_ns),
        ]
    });
    (!groups.is_empty())
        .then(|| table(&[title, "CAUSE", "COUNT", "TOTAL", "MAX"], 2, rows.collect()))
}

fn pools(summary: &Summary) -> Option<String> {
    let rows = summary.pools.iter().map(|pool| {
        let limit = pool.limit_bytes.map_or("-".into(), bytes);
        vec![
            pool.name.to_string(),
            bytes(pool.usage.used_bytes),
            bytes(pool.usage.committed_bytes),
            limit,
        ]
    });
    (!summary.pools.is_empty())
        .then(|| table(&["POOL, AS LAST SEEN", "USED", "COMMITTED", "LIMIT"], 1, rows.collect()))
}

fn profile(summary: &Summary) -> String {
    let gaps =
        [Figure::Sites, Figure::Lifetimes, Figure::Methods].into_iter().filter_map(|figure| {
            Some(format!("No {}: {}", format::figure(figure), summary.vm.unavailable.get(&figure)?))
        });
    let sites = summary.allocation.iter().flat_map(profile_summary::sites);
    Vec::from_iter(sites.chain(summary.cpu.iter().map(profile_summary::methods)).chain(gaps))
        .join("\n\n")
}

fn gathering(cost: &Gathering) -> String {
    let skipped = match cost.skipped_frames {
        0 => String::new(),
        count => format!(", {count} skipped to stay under 1% of the JVM's time"),
    };
    match cost.frames {
        0 if skipped.is_empty() => "no frames were gathered".into(),
        frames => format!(
            "{frames} frames, {} raced{skipped}; gathering took {} in the JVM and {} in the agent",
            cost.raced_frames,
            millis(cost.probe_ns),
            millis(cost.agent_ns)
        ),
    }
}

fn totals(summary: &Summary, seconds: f64) -> String {
    let flow =
        &|total: u64| format!("{}, {}/s", bytes(total), bytes((total as f64 / seconds) as u64));
    let cpu =
        &|ns: u64| format!("{:.2} s, {:.1}% of a core", ns as f64 / 1e9, ns as f64 / 1e7 / seconds);
    let line = |label: &str, figure: Figure, value: Option<Total>, show: &dyn Fn(u64) -> String| {
        let text = match (value, summary.vm.unavailable.get(&figure)) {
            (Some(value), _) if summary.vm.estimated.contains_key(&figure) => {
                show(value.total) + " (estimate)"
            }
            (Some(value), _) => show(value.total),
            (None, why) => format!("unavailable: {}", why.map_or("never sampled", String::as_str)),
        };
        format!("{label:17}{text}")
    };
    let objects =
        summary.allocated_objects.map_or(String::new(), |count| format!(", in {count} objects"));
    [
        line("Allocated", Figure::Allocation, summary.allocated_bytes, flow) + &objects,
        line("Promoted", Figure::Promotion, summary.promoted_bytes, flow),
        line("GC threads' CPU", Figure::GcCpu, summary.gc_threads_cpu_ns, cpu),
        line("VM thread's CPU", Figure::GcCpu, summary.vm_thread_cpu_ns, cpu),
        format!("{:17}{}", "Heap map", gathering(&summary.gathering)),
        format!("{:17}{}", "Lost", format::loss(&summary.lost).unwrap_or("nothing".into())),
    ]
    .join("\n")
}
