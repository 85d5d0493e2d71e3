//! HotSpot's unified log, as `-Xlog:gc*,safepoint:file=FILE:time,uptime,level,tags` writes it.
//!
//! Only the lines whose figures were observed are there, and they never hold one that was not.

mod sizes;
mod titles;

use crate::transcript::{self, Entry, Step, Time, Writer, after, heap};
use jiff::Timestamp;
use model::{
    Collection, CollectionKind, Collector, Cycle, Pause, Phase, Vm, What, text::printable,
};
use std::{io::Write, sync::Arc};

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
            Entry::Step(step) => self.step(&step, out),
            Entry::Safepoint(time, pause) => self.safepoint(time, pause, out),
            Entry::CycleBegin { id, time, first } => self.begin_cycle(id, time, first, out),
            Entry::CycleEnd { id, begin, cycle, .. } => self.end_cycle(id, begin, cycle, out),
            Entry::Note(time, note) => self.decorated(time, "warning", "agent", note, out),
            Entry::Other(event) => {
                self.now = self.now.max(transcript::time(event.time));
                if let What::Attached(vm) = &event.what {
                    let started = vm.before_attach.as_ref().and_then(|past| past.started_at);
                    (self.vm, self.started) = (vm.clone(), started.map(transcript::time));
                    self.begin_again(out);
                }
            }
        }
        if let Entry::Safepoint(time, pause) = entry {
            self.now = after(time, pause.duration_ns);
        }
    }

    /// Analysers tell the collector by these lines.
    fn begin_again(&self, out: &mut Vec<u8>) {
        let vm = &self.vm;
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
        self.line(self.now, "gc,init", &format!("Version: {}", vm.jdk), out);
        for (name, bytes) in sizes.into_iter().filter_map(|it| Some((it.0, it.1?))) {
            self.line(self.now, "gc,init", &format!("Heap {name}: {}M", bytes >> 20), out);
        }
    }
}

impl GcLog {
    fn step(&self, step: &Step, out: &mut Vec<u8>) {
        let (collector, Collection { kind, pools, duration_ns, .. }) =
            (self.vm.collector_kind(), step.collection);
        let Some(title) = titles::of_step(step, collector) else { return };
        let (id, end, took) = (step.id, step.end(), millis(*duration_ns));
        if let Collector::Z { .. } = collector {
            return self.line(end, "gc,phases", &format!("GC({id}) {title} {took}"), out);
        }
        self.line(step.begin, "gc,start", &format!("GC({id}) {title}"), out);
        let is_whole = *kind != CollectionKind::Phase;
        if is_whole && collector != Collector::Shenandoah {
            for (tags, text) in sizes::details(pools, collector) {
                self.line(end, tags, &format!("GC({id}) {text}"), out);
            }
        }
        let has_sizes = is_whole
            || collector != Collector::Shenandoah
            || step.phase == Some(Phase::Degenerated);
        let sizes = heap(pools).filter(|_| has_sizes).map(sizes::headline).unwrap_or_default();
        self.line(end, "gc", &format!("GC({id}) {title}{sizes} {took}"), out);
    }

    /// In JDK 11's words, which need no figure that we lack, and which most analysers know.
    fn safepoint(&self, time: Time, pause: &Pause, out: &mut Vec<u8>) {
        let Some(reaching_ns) = pause.time_to_safepoint_ns else { return };
        let end = after(time, pause.duration_ns);
        let [total, reaching] = [pause.duration_ns, reaching_ns].map(|ns| ns as f64 / 1e9);
        let text = format!(
            "Total time for which application threads were stopped: {total:.7} seconds, \
             Stopping threads took: {reaching:.7} seconds"
        );
        self.line(end, "safepoint", &text, out);
    }

    fn begin_cycle(&self, id: u32, time: Time, first: Option<&Collection>, out: &mut Vec<u8>) {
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

    fn end_cycle(&self, id: u32, begin: Time, cycle: &Cycle, out: &mut Vec<u8>) {
        let (tags, text) = match self.vm.collector_kind() {
            Collector::Z { generational } => {
                let title = titles::of_z_cycle(generational, &cycle.collector, &cycle.cause);
                let sizes = heap(&cycle.pools).zip(self.vm.max_heap_bytes).and_then(sizes::shares);
                let took = generational.then(|| format!(" {:.3}s", cycle.duration_ns as f64 / 1e9));
                ("gc", title + &sizes.unwrap_or_default() + &took.unwrap_or_default())
            }
            // Its own log has sizes only for steps of a cycle, which are not observed.
            Collector::Shenandoah => {
                let sizes = heap(&cycle.pools).map(sizes::headline).unwrap_or_default();
                ("gc", format!("{}{sizes} {}", titles::CYCLE, millis(cycle.duration_ns)))
            }
            _ => ("gc", format!("{} {}", titles::CYCLE, millis(cycle.duration_ns))),
        };
        self.line(after(begin, cycle.duration_ns), tags, &format!("GC({id}) {text}"), out);
    }

    fn line(&self, time: Time, tags: &str, text: &str, out: &mut Vec<u8>) {
        self.decorated(time, "info", tags, text, out)
    }

    fn decorated(&self, time: Time, level: &str, tags: &str, text: &str, out: &mut Vec<u8>) {
        let date = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
        _ = write!(out, "[{}+0000]", date.strftime("%Y-%m-%dT%H:%M:%S%.3f"));
        if let Some(started) = self.started {
            _ = write!(out, "[{:.3}s]", (time - started).max(0) as f64 / 1e9);
        }
        _ = writeln!(out, "[{level}][{tags:<12}] {}", printable(text.as_bytes()));
    }
}

fn millis(ns: u64) -> String {
    format!("{:.3}ms", ns as f64 / 1e6)
}
