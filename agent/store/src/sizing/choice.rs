//! Chooses a collector and sizes, and spells them as flags.

use super::Facts;
use model::{Collector, settings::Origin};

const MIB: f64 = (1 << 20) as f64;
const STEP: f64 = 32.0 * MIB;
/// Young pauses are to take this share of the time, with so many seconds between them.
const PAUSE_SHARE: f64 = 0.01;
const INTERVALS: (f64, f64) = (0.25, 2.0);
/// Of its container's limit, so that no finding says that it is near.
const FILL: f64 = 0.85;
/// For classes and code that are still to come.
const BESIDE_MARGIN: f64 = 1.2;
/// Eden's share of a young generation, and the most that G1 lets that take of the heap.
pub const EDEN: f64 = 0.8;
pub const G1_YOUNG: f64 = 0.6;

/// These set a size that the advice sets otherwise.
const SIZES: [&str; 9] = [
    "NewSize",
    "MaxNewSize",
    "NewRatio",
    "SurvivorRatio",
    "SoftMaxHeapSize",
    "MaxRAM",
    "MaxRAMPercentage",
    "InitialRAMPercentage",
    "MinRAMPercentage",
];

/// In bytes.
pub struct Choice {
    pub collector: Collector,
    /// For the live data and as much again.
    pub old: f64,
    /// For what is allocated from one collection to the next.
    pub young: f64,
}

fn rounded(bytes: f64) -> f64 {
    (bytes / STEP).ceil().max(1.0) * STEP
}

fn flag_of(collector: Collector) -> &'static str {
    match collector {
        Collector::Serial => "UseSerialGC",
        Collector::Parallel => "UseParallelGC",
        Collector::Cms => "UseConcMarkSweepGC",
        Collector::Z { .. } => "UseZGC",
        Collector::Shenandoah => "UseShenandoahGC",
        Collector::G1 | Collector::Epsilon | Collector::Unknown => "UseG1GC",
    }
}

impl Choice {
    pub fn new(facts: &Facts) -> Self {
        // One that somebody chose stays, if it has the CPUs that it needs.
        let collector = match (facts.collector, facts.cpus()) {
            (Collector::Serial, 2..) if !facts.vm.is_set("UseSerialGC") => Collector::G1,
            (Collector::Z { .. } | Collector::Shenandoah, 1) => Collector::G1,
            (present, _) => present,
        };
        let measured = &facts.measured;
        let live = measured.live_bytes as f64;
        // What is not proven live may be garbage, so it is no reason for a larger heap than today's.
        let most = facts.vm.max_heap_bytes.filter(|_| !measured.is_live_proven);
        let old = rounded((2.0 * live).min(most.map_or(f64::MAX, |it| it as f64)));
        let wanted = match collector.is_concurrent() {
            true => INTERVALS.1,
            false => facts.young_pause_seconds().unwrap_or(0.0) / PAUSE_SHARE,
        };
        let of = |seconds: f64| rounded(facts.unhindered_rate() * seconds / EDEN);
        let mut choice = Self { collector, old, young: of(wanted.clamp(INTERVALS.0, INTERVALS.1)) };
        // More collections are a lesser evil than a larger container, up to a point.
        let limit = measured.container_limit_bytes.unwrap_or(facts.machine_bytes / 2) as f64;
        let room =
            (limit / STEP).floor() * STEP * FILL - choice.resident_bytes(facts) + choice.young;
        let fitting = (room / (1.0 + choice.tables_share()) / STEP).floor() * STEP;
        choice.young = choice.young.min(fitting.max(of(INTERVALS.0)));
        choice
    }

    pub fn heap_bytes(&self) -> u64 {
        (self.old + self.young) as u64
    }

    /// Card tables, bitmaps, remembered sets and the like, for each byte of heap.
    fn tables_share(&self) -> f64 {
        if self.collector == Collector::Serial { 0.005 } else { 0.05 }
    }

    /// Once all of the heap has been used.
    pub fn resident_bytes(&self, facts: &Facts) -> f64 {
        let beside = facts.measured.beside_heap_bytes as f64 * BESIDE_MARGIN;
        (self.old + self.young) * (1.0 + self.tables_share()) + beside
    }

    pub fn container_limit_bytes(&self, facts: &Facts) -> u64 {
        rounded(self.resident_bytes(facts) / FILL) as u64
    }

    fn sets_young(&self) -> bool {
        self.collector.has_fixed_generations() || self.collector == Collector::Cms
    }

    pub fn has_too_many_threads(&self, facts: &Facts) -> bool {
        self.collector.is_parallel() && facts.vm.amount("ParallelGCThreads") > Some(facts.cpus())
    }

    pub fn flags(&self, facts: &Facts) -> Vec<String> {
        let heap = self.heap_bytes() >> 20;
        let flags = [
            Some(format!("-Xms{heap}m")),
            Some(format!("-Xmx{heap}m")),
            self.sets_young().then(|| format!("-Xmn{}m", self.young / MIB)),
            Some(format!("-XX:+{}", flag_of(self.collector))),
            self.has_too_many_threads(facts)
                .then(|| format!("-XX:ParallelGCThreads={}", facts.cpus())),
        ];
        flags.into_iter().flatten().collect()
    }

    /// As they are spelled on a command line.
    pub fn in_the_way(&self, facts: &Facts) -> Vec<String> {
        let other = (self.collector != facts.collector).then(|| flag_of(facts.collector));
        let threads = self.has_too_many_threads(facts).then_some("ConcGCThreads");
        let names = SIZES.into_iter().chain(other).chain(threads);
        let set =
            names.filter_map(|name| facts.vm.flag(name)).filter(|it| it.origin == Origin::Set);
        let mut flags = Vec::from_iter(set.map(ToString::to_string));
        // -Xmn sets both.
        if let [first, second, ..] = &flags[..]
            && let Some(size) = first.strip_prefix("-XX:NewSize=")
            && second.strip_prefix("-XX:MaxNewSize=") == Some(size)
        {
            let both = format!("-Xmn{size}");
            flags.splice(..2, [both]);
        }
        flags
    }
}
