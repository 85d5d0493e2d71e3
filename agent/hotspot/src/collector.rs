//! HotSpot's collectors, and what their own names for things mean.

use super::flags::Flags;
use model::{CollectionKind, CycleKind, Role};

pub const YOUNG_MANAGERS: &[&str] = &["Copy", "ParNew", "PS Scavenge", "G1 Young Generation"];

const G1_MARK: &str = "G1 Concurrent Mark";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collector {
    Serial,
    Parallel,
    G1,
    Z { generational: bool },
    Shenandoah,
    Cms,
    Epsilon,
}

impl Collector {
    pub fn chosen(flags: &Flags, jdk: u64) -> Self {
        let by_flag = [
            ("UseParallelGC", Self::Parallel),
            ("UseG1GC", Self::G1),
            ("UseZGC", Self::Z { generational: jdk >= 24 || flags.is_on("ZGenerational") }),
            ("UseShenandoahGC", Self::Shenandoah),
            ("UseConcMarkSweepGC", Self::Cms),
            ("UseEpsilonGC", Self::Epsilon),
        ];
        // On a small machine JDK 8 takes Serial without setting any flag.
        by_flag.into_iter().find(|(flag, _)| flags.is_on(flag)).map_or(Self::Serial, |(_, gc)| gc)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Serial => "Serial",
            Self::Parallel => "Parallel",
            Self::G1 => "G1",
            Self::Z { generational: false } => "ZGC",
            Self::Z { generational: true } => "Generational ZGC",
            Self::Shenandoah => "Shenandoah",
            Self::Cms => "CMS",
            Self::Epsilon => "Epsilon",
        }
    }

    /// For a cycle that this JDK books on no MXBean: G1's marking, and ZGC's before JDK 17.
    pub fn cycle_manager(self) -> &'static str {
        if self == Self::G1 { G1_MARK } else { "ZGC Cycles" }
    }

    /// For a stop that this JDK books on no MXBean: the name that later JDKs give it.
    pub fn phase_manager(self) -> &'static str {
        match self {
            Self::G1 => "G1 Concurrent GC",
            Self::Z { .. } => "ZGC Pauses",
            Self::Shenandoah => "Shenandoah Pauses",
            Self::Cms => "ConcurrentMarkSweep",
            other => other.name(),
        }
    }
}

/// Whether a VM operation is one of a concurrent collector's stops.
pub fn is_phase(operation: &str) -> bool {
    let g1 = ["CGC_Operation", "G1Concurrent", "G1Pause"];
    let z = ["ZOperation", "ZMark", "ZRelocate", "XMark", "XRelocate"];
    g1.iter().chain(&z).chain(&["Shenandoah", "CMS_"]).any(|start| operation.starts_with(start))
}

/// `manager` is the name of a `GarbageCollectorMXBean`.
pub fn collection_kind(manager: &str, operation: &str, takes_old_regions: bool) -> CollectionKind {
    match manager {
        "G1 Young Generation" if takes_old_regions => CollectionKind::Mixed,
        _ if YOUNG_MANAGERS.contains(&manager) => CollectionKind::Young,
        _ if matches!(operation, "ShenandoahFullGC" | "Shenandoah Full GC") => CollectionKind::Full,
        _ if is_phase(operation) => CollectionKind::Phase,
        _ if manager.ends_with("Pauses") || manager == "G1 Concurrent GC" => CollectionKind::Phase,
        _ => CollectionKind::Full,
    }
}

/// `None` unless this manager's begin and end enclose a concurrent cycle.
pub fn cycle_kind(manager: &str) -> Option<CycleKind> {
    match manager {
        "ZGC Minor Cycles" => Some(CycleKind::Minor),
        G1_MARK => Some(CycleKind::Mark),
        _ => manager.ends_with("Cycles").then_some(CycleKind::Major),
    }
}

/// `pool` is the name of a `MemoryPoolMXBean`.
pub fn pool_role(pool: &str) -> Role {
    let by_word = [
        ("Eden", Role::Eden),
        ("Survivor", Role::Survivor),
        ("Young", Role::Young),
        ("Old", Role::Old),
        ("Tenured", Role::Old),
        ("Code", Role::NonHeap),
        ("Metaspace", Role::NonHeap),
        ("Class Space", Role::NonHeap),
    ];
    by_word.into_iter().find(|(word, _)| pool.contains(word)).map_or(Role::Heap, |(_, role)| role)
}
