//! Memory outside the heap that keeps growing.

use super::{
    Diagnosis, Rule, Severity, Subject, resident,
    trend::{Rise, Trend},
    words::{count, say_if, sentences, size, time},
};
use model::{Event, Figure, Footprint, Part, What};

const LEAST_BYTES: u64 = 32 << 20;
/// More than a server's pool has by default.
const LEAST_THREADS: u64 = 300;
/// It is critical if the container's limit is nearer than this.
const SOON_SECONDS: f64 = 600.0;

/// Metaspace has rules of its own, and the other parts have bounds.
#[derive(Default)]
pub struct NativeGrowth {
    /// Each with the count of collections so far.
    malloc: Trend<u64>,
    buffers: Trend<u64>,
    /// With the bytes of their stacks.
    threads: Trend<u64>,
    collections: u64,
}

struct Suspect {
    part: Part,
    bytes_per_second: f64,
    evidence: String,
    /// No collection has had the chance to free it.
    may_be_garbage: bool,
}

impl NativeGrowth {
    /// The fastest first.
    fn suspects(&self, jvm: &Subject, now: &Footprint) -> Vec<Suspect> {
        let least = LEAST_BYTES.max(now.native_bytes() / 10);
        let of_bytes = |part: Part, trend: &Trend<u64>| {
            let rise @ Rise { first, last } = trend.rise_past_peak(least)?;
            Some(Suspect {
                part,
                bytes_per_second: rise.per_second(),
                evidence: format!(
                    "Memory in {} rose steadily from {} to {} in {}, by {} a second, and is now {}.",
                    part.name(),
                    size(first.value),
                    size(last.value),
                    time(rise.ns()),
                    size(rise.per_second() as u64),
                    size(now.part(part))
                ),
                may_be_garbage: part == Part::DirectBuffers && first.with == self.collections,
            })
        };
        let threads = self.threads.rise_past_peak(LEAST_THREADS).map(|rise| Suspect {
            part: Part::ThreadStacks,
            bytes_per_second: rise.last.with.saturating_sub(rise.first.with) as f64 * 1e9
                / rise.ns() as f64,
            evidence: format!(
                "The JVM went steadily from {} to {} in {}. Their stacks now take {}.",
                rise.first.value,
                count(rise.last.value, "thread"),
                time(rise.ns()),
                size(now.part(Part::ThreadStacks))
            ),
            may_be_garbage: false,
        });
        // While a JVM warms up, its compilers and its collector take memory, and keep much of it.
        let is_vms = now.native_site(Part::Malloc).is_some_and(|it| !it.is_java());
        let malloc = of_bytes(Part::Malloc, &self.malloc).filter(|_| jvm.is_warm() || !is_vms);
        let all = [malloc, of_bytes(Part::DirectBuffers, &self.buffers), threads];
        let mut all = Vec::from_iter(all.into_iter().flatten());
        all.sort_by(|a, b| b.bytes_per_second.total_cmp(&a.bytes_per_second));
        all
    }
}

impl Rule for NativeGrowth {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Pause(pause) => self.collections += u64::from(pause.kind.is_some()),
            What::Memory(now) => {
                self.malloc.add(event.time, now.part(Part::Malloc), self.collections);
                self.buffers.add(event.time, now.part(Part::DirectBuffers), self.collections);
                if let Some(threads) = now.threads {
                    self.threads.add(event.time, threads, now.part(Part::ThreadStacks));
                }
            }
            _ => {}
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let now = jvm.memory.latest()?;
        let suspects = self.suspects(jvm, now);
        let &Suspect { part, may_be_garbage, .. } = suspects.first()?;
        let rate: f64 = suspects.iter().map(|it| it.bytes_per_second).sum();
        let left = now.container.filter(|_| rate > 0.0).map(|container| {
            (container, container.limit_bytes.saturating_sub(container.used_bytes) as f64 / rate)
        });
        let notes = sentences([
            resident::blame(jvm, now, part),
            say_if(
                may_be_garbage,
                "No collection has run since, so they may be garbage that waits for one.",
            ),
            left.map(|(container, seconds)| {
                let (limit, left) = (size(container.limit_bytes), time((seconds * 1e9) as u64));
                format!("At this rate, the container reaches its limit of {limit} in {left}.")
            }),
        ]);
        Some(Diagnosis {
            severity: match left.is_some_and(|(_, seconds)| seconds < SOON_SECONDS) {
                true => Severity::Critical,
                false => Severity::Warning,
            },
            title: format!("Memory outside the heap keeps growing, in {}.", part.name()),
            evidence: suspects.iter().map(|it| it.evidence.clone()).chain(notes).collect(),
            advice: resident::cures(jvm, now, part),
            site: resident::site(now, part),
        })
    }

    fn may_still_rise(&self) -> bool {
        true
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let of_threads = jvm.lacks(&[Figure::ThreadsAndClasses]);
        jvm.lacks_memory(&[]).or(of_threads.map(|why| format!("threads are not counted: {why}")))
    }
}
