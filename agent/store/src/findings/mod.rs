//! What is wrong with a JVM, in plain words. docs/findings.md has each rule.

mod causes;
mod code_cache;
mod container;
mod death;
mod evidence;
mod exhaustion;
mod explicit;
mod finalizers;
mod flags;
mod full_heap;
mod gc_locker;
mod growth;
mod heavy_hitters;
mod holders;
mod humongous;
mod kernel;
mod loaders;
mod makers;
mod metaspace;
mod native_growth;
mod news;
mod occupancy;
mod out_of_memory;
mod promotion;
mod resident;
mod safepoints;
mod subject;
mod thrashing;
mod trend;
pub(crate) mod words;

pub use evidence::Evidence;

use jiff::Timestamp;
use model::Event;
use serde::{Deserialize, Serialize};
use subject::Subject;

/// The public JSON of the findings.
#[derive(Clone, Default, Serialize)]
pub struct Findings {
    /// Active ones first, then the gravest, and causes before their symptoms.
    pub findings: Vec<Finding>,
    /// What was looked for, and not found.
    pub checked: Vec<Checked>,
    /// What could not be looked for in this JVM.
    pub unchecked: Vec<Unchecked>,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    /// One sentence.
    pub title: String,
    /// Sentences with the measured figures.
    pub evidence: Vec<String>,
    /// What to try, the likeliest cure first.
    pub advice: Vec<String>,
    /// The line of code to look at, as `pkg.Class.method:line`. The line may be unknown.
    pub site: Option<String>,
    /// What a census found to keep the memory: a root, or a field.
    pub holder: Option<String>,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// Once it is over, a finding stays as it last was.
    pub is_active: bool,
}

#[derive(Clone, Serialize)]
pub struct Checked {
    pub kind: FindingKind,
    pub name: &'static str,
}

#[derive(Clone, Serialize)]
pub struct Unchecked {
    pub kind: FindingKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    HeapFull,
    GcThrashing,
    OutOfMemory,
    HumongousAllocation,
    ExplicitGc,
    LongTimeToSafepoint,
    PrematurePromotion,
    EvacuationFailure,
    AllocationStall,
    MetaspacePressure,
    GrowingLiveSet,
    CpuThrottling,
    PageFaults,
    NativeGrowth,
    NearContainerLimit,
    OomKilled,
    Crashed,
    ClassLoaderLeak,
    FinalizerBacklog,
    GcLockerStall,
    CodeCacheFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Critical,
}

impl FindingKind {
    /// For people.
    pub fn name(self) -> &'static str {
        match self {
            Self::HeapFull => "a full heap",
            Self::GcThrashing => "GC thrashing",
            Self::OutOfMemory => "OutOfMemoryErrors",
            Self::HumongousAllocation => "humongous allocations",
            Self::ExplicitGc => "explicit collections",
            Self::LongTimeToSafepoint => "long times to safepoint",
            Self::PrematurePromotion => "premature promotion",
            Self::EvacuationFailure => "evacuation failures",
            Self::AllocationStall => "allocation stalls",
            Self::MetaspacePressure => "metaspace pressure",
            Self::GrowingLiveSet => "a growing live set",
            Self::CpuThrottling => "CPU throttling",
            Self::PageFaults => "page faults",
            Self::NativeGrowth => "growth outside the heap",
            Self::NearContainerLimit => "a container near its limit",
            Self::OomKilled => "a kill for lack of memory",
            Self::Crashed => "a crash",
            Self::ClassLoaderLeak => "a leak of class loaders",
            Self::FinalizerBacklog => "a finalizer backlog",
            Self::GcLockerStall => "GC locker stalls",
            Self::CodeCacheFull => "a full code cache",
        }
    }
}

/// What a rule has to say. [`Finding`] explains the fields.
#[derive(Clone)]
struct Diagnosis {
    severity: Severity,
    title: String,
    evidence: Vec<String>,
    advice: Vec<String>,
    site: Option<String>,
}

/// Keeps a bounded account of the events that bear on one kind of finding.
trait Rule: Send + Sync {
    /// Returns whether the event is a sign of the trouble. A rule about a state, which holds until
    /// something shows otherwise, says so of every event.
    fn add(&mut self, event: &Event) -> bool;

    /// Asked about once a second, while there are signs.
    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis>;

    /// Whether its latest diagnosis was of a rise that may still go on. The test for a rise fails
    /// now and then, as each reading shifts the quarters that are compared.
    fn may_still_rise(&self) -> bool {
        false
    }

    /// Why the lack of a finding says nothing, if so.
    fn unchecked(&self, jvm: &Subject) -> Option<String>;
}

#[cfg(test)]
mod tests;
