//! Tells of a stop or cycle as probes would have.

use super::stops::{Stop, Work};
use crate::{
    heap_state::HeapState,
    signal::{OwnTimes, Signal},
};

type Signals = Vec<(u64, Signal)>;

/// `time` turns the log's clock into the probes'.
pub fn of_stop(stop: Stop, time: impl Fn(u64) -> u64, signals: &mut Signals) {
    let Stop { operation, to_safepoint_ns, works } = stop;
    let is_of_old_generation = operation.name.contains("Old");
    let (begin_ns, name) = (time(operation.begin_ns), Some(operation.name));
    let after = |ns: u64| begin_ns.saturating_add(ns);
    let duration_ns = operation.end_ns.saturating_sub(operation.begin_ns);
    let synchronized_ns = to_safepoint_ns.map(|ns| after(ns.min(duration_ns)));
    let heap = HeapState { cause: operation.cause.clone(), ..HeapState::default() };
    signals
        .push((begin_ns, Signal::SafepointBegin { sync_total_ns: None, operation: name.clone() }));
    signals.push((synchronized_ns.unwrap_or(begin_ns), Signal::OperationBegin { name, heap }));
    for work in works {
        // ZGC may book a major cycle's step on a minor one, whose cause is another.
        let is_foreign = work.manager.contains("Minor") && is_of_old_generation;
        let cause = work.cause.or(operation.cause.clone().filter(|_| !is_foreign));
        let begin_ns = after(work.begin_ns.saturating_sub(operation.begin_ns));
        of_work(Work { cause, ..work }, begin_ns, signals);
    }
    let end_ns = after(duration_ns);
    let (begin_ns, sync_total_ns) = (Some(begin_ns), None);
    let own = OwnTimes { sync_total_ns, begin_ns, synchronized_ns, end_ns: Some(end_ns) };
    signals.push((end_ns, Signal::OperationEnd { heap: HeapState::default() }));
    signals.push((end_ns, Signal::SafepointEnd { own, operation: None }));
}

pub fn of_work(work: Work, begin_ns: u64, signals: &mut Signals) {
    let end_ns = begin_ns.saturating_add(work.end_ns.saturating_sub(work.begin_ns));
    let Work { manager, before, after, cause, old_regions, .. } = work;
    let heap = HeapState { old_regions: old_regions.map(|it| it[0]), ..before };
    signals.push((begin_ns, Signal::ManagerBegin { manager: manager.clone(), heap }));
    if let Some([_, left]) = old_regions {
        let heap = HeapState { old_regions: Some(left), ..HeapState::default() };
        signals.push((begin_ns, Signal::RegionsRetired { heap }));
    }
    signals.push((end_ns, Signal::ManagerEnd { manager, heap: HeapState { cause, ..after } }));
}
