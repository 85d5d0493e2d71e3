//! What the names of memory managers (the `GarbageCollectorMXBean`s) and pools mean.

use model::{CollectionKind, Collector, CycleKind, Operation, Role};

pub const YOUNG_MANAGERS: &[&str] = &["Copy", "ParNew", "PS Scavenge", "G1 Young Generation"];

const G1_MARK: &str = "G1 Concurrent Mark";

/// For a cycle that this JDK books on no MXBean: G1's marking, and ZGC's before JDK 17.
pub fn cycle_manager(collector: Collector) -> &'static str {
    if collector == Collector::G1 { G1_MARK } else { "ZGC Cycles" }
}

/// For a stop that this JDK books on no MXBean: the name that later JDKs give it.
pub fn phase_manager(collector: Collector) -> &'static str {
    match collector {
        Collector::G1 => "G1 Concurrent GC",
        Collector::Z { .. } => "ZGC Pauses",
        Collector::Shenandoah => "Shenandoah Pauses",
        Collector::Cms => "ConcurrentMarkSweep",
        other => other.name(),
    }
}

/// `manager` is the name of a `GarbageCollectorMXBean`.
pub fn collection_kind(manager: &str, operation: &str, takes_old_regions: bool) -> CollectionKind {
    let operation = Operation::named(operation);
    match manager {
        "G1 Young Generation" if takes_old_regions => CollectionKind::Mixed,
        _ if YOUNG_MANAGERS.contains(&manager) => CollectionKind::Young,
        _ if operation == Operation::FullFallback => CollectionKind::Full,
        _ if operation.is_of_concurrent_collector() => CollectionKind::Phase,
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
