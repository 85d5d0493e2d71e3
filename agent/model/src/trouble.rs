//! Signs of trouble that pauses and pools do not show.

use crate::text::Name;
use serde::{Deserialize, Serialize};

/// What happened since the last such event. Each sort comes once a second at most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "trouble", rename_all = "snake_case")]
pub enum Trouble {
    /// Threads waited for a concurrent collector to free memory.
    AllocationStalls {
        stalls: Tally,
        /// For how long at least one of them waited. Recordings of format 1 lack it.
        #[serde(default)]
        stalled_ns: Option<u64>,
    },
    /// Young collections found no room for the objects that survived.
    EvacuationFailures { pauses: Tally },
    /// A CPU quota held up the threads that do the work of pauses. The delay is an estimate.
    Throttling { pauses: Tally, delay_ns: u64, limit_millicores: u64 },
    /// Those threads waited for pages to be read back in. The delay is an estimate.
    MajorFaults { pauses: Tally, faults: u64, delay_ns: u64 },
    /// The kernel gave those threads fresh pages. The delay is an estimate.
    MinorFaults { pauses: Tally, faults: u64, delay_ns: u64 },
    /// One event for each kind and stack.
    OutOfMemory(OutOfMemory),
    /// A probe for those errors was off, as the JVM hit it too often.
    UnwatchedErrors { duration_ns: u64 },
    /// Threads waited for a collection that native code had locked out. They may have been many.
    GcLockerStalls { stalls: Tally },
    /// Calls of `System.gc()`: one event for each stack.
    ExplicitGc(Caller),
    /// The VM began to report a fatal error.
    FatalError(Caller),
}

/// Java code that led the VM to something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub count: u64,
    /// The innermost line outside the JDK; `None` if the stack could not be named.
    pub site: Option<Name>,
    /// The first with this stack.
    pub thread: Name,
    /// The innermost frames, from the innermost.
    pub stack: Vec<Name>,
}

/// `OutOfMemoryError`s that were thrown, whether or not they were then caught.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutOfMemory {
    pub kind: Shortage,
    #[serde(flatten)]
    pub caller: Caller,
}

/// What there was too little of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    HeapSpace,
    GcOverhead,
    Metaspace,
    ClassSpace,
    ArraySize,
    DirectBuffer,
    NativeThread,
    NativeMemory,
    Other,
}

impl Shortage {
    pub const ALL: [Self; 9] = [
        Self::HeapSpace,
        Self::GcOverhead,
        Self::Metaspace,
        Self::ClassSpace,
        Self::ArraySize,
        Self::DirectBuffer,
        Self::NativeThread,
        Self::NativeMemory,
        Self::Other,
    ];
}

/// Some spans of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub total_ns: u64,
    pub max_ns: u64,
}

impl Tally {
    pub fn one(duration_ns: u64) -> Self {
        Self { count: 1, total_ns: duration_ns, max_ns: duration_ns }
    }

    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.max_ns = self.max_ns.max(more.max_ns);
    }
}
