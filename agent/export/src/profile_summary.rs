//! The summary's top sites, leak suspects and hot methods.

use super::format::{byte_range, bytes, percent, share_range, table};
use store::{MethodReport, MethodRow, SiteReport, SiteRow, Suspect, share};

const CALLERS: usize = 5;
const LARGE_SITES: usize = 5;
/// A longer signature has its parameters on lines of their own, so that the figures stay in view.
const SIGNATURE_WIDTH: usize = 80;

const RANGES: &str =
    "A range holds the truth 19 times in 20, and \"too few\" is under 10 samples' worth.";

pub fn sites(report: &SiteReport) -> Vec<String> {
    if report.samples == 0 {
        return vec!["No allocation was sampled.".into()];
    }
    let rows = report.sites.iter().map(|row| {
        let lifetime = row.lifetime.as_ref();
        let figures = [
            Some(bytes(row.volume.bytes)),
            Some(percent(row.share)),
            Some(share_range(row.margin.share_interval, row.margin.too_few_samples)),
            lifetime
                .and_then(|it| it.age_at_death)
                .map(|age| format!("{:.0} ms", age.p50_ns as f64 / 1e6)),
            lifetime.and_then(|it| it.promoted_share).map(percent),
            lifetime.map(|it| match it.live_bytes {
                0 => bytes(0),
                live => format!("{} ({})", bytes(live), byte_range(it.live_bytes_interval)),
            }),
        ];
        cells(row, figures.map(|figure| figure.unwrap_or("-".into())))
    });
    let header =
        ["TOP ALLOCATION SITES", "CLASS", "BYTES", "SHARE", "RANGE", "DEAD BY", "PROMOTED", "LIVE"];
    let note = format!(
        "Estimates from {} samples; {} of their bytes have no known site.{}\n{RANGES}",
        report.samples,
        percent(share(report.unknown_bytes, report.sampled_bytes)),
        cut(" ", report.sites.len(), report.row_counts.sites)
    );
    let top = Some(format!("{}\n{note}", table(&header, 2, rows.collect())));
    let suspects = report
        .suspects
        .as_ref()
        .map(|listed| suspects(listed) + &cut("\n", listed.len(), report.row_counts.suspects));
    [top, large(report), suspects].into_iter().flatten().collect()
}

/// Nothing if all rows are shown.
fn cut(separator: &str, shown: usize, all: usize) -> String {
    if shown < all {
        format!("{separator}These are the top {shown} of {all}.")
    } else {
        String::new()
    }
}

fn cells(row: &SiteRow, figures: impl IntoIterator<Item = String>) -> Vec<String> {
    let site = &row.site;
    let inner = site.caller.as_ref().map_or(String::new(), |_| format!("\n  in {}", site.frame));
    [format!("{}{inner}", site.own_line()), site.class.to_string()]
        .into_iter()
        .chain(figures)
        .collect()
}

fn large(report: &SiteReport) -> Option<String> {
    let sites = &report.large_sites[..report.large_sites.len().min(LARGE_SITES)];
    let rows = sites.iter().map(|row| {
        let volume = &row.volume;
        let humongous = Some(volume.humongous_bytes).filter(|&it| it > 0).map_or("-".into(), bytes);
        cells(row, [bytes(volume.large_bytes), humongous, bytes(volume.max_size_bytes)])
    });
    let header = ["LARGE OBJECTS", "CLASS", "BYTES", "HUMONGOUS", "LARGEST"];
    let note = cut("\n", sites.len(), report.row_counts.large_sites);
    (!sites.is_empty()).then(|| table(&header, 2, rows.collect()) + &note)
}

fn suspects(suspects: &[Suspect]) -> String {
    if suspects.is_empty() {
        return "No leak suspects among the objects allocated since the attach.".into();
    }
    let mut lines = vec!["LEAK SUSPECTS".to_owned()];
    for (rank, suspect) in (1..).zip(suspects) {
        let [live, growth] = suspect.intervals().map_or_else(Default::default, |intervals| {
            intervals.map(|interval| format!(" ({})", byte_range(interval)))
        });
        lines.push(format!(
            "{rank}. {}: about {}{live} of {} live, growing by {}/s{growth} for {:.0} s",
            suspect.site.own_line(),
            bytes(suspect.live_bytes),
            suspect.site.class,
            bytes(suspect.growth_bytes_per_second),
            suspect.growing_for_ns as f64 / 1e9,
        ));
        lines.extend(suspect.site.caller.iter().map(|_| format!("     in {}", suspect.site.frame)));
        let frames = suspect.stack.frames.iter();
        let callers = frames.skip_while(|frame| frame.id != suspect.site.own_line().id).skip(1);
        lines.extend(callers.take(CALLERS).map(|frame| format!("     from {frame}")));
        if !suspect.is_confirmed {
            lines.push(
                "   Not confirmed: until the old generation is marked, they may be garbage.".into(),
            );
        }
    }
    lines.join("\n")
}

pub fn methods(report: &MethodReport) -> String {
    if report.samples == 0 {
        return "No thread was running when the timer looked.".into();
    }
    let rows = report.ranking.iter().map(|row| {
        let range = |interval| share_range(interval, row.too_few_samples);
        let (own, total) = (range(row.self_share_interval), range(row.total_share_interval));
        vec![method_name(row), percent(row.self_share), own, percent(row.total_share), total]
    });
    let threads = report
        .threads_ns
        .iter()
        .map(|(role, &ns)| format!("{} {:.2} s", role.name(), ns as f64 / 1e9));
    format!(
        "{}\nEstimates from {} samples. CPU time by kind of thread: {}.{}",
        table(&["HOT METHODS", "SELF", "RANGE", "TOTAL", "RANGE"], 1, rows.collect()),
        report.samples,
        Vec::from_iter(threads).join(", "),
        cut(" ", report.ranking.len(), report.row_count)
    )
}

fn method_name(row: &MethodRow) -> String {
    let name = format!("{}{}", row.signature, if row.is_native { " (native)" } else { "" });
    match name.strip_prefix(&row.method) {
        Some(parameters) if name.chars().count() > SIGNATURE_WIDTH => {
            let mut lines = vec![row.method.clone()];
            for (at, part) in parameters.split_inclusive(", ").enumerate() {
                match lines.last_mut() {
                    Some(line) if at > 0 && line.len() + part.len() <= SIGNATURE_WIDTH => {
                        *line += part
                    }
                    _ => lines.push(format!("  {part}")),
                }
            }
            lines.join("\n")
        }
        _ => name,
    }
}
