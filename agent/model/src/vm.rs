//! What is known of a VM at the attach, and which figures it cannot give.

use crate::{Collector, Labels, text::Name};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vm {
    /// The main class or jar, and never its arguments: those can hold secrets.
    pub main: Option<Name>,
    /// Tells it from other processes that have had its pid, and is the same at each attach.
    #[serde(default)]
    pub instance: Option<Name>,
    pub jdk: Name,
    pub collector: Name,
    pub max_heap_bytes: Option<u64>,
    pub probes: Vec<String>,
    pub unavailable: Reasons,
    /// The figures that are estimates, and why.
    pub estimated: Reasons,
    /// The VM's own count of the `OutOfMemoryError`s that it had thrown before the attach.
    /// `None` if no such errors are looked for.
    #[serde(default)]
    pub earlier_out_of_memory_errors: Option<u64>,
    /// Only a fleet's VMs have any.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

impl Vm {
    pub fn collector_kind(&self) -> Collector {
        Collector::named(&self.collector)
    }

    /// Such as 17; 0 if the version does not start with a number.
    pub fn feature_release(&self) -> u32 {
        let digits = self.jdk.split(|c: char| !c.is_ascii_digit()).next();
        digits.and_then(|it| it.parse().ok()).unwrap_or(0)
    }

    /// Whether any space can be drawn as tiles.
    pub fn has_map(&self) -> bool {
        Figure::MAPS.iter().any(|map| !self.unavailable.contains_key(map))
    }
}

impl Figure {
    pub const MAPS: [Self; 3] = [Self::HeapTiles, Self::CodeTiles, Self::MetaspaceTiles];
}

/// The reason why each of some figures falls short.
pub type Reasons = BTreeMap<Figure, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    TimeToSafepoint,
    Cause,
    Cycles,
    HeapPools,
    NonHeapPools,
    Allocation,
    Promotion,
    GcCpu,
    Sites,
    Lifetimes,
    Ages,
    Methods,
    HeapTiles,
    CodeTiles,
    MetaspaceTiles,
    EvacuationFailures,
    AllocationStalls,
    Throttling,
    PageFaults,
    OutOfMemoryErrors,
}
