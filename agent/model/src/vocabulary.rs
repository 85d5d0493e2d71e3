//! What a VM's names for causes, operations and pools mean. Events and recordings hold the names,
//! which are public; analysis sees only these classes.

use crate::{Collection, Cycle, Pause, Pool, text::Name};

/// Why a collection began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The application called `System.gc()`.
    Explicit,
    /// A tool asked for it, as for a heap dump.
    Diagnostic,
    AllocationFailure,
    HumongousAllocation,
    HumongousAllocationFailure,
    MetadataThreshold,
    /// The last try before an `OutOfMemoryError` for metadata.
    MetadataLastResort,
    /// Also one that is not known.
    Other,
}

/// What a pause was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A step of a concurrent cycle.
    Phase,
    /// The rest of a cycle that allocation has outrun.
    Degenerated,
    /// A concurrent collector's collection of the whole heap in one pause.
    FullFallback,
    Other,
}

/// A pool of class metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metadata {
    All,
    /// The part that compressed class pointers can reach.
    Classes,
}

impl Cause {
    fn named(name: &Option<Name>) -> Self {
        match name.as_deref().unwrap_or_default() {
            "System.gc()" => Self::Explicit,
            "Diagnostic Command"
            | "Heap Inspection Initiated GC"
            | "Heap Dump Initiated GC"
            | "JvmtiEnv ForceGarbageCollection" => Self::Diagnostic,
            "G1 Humongous Allocation" => Self::HumongousAllocation,
            "Humongous Allocation Failure" => Self::HumongousAllocationFailure,
            "Metadata GC Threshold" => Self::MetadataThreshold,
            // The second is JDK 8's.
            "Metadata GC Clear Soft References" | "Last ditch collection" => {
                Self::MetadataLastResort
            }
            "Upgrade To Full GC" => Self::AllocationFailure,
            name if name.contains("Allocation Failure") => Self::AllocationFailure,
            _ => Self::Other,
        }
    }

    /// Somebody asked for the collection, and the heap did not need it.
    pub fn is_requested(self) -> bool {
        matches!(self, Self::Explicit | Self::Diagnostic)
    }

    pub fn is_humongous(self) -> bool {
        matches!(self, Self::HumongousAllocation | Self::HumongousAllocationFailure)
    }

    pub fn is_allocation_failure(self) -> bool {
        matches!(self, Self::AllocationFailure | Self::HumongousAllocationFailure)
    }
}

impl Operation {
    pub fn named(name: &str) -> Self {
        let g1 = ["CGC_Operation", "G1Concurrent", "G1Pause"];
        let z = ["ZOperation", "ZMark", "ZRelocate", "XMark", "XRelocate"];
        let mut phases = g1.iter().chain(&z).chain(&["Shenandoah", "CMS_"]);
        match name {
            "ShenandoahFullGC" | "Shenandoah Full GC" => Self::FullFallback,
            _ if name.starts_with("Shenandoah") && name.contains("Degenerated") => {
                Self::Degenerated
            }
            _ if phases.any(|start| name.starts_with(start)) => Self::Phase,
            _ => Self::Other,
        }
    }

    pub fn is_of_concurrent_collector(self) -> bool {
        self != Self::Other
    }
}

impl Metadata {
    pub fn name(self) -> &'static str {
        match self {
            Self::All => "Metaspace",
            Self::Classes => "Compressed Class Space",
        }
    }
}

impl Pause {
    pub fn cause_kind(&self) -> Cause {
        Cause::named(&self.cause)
    }

    pub fn operation_kind(&self) -> Operation {
        Operation::named(&self.operation)
    }
}

impl Collection {
    pub fn cause_kind(&self) -> Cause {
        Cause::named(&self.cause)
    }
}

impl Cycle {
    pub fn cause_kind(&self) -> Cause {
        Cause::named(&self.cause)
    }
}

impl Pool {
    pub fn holds(&self, metadata: Metadata) -> bool {
        &*self.name == metadata.name()
    }

    /// The code cache, or one of its segments.
    pub fn holds_code(&self) -> bool {
        self.name.starts_with("Code")
    }
}
