//! The JVM that is being judged.

use super::{FindingKind, Severity, occupancy::Occupancy, words::SECOND};
use crate::Suspect;
use jiff::{SignedDuration, Timestamp};
use model::{Figure, Tally, Vm};

/// A finding is over once there has been no sign of it for this long.
const RECENT: SignedDuration = SignedDuration::from_mins(5);

pub struct Subject<'a> {
    pub now: Timestamp,
    pub heap: &'a Occupancy,
    pub vm: &'a Vm,
    pub collector: Collector,
    /// The feature release, such as 17.
    pub jdk: u32,
    pub observed_ns: u64,
    pub suspects: &'a [Suspect],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Collector {
    Serial,
    Parallel,
    Cms,
    G1,
    Z,
    GenerationalZ,
    Shenandoah,
    Other,
}

impl<'a> Subject<'a> {
    pub fn new(
        vm: &'a Vm,
        now: Timestamp,
        observed_ns: u64,
        suspects: &'a [Suspect],
        heap: &'a Occupancy,
    ) -> Self {
        let collector = match &*vm.collector {
            "Serial" => Collector::Serial,
            "Parallel" => Collector::Parallel,
            "CMS" => Collector::Cms,
            "G1" => Collector::G1,
            "ZGC" => Collector::Z,
            "Generational ZGC" => Collector::GenerationalZ,
            "Shenandoah" => Collector::Shenandoah,
            _ => Collector::Other,
        };
        let release = vm.jdk.split(|c: char| !c.is_ascii_digit()).next();
        Self {
            vm,
            collector,
            jdk: release.and_then(|it| it.parse().ok()).unwrap_or(0),
            now,
            heap,
            observed_ns,
            suspects,
        }
    }

    pub fn can_have(&self, kind: FindingKind) -> bool {
        use Collector::*;
        match kind {
            FindingKind::EvacuationFailure => {
                matches!(self.collector, Serial | Parallel | Cms | G1)
            }
            FindingKind::AllocationStall => self.is_concurrent(),
            FindingKind::HumongousAllocation => matches!(self.collector, G1 | Shenandoah),
            FindingKind::PrematurePromotion => !matches!(self.collector, Z | Shenandoah | Other),
            _ => true,
        }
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

    /// The advice on a symptom, which would be of no use if a full heap is its cause.
    pub fn unless_full(&self, advice: Vec<String>) -> Vec<String> {
        match self.heap_was_full() {
            true => {
                vec![
                    "This is a symptom of the full heap. Tuning the collector will not help."
                        .into(),
                ]
            }
            false => advice,
        }
    }

    /// Whether whole collections run beside the application.
    pub fn is_concurrent(&self) -> bool {
        matches!(self.collector, Collector::Z | Collector::GenerationalZ | Collector::Shenandoah)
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
    pub fn is_habit(&self, lost: Tally) -> bool {
        lost.count >= 3 && lost.total_ns >= self.observed_ns / 10_000
    }

    /// Why one of these figures is unavailable, if one is.
    pub fn lacks(&self, figures: &[Figure]) -> Option<String> {
        figures.iter().find_map(|figure| self.vm.unavailable.get(figure)).cloned()
    }

    /// `Some` if it cannot be told why collections happen.
    pub fn lacks_causes(&self) -> Option<String> {
        let cycles = self.lacks(&[Figure::Cycles]).filter(|_| self.is_concurrent());
        self.lacks(&[Figure::Cause]).or(cycles)
    }
}
