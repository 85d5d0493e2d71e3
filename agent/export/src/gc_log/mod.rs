//! HotSpot's unified log, as `-Xlog:gc,safepoint:file=FILE:time,uptime,level,tags` writes it.
//!
//! It has no figure that was not observed. So it lacks the details of `gc*` altogether: analysers
//! that meet some of those wait for the line of CPU times, and drop the collection without it.

mod titles;

use crate::transcript::{self, Entry, Step, Time, Writer, after, heap};
use jiff::Timestamp;
use model::{
    Collection, CollectionKind, Collector, Cycle, Pause, Phase, Usage, Vm, What, text::printable,
};
use std::{io::Write, sync::Arc};

/// A cycle can end in the midst of a pause, and analysers balk at lines out of order. A longer
/// step back is the clock's.
const MAX_OVERLAP_NS: Time = 10_000_000_000;

#[derive(Default)]
pub struct GcLog {
    vm: Arc<Vm>,
    started: Option<Time>,
    /// Of the latest line.
    now: Time,
}

impl Writer for GcLog {
    fn write(&mut self, entry: Entry, out: &mut Vec<u8>) {
        match entry {
            Entry::Stopped(time, pause) => {
                let text = format!("Entering safepoint region: {}", pause.operation);
                self.line(time, "safepoint", &text, out)
            }
            Entry::Step(step) => self.step(&step, out),
            Entry::Resumed(time, pause) => self.resumed(time, pause, out),
            Entry::CycleBegin { id, time, first } => self.begin_cycle(id, time, first, out),
            Entry::CycleEnd { id, begin, cycle, .. } => self.end_cycle(id, begin, cycle, out),
            Entry::Note(time, note) => self.decorated(time, "warning", "agent", note, out),
            Entry::Other(event) => {
                if let What::Attached(vm) = &event.what {
                    (self.vm, self.started) = (vm.clone(), vm.started_at.map(transcript::time));
                    self.now = transcript::time(event.time);
                    self.begin_file(out);
                }
            }
        }
    }

    /// Analysers tell the collector by these lines.
    fn begin_file(&mut self, out: &mut Vec<u8>) {
        let vm = self.vm.clone();
        let name = match vm.collector_kind() {
            Collector::Z { .. } => "The Z Garbage Collector",
            Collector::Cms => "Concurrent Mark Sweep",
            _ => &vm.collector,
        };
        self.line(self.now, "gc", &format!("Using {name}"), out);
        let region = vm.amount("G1HeapRegionSize").filter(|_| vm.collector_kind() == Collector::G1);
        let sizes = [
            ("Region Size", region),
            ("Initial Capacity", vm.amount("InitialHeapSize")),
            ("Max Capacity", vm.max_heap_bytes),
        ];
        for (name, bytes) in sizes.into_iter().filter_map(|it| Some((it.0, it.1?))) {
            self.line(self.now, "gc,init", &format!("Heap {name}: {}M", bytes >> 20), out);
        }
    }
}

impl GcLog {
    fn step(&mut self, step: &Step, out: &mut Vec<u8>) {
        let (collector, Collection { kind, pools, duration_ns, .. }) =
            (self.vm.collector_kind(), step.collection);
        let Some(title) = titles::of_step(step, collector) else { return };
        let is_brief = *kind == CollectionKind::Phase && step.phase != Some(Phase::Degenerated);
        let (tags, has_sizes) = match collector {
            Collector::Z { .. } => ("gc,phases", false),
            _ => ("gc", !(is_brief && collector == Collector::Shenandoah)),
        };
        let sizes = heap(pools).filter(|_| has_sizes).map(sizes).unwrap_or_default();
        let text = format!("GC({}) {title}{sizes} {}", step.id, millis(*duration_ns));
        self.line(step.end(), tags, &text, out);
    }

