//! What is known of a VM at the attach, and which figures it cannot give.

use crate::{
    Collector, Labels,
    settings::{Flag, Origin, Past, Value},
    text::Name,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vm {
    /// The main class or jar, and never its arguments: those can hold secrets.
    pub main: Option<Name>,
    /// Tells it from other processes that have had its pid, and is the same at each attach.
    #[serde(default)]
    pub instance: Option<Name>,
    /// Recordings of format 4 and earlier lack it.
    #[serde(default)]
    pub started_at: Option<Timestamp>,
    pub jdk: Name,
    /// Its release is newer than any that the observing agent was tested with.
    #[serde(default, rename = "jdk_untested", skip_serializing_if = "std::ops::Not::not")]
    pub is_jdk_untested: bool,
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
    /// As at the attach.
    #[serde(default)]
    pub flags: Vec<Flag>,
    #[serde(default)]
    pub before_attach: Option<Past>,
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

    /// Recordings of format 3 and earlier have neither flags nor what came with them, such as memory.
    pub fn has_flags(&self) -> bool {
        !self.flags.is_empty()
    }

    pub fn flag(&self, name: &str) -> Option<&Flag> {
        self.flags.iter().find(|flag| &*flag.name == name)
    }

    /// Whether somebody has given this flag its value.
    pub fn is_set(&self, name: &str) -> bool {
        self.flag(name).is_some_and(|flag| flag.origin == Origin::Set)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name).is_some_and(|flag| flag.value == Value::Switch(true))
    }

    /// A flag's number or bytes.
    pub fn amount(&self, name: &str) -> Option<u64> {
        match self.flag(name)?.value {
            Value::Number(number) => Some(number as u64),
            Value::Bytes(bytes) => bytes,
            Value::Switch(_) => None,
        }
    }

    /// Notes a failure as the reason why this figure is unavailable.
    pub fn optional<T>(&mut self, figure: Figure, outcome: anyhow::Result<T>) -> Option<T> {
        outcome.map_err(|why| self.unavailable.insert(figure, format!("{why:#}"))).ok()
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
    Pauses,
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
    ResidentMemory,
    ContainerMemory,
    Buffers,
    ThreadsAndClasses,
    ClassLoaders,
    Finalizers,
    Compiler,
    NativeSites,
    GcLocker,
    Callers,
    Exit,
}
