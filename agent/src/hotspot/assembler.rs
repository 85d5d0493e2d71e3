//! Builds pauses and concurrent cycles out of the stream of probe hits.

use super::{
    collector::{Collector, collection_kind, cycle_kind, is_phase},
    signal::Signal,
    snapshot::Snapshot,
};
use crate::{
    event::{Collection, CollectionKind, Cycle, CycleKind, Pause, Pool, PoolChange, Role, What},
    text::Name,
};
use agent_ebpf::Header;
use std::{collections::HashMap, sync::Arc};

/// Real pauses hold at most a handful of collections, and real VMs about ten pools.
const MAX_COLLECTIONS: usize = 16;
const MAX_POOLS: usize = 32;

/// G1's marking is booked on no MXBean.
const G1_MARK: &str = "G1 Concurrent Mark";

pub struct Assembler {
    collector: Collector,
    stop: Option<Stop>,
    cycles: HashMap<Name, (u64, Vec<Pool>)>,
    lost_records: u64,
    /// Hits were lost since the last stop began or ended.
    after_gap: bool,
    /// Pauses whose end arrived, but not all the rest. The kernel counts those whose end did not.
    pub lost_pauses: u64,
    pub promoted_bytes: u64,
    young_cycle_seen: bool,
}

/// A safepoint in progress.
#[derive(Default)]
struct Stop {
    thread: u64,
    begin_ns: u64,
    sync_total_ns: Option<u64>,
    synchronized_ns: Option<u64>,
    /// The first one: JDK 8 and 11 run any others that are waiting in the same stop.
    operation: Option<Name>,
    /// The running operation, in case it is a phase that no manager books.
    phase: Option<Work>,
    collections: Vec<Work>,
}

#[derive(Default)]
struct Work {
    manager: Name,
    operation: Name,
    cause: Option<Name>,
    all_pools: bool,
    begin_ns: u64,
    end_ns: Option<u64>,
    before: Vec<Pool>,
    after: Vec<Pool>,
}

impl Assembler {
    pub(super) fn new(collector: Collector) -> Self {
        Self {
            collector,
            stop: None,
            cycles: HashMap::new(),
            lost_records: 0,
            after_gap: false,
            lost_pauses: 0,
            promoted_bytes: 0,
            young_cycle_seen: false,
        }
    }

    /// Returns whatever this hit completes, with the time when that began.
    pub fn feed(&mut self, hit: &Header, signal: Signal) -> Option<(u64, What)> {
        if hit.lost_records > self.lost_records {
            // Whatever is open may lack a piece, or be joined to the end of something later.
            self.lost_records = hit.lost_records;
            self.after_gap = true;
            self.stop = None;
            self.cycles.clear();
        }
        let now = hit.time_ns;
        match signal {
            Signal::SafepointBegin { sync_total_ns } => {
                self.after_gap = false;
                self.stop = Some(Stop {
                    thread: hit.thread,
                    begin_ns: now,
                    sync_total_ns,
                    ..Stop::default()
                });
            }
            Signal::SafepointEnd { sync_total_ns, own_times } => {
                self.lost_pauses += u64::from(std::mem::take(&mut self.after_gap));
                let stop = self.stop.take()?;
                return Some((
                    stop.begin_ns,
                    What::Pause(self.finish(stop, now, sync_total_ns, own_times)),
                ));
            }
            Signal::MarkBegin => drop(self.cycles.insert(G1_MARK.into(), (now, Vec::new()))),
            Signal::MarkEnd => return self.end_cycle(G1_MARK.into(), now, Snapshot::default()),
            Signal::ManagerBegin { manager, heap } if cycle_kind(&manager).is_some() => {
                self.cycles.insert(manager, (now, heap.pools));
            }
            Signal::ManagerEnd { manager, heap, .. } if cycle_kind(&manager).is_some() => {
                return self.end_cycle(manager, now, heap);
            }
            inside => {
                // A cycle's own thread may hit the same probes while some stop is in progress.
                let stop = self.stop.as_mut().filter(|stop| stop.thread == hit.thread)?;
                if let Signal::OperationBegin { name: Some(name), heap } = &inside
                    && name.starts_with("ZMarkStartYoung")
                    // The first count belongs to a cycle that began before the attach.
                    && std::mem::replace(&mut self.young_cycle_seen, true)
                {
                    self.promoted_bytes = self
                        .promoted_bytes
                        .saturating_add(heap.promoted_by_last_cycle.unwrap_or(0));
                }
                stop.feed(now, inside);
            }
        }
        None
    }

    fn end_cycle(&mut self, collector: Name, now: u64, heap: Snapshot) -> Option<(u64, What)> {
        let (begin_ns, before) = self.cycles.remove(&collector)?;
        let cycle = Cycle {
            kind: cycle_kind(&collector).unwrap_or(CycleKind::Mark),
            collector,
            cause: heap.cause,
            duration_ns: now.saturating_sub(begin_ns),
            pools: changes(&before, &heap.pools),
        };
        Some((begin_ns, What::Cycle(cycle)))
    }

