//! Figures and tables for people.

use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};
use model::{Figure, Labels, Loss, Reasons, Vm};

pub fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().iec_short().to_string()
}

/// Always milliseconds, so that a column can be compared at a glance.
pub fn millis(ns: u64) -> String {
    format!("{:.3} ms", ns as f64 / 1e6)
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The first `text_columns` are aligned left, and the rest right.
pub fn table(header: &[&str], text_columns: usize, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= text_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn figure(figure: Figure) -> &'static str {
    match figure {
        Figure::TimeToSafepoint => "time to safepoint",
        Figure::Cause => "GC causes",
        Figure::Cycles => "concurrent cycles",
        Figure::HeapPools => "heap pools",
        Figure::NonHeapPools => "non-heap pools",
        Figure::Pauses => "pauses",
        Figure::Allocation => "allocation",
        Figure::Promotion => "promotion",
        Figure::GcCpu => "GC CPU time",
        Figure::Sites => "allocation sites",
        Figure::Lifetimes => "lifetimes",
        Figure::Ages => "age table",
        Figure::Methods => "hot methods",
        Figure::HeapTiles => "heap map",
        Figure::CodeTiles => "code cache map",
        Figure::MetaspaceTiles => "metaspace map",
        Figure::EvacuationFailures => "evacuation failures",
        Figure::AllocationStalls => "allocation stalls",
        Figure::Throttling => "CPU throttling",
        Figure::PageFaults => "page faults",
        Figure::OutOfMemoryErrors => "OutOfMemoryErrors",
        Figure::ResidentMemory => "resident memory",
        Figure::ContainerMemory => "the container's memory",
        Figure::Buffers => "direct and mapped buffers",
        Figure::ThreadsAndClasses => "counts of threads and classes",
        Figure::ClassLoaders => "class loaders",
        Figure::Finalizers => "the finalizer queue",
        Figure::Compiler => "the compiler's state",
        Figure::NativeSites => "lines behind native memory",
        Figure::GcLocker => "GC locker stalls",
        Figure::Callers => "callers of System.gc()",
        Figure::Exit => "how the JVM ends",
    }
}

pub fn title(vm: &Vm) -> String {
    let heap = vm.max_heap_bytes.map_or("unknown".into(), bytes);
    let main = vm.main.as_deref().unwrap_or("(embedded)");
    let untested = if vm.is_jdk_untested { " (newer than tested)" } else { "" };
    format!("{main}: JDK {}{untested}, {}, heap up to {heap}", vm.jdk, vm.collector)
}

/// `namespace/pod/container`, as far as it is known.
pub fn place(Labels { namespace, pod, container, .. }: &Labels) -> Option<String> {
    let known = [namespace, pod, container].into_iter().flatten().map(|name| name.to_string());
    known.reduce(|path, name| format!("{path}/{name}"))
}

/// A line for each reason why figures are missing or estimated.
pub fn shortfalls(vm: &Vm) -> Vec<String> {
    let lines = |word: &str, reasons: &Reasons| -> Vec<_> {
        let mut lines = Vec::<(String, &String)>::new();
        for (&what, why) in reasons {
            match lines.iter_mut().find(|line| line.1 == why) {
                Some((names, _)) => *names = format!("{names}, {}", figure(what)),
                None => lines.push((figure(what).into(), why)),
            }
        }
        lines.into_iter().map(|(names, why)| format!("{names} {word}: {why}")).collect()
    };
    [lines("unavailable", &vm.unavailable), lines("estimated", &vm.estimated)].concat()
}

/// `None` if nothing was lost.
pub fn loss(loss: &Loss) -> Option<String> {
    let kernel = [
        (loss.pauses, "pauses"),
        (loss.records, "probe hits"),
        (loss.allocations, "allocation hits"),
        (loss.samples, "samples"),
        (loss.objects, "followed objects"),
        (loss.frames, "heap frames"),
        (
            loss.gaps,
            if loss.gaps == 1 { "stretch of the recording" } else { "stretches of the recording" },
        ),
    ];
    let kernel = kernel.into_iter().map(|(count, what)| (count, what.to_owned()));
    let queues = loss
        .handlers
        .iter()
        .map(|(name, &count)| (count, format!("events for the slow {name} handler")));
    let parts: Vec<_> = kernel
        .chain(queues)
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The range that a share's truth is likely to lie in.
pub fn share_range([low, high]: [f64; 2], too_few_samples: bool) -> String {
    if too_few_samples { "too few".into() } else { format!("{:.1}-{}", 100.0 * low, percent(high)) }
}

pub fn byte_range([low, high]: [u64; 2]) -> String {
    format!("{}-{}", bytes(low), bytes(high))
}