    /// In JDK 11's words, which need no figure that we lack, and which most analysers know.
    fn resumed(&mut self, begin: Time, pause: &Pause, out: &mut Vec<u8>) {
        let end = after(begin, pause.duration_ns);
        let seconds = |ns: u64| format!("{:.7} seconds", ns as f64 / 1e9);
        let reaching = pause.time_to_safepoint_ns.map(seconds);
        let text = format!(
            "Total time for which application threads were stopped: {}{}",
            seconds(pause.duration_ns),
            reaching.map(|it| format!(", Stopping threads took: {it}")).unwrap_or_default()
        );
        self.line(end, "safepoint", "Leaving safepoint region", out);
        self.line(end, "safepoint", &text, out);
    }

    fn begin_cycle(&mut self, id: u32, time: Time, first: Option<&Collection>, out: &mut Vec<u8>) {
        let (tags, title) = match (self.vm.collector_kind(), first) {
            (Collector::G1, _) => ("gc", titles::CYCLE.into()),
            (Collector::Z { generational }, Some(first)) => {
                let title = titles::of_z_cycle(generational, &first.collector, &first.cause);
                (if generational { "gc" } else { "gc,start" }, title)
            }
            _ => return,
        };
        self.line(time, tags, &format!("GC({id}) {title}"), out);
    }

    fn end_cycle(&mut self, id: u32, begin: Time, cycle: &Cycle, out: &mut Vec<u8>) {
        let text = match self.vm.collector_kind() {
            Collector::Z { generational } => {
                let title = titles::of_z_cycle(generational, &cycle.collector, &cycle.cause);
                let sizes = heap(&cycle.pools).zip(self.vm.max_heap_bytes).and_then(shares);
                let took = generational.then(|| format!(" {:.3}s", cycle.duration_ns as f64 / 1e9));
                title + &sizes.unwrap_or_default() + &took.unwrap_or_default()
            }
            // Shenandoah has no such line. It gives sizes for steps of a cycle, which are not observed.
            _ => {
                let sizes = heap(&cycle.pools).map(sizes).unwrap_or_default();
                format!("{}{sizes} {}", titles::CYCLE, millis(cycle.duration_ns))
            }
        };
        self.line(after(begin, cycle.duration_ns), "gc", &format!("GC({id}) {text}"), out);
    }

    fn line(&mut self, time: Time, tags: &str, text: &str, out: &mut Vec<u8>) {
        self.decorated(time, "info", tags, text, out)
    }

    fn decorated(&mut self, time: Time, level: &str, tags: &str, text: &str, out: &mut Vec<u8>) {
        if !(0..MAX_OVERLAP_NS).contains(&(self.now - time)) {
            self.now = time;
        }
        let date = Timestamp::from_nanosecond(self.now.into()).unwrap_or_default();
        _ = write!(out, "[{}+0000]", date.strftime("%Y-%m-%dT%H:%M:%S%.3f"));
        if let Some(started) = self.started {
            let ms = (self.now - started).max(0) / 1_000_000;
            _ = write!(out, "[{}.{:03}s]", ms / 1000, ms % 1000);
        }
        _ = writeln!(out, "[{level}][{tags:<9}] {}", printable(text.as_bytes()));
    }
}

fn millis(ns: u64) -> String {
    format!("{:.3}ms", ns as f64 / 1e6)
}

/// ` 20M->4M(32M)`
fn sizes([before, after]: [Usage; 2]) -> String {
    let [before, after, capacity] =
        [before.used_bytes, after.used_bytes, after.committed_bytes].map(|it| it >> 20);
    format!(" {before}M->{after}M({capacity}M)")
}

/// ZGC's ` 62M(48%)->56M(44%)`.
fn shares((change, max_bytes): ([Usage; 2], u64)) -> Option<String> {
    let [before, after] = change.map(|Usage { used_bytes, .. }| {
        format!("{}M({:.0}%)", used_bytes >> 20, 100.0 * used_bytes as f64 / max_bytes as f64)
    });
    (max_bytes > 0).then(|| format!(" {before}->{after}"))
}
