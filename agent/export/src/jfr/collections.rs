//! The events for collections, their pauses and their sizes.

use super::{chunk::Chunk, constants::NULL, types::Type};
use crate::transcript::{Step, Time, after, heap, is_minor, sum};
use model::{CollectionKind, Collector, Cycle, CycleKind, Metadata, Pause, PoolChange, Tally, Vm};

/// A collection in one pause, or a whole cycle.
struct Whole<'a> {
    id: u32,
    begin: Time,
    duration_ns: u64,
    name: &'a str,
    is_young: bool,
    cause: Option<&'a str>,
    pauses: Tally,
    pools: &'a [PoolChange],
}

/// JFR's own names for the young and the old collector, which are not those of the MXBeans.
pub fn collectors(vm: &Vm) -> [Option<&str>; 2] {
    let (young, old) = match vm.collector_kind() {
        Collector::Serial => (Some("DefNew"), "SerialOld"),
        Collector::Parallel => (Some("ParallelScavenge"), "ParallelOld"),
        Collector::Cms => (Some("ParNew"), "ConcurrentMarkSweep"),
        Collector::G1 => (Some("G1New"), "G1Old"),
        Collector::Z { generational: true } => (Some("ZGC Minor"), "ZGC Major"),
        Collector::Z { generational: false } => (None, "Z"),
        _ => (None, &*vm.collector),
    };
    [young, Some(old)]
}

pub fn step(chunk: &mut Chunk, vm: &Vm, step: &Step) {
    let &Step { id, begin, collection, .. } = step;
    let duration_ns = collection.duration_ns;
    let name = step.phase.map_or("GC Pause".into(), |phase| format!("Pause {}", phase.name()));
    chunk.add(Type::PhasePause, begin, |it| {
        it.amount(duration_ns).int(id.cast_signed()).text(&*name)
    });
    if step.is_of_cycle {
        return;
    }
    let is_young = collection.kind != CollectionKind::Full;
    let name = match (vm.collector_kind(), is_young) {
        (Collector::G1, false) => "G1Full",
        (Collector::Cms, false) => "SerialOld",
        _ => collectors(vm)[usize::from(!is_young)].unwrap_or(&vm.collector),
    };
    let (cause, pauses, pools) =
        (collection.cause.as_deref(), Tally::one(duration_ns), &collection.pools);
    whole(chunk, vm, Whole { id, begin, duration_ns, name, is_young, cause, pauses, pools });
}

pub fn cycle(chunk: &mut Chunk, vm: &Vm, id: u32, begin: Time, cycle: &Cycle, pauses: Tally) {
    let &Cycle { duration_ns, ref pools, .. } = cycle;
    let name = collectors(vm)[usize::from(!is_minor(&cycle.collector))].unwrap_or(&vm.collector);
    let (is_young, cause) = (cycle.kind == CycleKind::Minor, cycle.cause.as_deref());
    whole(chunk, vm, Whole { id, begin, duration_ns, name, is_young, cause, pauses, pools });
}

/// If the time to safepoint is not known, there is only the operation, for the whole pause.
pub fn safepoint(chunk: &mut Chunk, id: u64, begin: Time, pause: &Pause) {
    let (end, reaching_ns) = (after(begin, pause.duration_ns), pause.time_to_safepoint_ns);
    chunk.reach(end);
    chunk.add(Type::VmOperation, after(begin, reaching_ns.unwrap_or(0)), |it| {
        let held_ns = pause.duration_ns.saturating_sub(reaching_ns.unwrap_or(0));
        it.amount(held_ns).text(&*pause.operation).flag(true).amount(NULL).amount(id)
    });
    if let Some(ns) = reaching_ns {
        chunk.add(Type::SafepointBegin, begin, |it| it.amount(ns).amount(id).int(None).int(None));
        chunk.add(Type::SafepointSynchronization, begin, |it| it.amount(ns).amount(id));
        chunk.add(Type::SafepointEnd, end, |it| it.amount(id));
    }
}

fn whole(chunk: &mut Chunk, vm: &Vm, whole: Whole) {
    let Whole { begin, duration_ns, pauses, pools, .. } = whole;
    let (id, end) = (whole.id.cast_signed(), after(begin, duration_ns));
    chunk.reach(end);
    chunk.add(Type::GarbageCollection, begin, |it| {
        let it = it.amount(duration_ns).int(id).text(whole.name).text(whole.cause);
        it.amount(pauses.total_ns).amount(pauses.max_ns)
    });
    let generation = if whole.is_young { Type::YoungCollection } else { Type::OldCollection };
    chunk.add(generation, begin, |it| it.amount(duration_ns).int(id));

    let moments = [(begin, "Before GC"), (end, "After GC")];
    for ((time, when), usage) in moments.into_iter().zip(heap(pools).into_iter().flatten()) {
        chunk.add(Type::HeapSummary, time, |it| {
            let it = it.int(id).text(when).amount(usage.committed_bytes);
            it.amount(vm.max_heap_bytes).amount(usage.used_bytes)
        });
    }
    let metaspace = sum(pools, |pool| &*pool.name == Metadata::All.name());
    for ((time, when), usage) in moments.into_iter().zip(metaspace.into_iter().flatten()) {
        chunk.add(Type::MetaspaceSummary, time, |it| {
            it.int(id).text(when).amount(usage.committed_bytes).amount(usage.used_bytes)
        });
    }
}