    fn finish(
        &mut self,
        mut stop: Stop,
        now: u64,
        sync_total_ns: Option<u64>,
        own_times: Option<[u64; 3]>,
    ) -> Pause {
        stop.keep_phase();
        let (duration_ns, to_safepoint_ns) = match own_times {
            Some([begin, synchronized, end]) if begin <= synchronized && synchronized <= end => {
                (end - begin, Some(synchronized - begin))
            }
            _ => {
                let by_counter = sync_total_ns.zip(stop.sync_total_ns);
                let span = by_counter.or(stop.synchronized_ns.map(|time| (time, stop.begin_ns)));
                (
                    now.saturating_sub(stop.begin_ns),
                    span.and_then(|(end, begin)| end.checked_sub(begin)),
                )
            }
        };
        let collections: Vec<_> =
            stop.collections.into_iter().map(|work| self.collection(work, now)).collect();
        let operation = stop.operation.unwrap_or_else(|| "no vm operation".into());
        Pause::new(duration_ns, to_safepoint_ns, operation, collections)
    }

    fn collection(&mut self, work: Work, now: u64) -> Collection {
        let collector = if work.manager.is_empty() {
            self.collector.phase_manager().into()
        } else {
            work.manager
        };
        let kind = collection_kind(&collector, &work.operation, work.all_pools);
        let pools = changes(&work.before, &work.after);
        if matches!(kind, CollectionKind::Young | CollectionKind::Mixed) {
            let old = pools.iter().find(|pool| pool.role == Role::Old);
            let growth =
                old.map_or(0, |old| old.after.used_bytes.saturating_sub(old.before.used_bytes));
            self.promoted_bytes = self.promoted_bytes.saturating_add(growth);
        }
        let duration_ns = work.end_ns.unwrap_or(now).saturating_sub(work.begin_ns);
        Collection { kind, collector, cause: work.cause, duration_ns, pools }
    }
}

impl Stop {
    /// Later and more exact figures for a pool replace earlier ones.
    fn feed(&mut self, now: u64, signal: Signal) -> Option<()> {
        match signal {
            Signal::Synchronized => self.synchronized_ns = Some(now),
            Signal::OperationBegin { name, heap } => {
                self.keep_phase();
                let operation = name.unwrap_or_else(|| "unknown".into());
                self.operation.get_or_insert(operation.clone());
                self.phase = Some(Work {
                    operation,
                    cause: heap.cause,
                    begin_ns: now,
                    before: heap.pools,
                    ..Work::default()
                });
            }
            Signal::GcBegin => self.phase.as_mut()?.begin_ns = now,
            Signal::GcEnd => self.phase.as_mut()?.end_ns = Some(now),
            Signal::OperationEnd { heap } => {
                let phase = self.phase.as_mut()?;
                phase.end_ns.get_or_insert(now);
                phase.after = heap.pools;
            }
            Signal::ManagerBegin { manager, heap } => {
                self.begin_collection(manager, now)?.before = heap.pools
            }
            Signal::PoolBefore { manager, pool, cause } => {
                // With no symbols there is no `ManagerBegin`, and the first pool stands in for it.
                if self.collections.last().is_none_or(|work| work.end_ns.is_some()) {
                    self.begin_collection(manager, now)?.cause = cause;
                }
                merge(&mut self.collections.last_mut()?.before, [pool]);
            }
            Signal::RegionsRetired { heap } => {
                let work = self.collections.last_mut().filter(|work| work.end_ns.is_none())?;
                merge(
                    &mut work.before,
                    heap.pools.into_iter().filter(|pool| pool.role != Role::NonHeap),
                );
            }
            Signal::ManagerEnd { manager, all_pools, heap } => {
                let work = self.collections.last_mut().filter(|work| work.manager == manager)?;
                (work.end_ns, work.all_pools, work.cause, work.after) =
                    (Some(now), all_pools, heap.cause, heap.pools);
            }
            Signal::PoolAfter { pool } => {
                let work = self.collections.last_mut()?;
                work.end_ns.get_or_insert(now);
                merge(&mut work.after, [pool]);
            }
            Signal::SafepointBegin { .. }
            | Signal::SafepointEnd { .. }
            | Signal::MarkBegin
            | Signal::MarkEnd => {}
        }
        Some(())
    }

    fn begin_collection(&mut self, manager: Name, now: u64) -> Option<&mut Work> {
        let operation =
            self.phase.as_ref().map(|phase| phase.operation.clone()).unwrap_or_default();
        let work = Work { manager, operation, begin_ns: now, ..Work::default() };
        (self.collections.len() < MAX_COLLECTIONS).then(|| self.collections.push_mut(work))
    }

    /// Makes a collection of the running operation, if it is a phase and no manager booked it.
    fn keep_phase(&mut self) {
        let Some(phase) = self.phase.take() else { return };
        let booked = self.collections.last().is_some_and(|work| work.begin_ns >= phase.begin_ns);
        if is_phase(&phase.operation) && !booked && self.collections.len() < MAX_COLLECTIONS {
            self.collections.push(phase);
        }
    }
}

fn merge(pools: &mut Vec<Pool>, newer: impl IntoIterator<Item = Pool>) {
    for pool in newer {
        match pools.iter().position(|known| known.name == pool.name) {
            Some(index) => pools[index] = pool,
            None if pools.len() < MAX_POOLS => pools.push(pool),
            None => {}
        }
    }
}

fn changes(before: &[Pool], after: &[Pool]) -> Arc<[PoolChange]> {
    let changes = before.iter().filter_map(|before| {
        let after = after.iter().find(|after| after.name == before.name)?.usage;
        Some(PoolChange {
            name: before.name.clone(),
            role: before.role,
            before: before.usage,
            after,
        })
    });
    changes.collect()
}

#[cfg(test)]
mod tests;
