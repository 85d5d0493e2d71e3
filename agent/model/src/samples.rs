//! Samples of allocations and of running threads, and what becomes of sampled objects.

use super::Stack;
use crate::text::Name;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The class of an object, or the name of a thread, that could not be read.
pub const UNKNOWN: &str = "[unknown]";

#[derive(Clone, Debug, Serialize)]
pub struct AllocationSample {
    pub time: Timestamp,
    pub stack: Arc<Stack>,
    pub class: Name,
    pub thread: Name,
    pub size_bytes: u64,
    /// The allocated bytes that it stands for.
    pub weight_bytes: u64,
    /// What it adds to the variance of a sum of weights. Older recordings do not say.
    pub variance: Option<f32>,
    /// So large that the collector gave it regions of its own.
    pub is_humongous: bool,
    /// Not a sampled object, but further bytes for an earlier one, or bytes of no known site.
    pub is_remainder: bool,
    /// Where the object was put. A remainder has no place.
    pub address: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CpuSample {
    pub stack: Arc<Stack>,
    pub role: ThreadRole,
    pub weight_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadRole {
    /// Runs Java code.
    Application,
    Gc,
    Compiler,
    /// Runs every pause. A serial collector does all its work there.
    Vm,
    /// The VM's timers, and threads of native libraries.
    Other,
}

/// A sampled object that is followed through collections.
#[derive(Clone, Debug, Serialize)]
pub struct Object {
    pub id: u32,
    pub sample: Arc<AllocationSample>,
    /// The bytes that it stands for among the objects that are followed.
    pub weight_bytes: u64,
    /// The collections that found it alive.
    pub survived: u32,
    pub is_old: bool,
    /// When a marking of the whole heap last reached it.
    pub marked_at_age_ns: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Death {
    pub object: Object,
    /// Until the collection that found it dead.
    pub age_ns: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Lifetimes {
    /// Since the last such event.
    pub deaths: Vec<Death>,
    pub promotions: Vec<Object>,
    /// All that have survived a collection, and that none has found dead yet.
    pub live: Vec<Object>,
}

impl Object {
    pub fn age_ns(&self, now: Timestamp) -> u64 {
        now.duration_since(self.sample.time).as_nanos().max(0) as u64
    }
}

impl ThreadRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Application => "application",
            Self::Gc => "gc",
            Self::Compiler => "compiler",
            Self::Vm => "vm",
            Self::Other => "other",
        }
    }
}
