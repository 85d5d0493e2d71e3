//! What a VM's names for causes, operations and pools mean. Events and recordings hold the names,
//! which are public; analysis sees only these classes.

use crate::{Collection, CollectionKind, Cycle, Pause, Pool, text::Name};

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

/// Which of a concurrent cycle's stops a pause is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    InitialMark,
    Remark,
    Cleanup,
    MarkStart,
    MarkEnd,
    RelocateStart,
    InitMark,
    FinalMark,
    FinalRoots,
    InitUpdateRefs,
    FinalUpdateRefs,
    Degenerated,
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

impl Phase {
    /// Each with its name in the VM's log, after "Pause", and what its operation's name holds.
    const ALL: [(Self, &str, &[&str]); 12] = [
        (Self::InitialMark, "Initial Mark", &["CMS_Initial_Mark"]),
        (Self::Remark, "Remark", &["G1PauseRemark", "CMS_Final_Remark"]),
        (Self::Cleanup, "Cleanup", &["G1PauseCleanup"]),
        (Self::MarkStart, "Mark Start", &["ZMarkStart", "XMarkStart"]),
        (Self::MarkEnd, "Mark End", &["ZMarkEnd", "XMarkEnd"]),
        (Self::RelocateStart, "Relocate Start", &["ZRelocateStart", "XRelocateStart"]),
        (Self::InitMark, "Init Mark", &["InitMark", "Init Mark"]),
        (Self::FinalMark, "Final Mark", &["FinalMark", "Final Mark"]),
        (Self::FinalRoots, "Final Roots", &["FinalRoots", "Final Roots"]),
        (Self::InitUpdateRefs, "Init Update Refs", &["InitUpdateRefs", "Init Update Ref"]),
        (Self::FinalUpdateRefs, "Final Update Refs", &["FinalUpdateRefs", "Final Update Ref"]),
        (Self::Degenerated, "Degenerated GC", &["Degenerated"]),
    ];

    /// `None` too where one operation makes several, as G1's does up to JDK 17 and ZGC's in 11.
    pub fn of(operation: &str) -> Option<Self> {
        let found = Self::ALL.iter().find(|it| it.2.iter().any(|part| operation.contains(part)));
        found.map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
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

    /// A phase that only a major cycle of generational ZGC has.
    pub fn is_of_old_generation(&self) -> bool {
        self.operation.starts_with('Z') && self.operation.ends_with("Old")
    }

    /// What `GarbageCollectionNotificationInfo` gives as the action and the cause of one of its
    /// collections. A stop that this JDK tells nobody of gets the words of later ones.
    pub fn notification<'a>(&self, collection: &'a Collection) -> (&'static str, Option<&'a str>) {
        let cause = collection.cause.as_deref();
        let action = match (&*collection.collector, collection.kind) {
            ("G1 Concurrent GC", _) => {
                return ("end of concurrent GC pause", cause.or(Some("No GC")));
            }
            ("Shenandoah Pauses", CollectionKind::Full) => "Full GC",
            ("Shenandoah Pauses", _) => {
                Phase::of(&self.operation).map_or("end of GC pause", Phase::name)
            }
            (_, CollectionKind::Young | CollectionKind::Mixed) => "end of minor GC",
            (_, CollectionKind::Full) => "end of major GC",
            (_, CollectionKind::Phase) => "end of GC pause",
        };
        (action, cause)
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

#[test]
fn the_table_of_phases_is_in_their_order() {
    assert!((0..).zip(Phase::ALL).all(|(index, (phase, ..))| phase as usize == index));
}
