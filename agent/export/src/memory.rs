//! Resident memory as text.

use super::format::{bytes, percent, table};
use jiff::tz::TimeZone;
use model::{Figure, Footprint, Part, Vm};
use store::{MemoryReport, largest, share};

/// `resident 412.0M (container 398.1M of 512.0M)`
pub fn total(now: &Footprint) -> String {
    let container = now.container.map_or(String::new(), |it| {
        format!(" (container {} of {})", bytes(it.used_bytes), bytes(it.limit_bytes))
    });
    format!("resident {}{container}", bytes(now.resident_bytes))
}

/// Those that have any memory, the largest first.
pub fn parts(now: &Footprint) -> Vec<(Part, u64)> {
    let parts = now.parts.iter().map(|(&part, &bytes)| (part, bytes)).filter(|it| it.1 > 0);
    largest(parts, usize::MAX, |it| it.1)
}

/// `21 threads, 1450 classes`, as far as they are known.
pub fn counts(now: &Footprint) -> Vec<String> {
    let counts = [
        (now.threads, "threads"),
        (now.classes.map(|it| it.count()), "classes"),
        (now.class_loaders.as_ref().map(|it| it.count), "class loaders"),
        (now.direct_buffers.map(|it| it.count).filter(|&it| it > 0), "direct buffers"),
        (now.mapped_buffers.map(|it| it.count).filter(|&it| it > 0), "mapped buffers"),
        (now.pending_finalizers.filter(|&it| it > 0), "objects that wait to be finalized"),
    ];
    counts.into_iter().filter_map(|(count, what)| Some(format!("{} {what}", count?))).collect()
}

pub fn render(report: Option<&MemoryReport>, vm: &Vm) -> Option<String> {
    let Some(MemoryReport { footprint: now, peak_resident_bytes, growth, .. }) = report else {
        return Some(format!(
            "No resident memory: {}",
            vm.unavailable.get(&Figure::ResidentMemory)?
        ));
    };
    let since = growth.as_ref().map(|it| it.since.to_zoned_datetime(TimeZone::system()));
    let since = since.map_or(String::new(), |it| format!("GROWN SINCE {}", it.strftime("%T")));
    let rows = parts(now).into_iter().map(|(part, size)| {
        let grown = growth.iter().flat_map(|it| &it.parts).find(|it| it.part == part);
        let grown = grown.map_or(String::new(), |it| format!("+{}", bytes(it.bytes())));
        vec![part.name().into(), bytes(size), percent(share(size, now.resident_bytes)), grown]
    });
    let mut lines =
        vec![table(&["MEMORY, AS LAST SEEN", "RESIDENT", "SHARE", &since], 1, rows.collect())];
    let swapped = (now.swapped_bytes > 0).then(|| format!("{} in swap", bytes(now.swapped_bytes)));
    let notes =
        [format!("In all: {}", total(now)), format!("at most {}", bytes(*peak_resident_bytes))];
    lines
        .push(Vec::from_iter(notes.into_iter().chain(swapped).chain(counts(now))).join(", ") + ".");
    for grown in growth.iter().flat_map(|it| &it.parts) {
        lines.extend(now.native_site(grown.part).map(|it| {
            let through = it.through.as_ref().map_or(String::new(), |it| format!(", through {it}"));
            format!(
                "Most new pages of {} were first touched by {}{through}.",
                it.part.name(),
                it.site
            )
        }));
    }
    Some(lines.join("\n"))
}
