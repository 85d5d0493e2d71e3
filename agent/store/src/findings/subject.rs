//! The JVM that is being judged.

use super::{
    FindingKind, Severity,
    occupancy::{Level, Occupancy},
    words::SECOND,
};
use crate::{History, Memory, Suspect, census::Kept};
use jiff::{SignedDuration, Timestamp};
use model::{Collector, Exit, Figure, Tally, Vm};

/// A finding is over once there has been no sign of it for this long.
const RECENT: SignedDuration = SignedDuration::from_mins(5);

/// A busy JVM with a full heap would have collected it within this time.
const IDLE_NS: u64 = 2 * SECOND;

/// By then a JVM has loaded and compiled most of what it will.
const WARM_NS: u64 = 600 * SECOND;

pub struct Subject<'a> {
    pub now: Timestamp,
    pub heap: &'a Occupancy,
    pub memory: &'a Memory,
    pub exit: Option<Exit>,
    pub vm: &'a Vm,
    pub collector: Collector,
    /// The feature release, such as 17.
    pub jdk: u32,
    pub observed_ns: u64,
    pub suspects: &'a [Suspect],
    /// The latest, while it is recent.
    pub census: Option<&'a Kept>,
}

impl<'a> Subject<'a> {
    pub fn new(
        history: &'a History,
        now: Timestamp,
        suspects: &'a [Suspect],
        heap: &'a Occupancy,
    ) -> Self {
        let (vm, observed_ns) = (&*history.vm, history.observed_ns());
        let (collector, jdk) = (vm.collector_kind(), vm.feature_release());
        let census = history.censuses.recent(now);
        let (memory, exit) = (&*history.memory, history.exit);
        Self { vm, collector, jdk, now, heap, memory, exit, observed_ns, suspects, census }
    }

    pub fn can_have(&self, kind: FindingKind) -> bool {
        let collector = self.collector;
        match kind {
            FindingKind::EvacuationFailure => collector.can_fail_evacuation(),
            FindingKind::AllocationStall => collector.can_stall() || collector.can_degenerate(),
            FindingKind::HumongousAllocation => collector.has_humongous_objects(),
            FindingKind::PrematurePromotion => collector.is_generational(),
            FindingKind::GcLockerStall => collector.has_gc_locker(self.jdk),
            FindingKind::OomKilled | FindingKind::Crashed => self.exit.is_some(),
            FindingKind::NearContainerLimit => {
                self.memory.latest().is_none_or(|it| it.container.is_some())
                    || self.vm.unavailable.contains_key(&Figure::ContainerMemory)
            }
            _ => true,
        }
    }

    pub fn is_warm(&self) -> bool {
        let before = self.vm.before_attach.as_ref().map_or(0, |it| it.uptime_ns);
        before.saturating_add(self.observed_ns) >= WARM_NS
    }

    pub fn is_recent(&self, time: Timestamp) -> bool {
        self.now.duration_since(time) < RECENT
    }

    /// For as long as what a full heap has caused stays an active finding.
    pub fn heap_was_full(&self) -> bool {
        // A symptom is told of up to a few seconds after the reading.
        let lag = SignedDuration::from_secs(5);
        self.heap.full_at.is_some_and(|time| self.now.duration_since(time) < RECENT + lag)
    }

    /// What fills the heap of a JVM that ran out before the attach, while no collection has told more.
    pub fn seeming_fullness(&self) -> Option<Level> {
        let has_run_out = self.vm.earlier_out_of_memory_errors > Some(0);
        let is_open = self.heap.live.is_none() && self.observed_ns >= IDLE_NS;
        self.heap.floor.filter(|&floor| has_run_out && is_open && self.heap.fills(floor, self.vm))
    }

    /// The advice on a symptom, which would be of no use if a full heap is its cause.
    pub fn unless_full(&self, advice: Vec<String>) -> Vec<String> {
        match self.heap_was_full() {
            true => {
                vec![
                    "This is a symptom of the full heap. Tuning the collector will not help."
                        .into(),
                ]
            }
            false if self.seeming_fullness().is_some() => {
                vec!["This is likely a symptom of the full heap. Look at that first.".into()]
            }
            false => advice,
        }
    }

    /// Without a known limit, no share of the heap is ever reached.
    pub fn max_heap_bytes(&self) -> u64 {
        self.vm.max_heap_bytes.unwrap_or(u64::MAX)
    }

    /// Of time that the application has lost.
    pub fn severity(&self, lost: Tally) -> Severity {
        let is_grave = lost.max_ns >= SECOND || lost.total_ns >= SECOND.max(self.observed_ns / 20);
        if is_grave { Severity::Critical } else { Severity::Warning }
    }

    /// Whether this is more than the odd accident, which any JVM collects if it runs for long enough.
    pub fn is_recurrent(&self, lost: Tally) -> bool {
        lost.count >= 3 && lost.total_ns >= self.observed_ns / 10_000
    }

    /// Why one of these figures is unavailable, if one is.
    pub fn lacks(&self, figures: &[Figure]) -> Option<String> {
        figures.iter().find_map(|figure| self.vm.unavailable.get(figure)).cloned()
    }

    /// `Some` for a recording of format 3 or earlier.
    pub fn lacks_memory_release(&self) -> Option<String> {
        let why = "the recording is of a release that did not look for that";
        (!self.vm.has_flags()).then(|| why.into())
    }

    /// Why its memory, or one of these figures that are read with it, is not known.
    pub fn lacks_memory(&self, figures: &[Figure]) -> Option<String> {
        let lacks = self.lacks(&[Figure::ResidentMemory]).or(self.lacks(figures));
        let unread =
            self.memory.latest().is_none().then(|| "its memory has not been read yet".into());
        self.lacks_memory_release().or(lacks).or(unread)
    }

    /// `Some` if it cannot be told why collections happen.
    pub fn lacks_causes(&self) -> Option<String> {
        let cycles = self.lacks(&[Figure::Cycles]).filter(|_| self.collector.is_concurrent());
        self.lacks(&[Figure::Cause]).or(cycles)
    }
}
