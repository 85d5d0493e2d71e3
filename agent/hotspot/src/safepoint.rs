//! One safepoint in progress, and the collections inside it.

use super::{
    collectors::g1::promotion::Flow,
    heap_state::HeapState,
    managers::{collection_kind, phase_manager},
    signal::{OwnTimes, Signal},
};
use model::{Collection, CollectionKind, Collector, Operation, Pause, Role, text::Name};

/// Real pauses hold at most a handful.
const MAX_COLLECTIONS: usize = 16;

#[derive(Default)]
pub struct Safepoint {
    pub thread: u64,
    pub begin_ns: u64,
    pub has_failed_evacuation: bool,
    sync_total_ns: Option<u64>,
    synchronized_ns: Option<u64>,
    /// The first one: JDK 8 and 11 run any others that are waiting in the same stop.
    operation: Option<Name>,
    running: Name,
    /// The running operation, while it is a phase that no manager has booked.
    phase: Option<Work>,
    collections: Vec<Work>,
}

#[derive(Default)]
struct Work {
    manager: Option<Name>,
    operation: Name,
    cause: Option<Name>,
    takes_old_regions: bool,
    regions_retired: bool,
    starts_cycle: bool,
    begin_ns: u64,
    end_ns: Option<u64>,
    before: HeapState,
    after: HeapState,
    /// Where the collector's own counts are seen.
    flow: Option<Flow>,
}

impl Work {
    fn promoted_bytes(&self) -> Option<u64> {
        let growth = || self.after.tenured_bytes()?.checked_sub(self.before.tenured_bytes()?);
        self.flow.as_ref().map(Flow::promoted_bytes).or_else(growth)
    }
}

impl Safepoint {
    pub fn new(
        thread: u64,
        begin_ns: u64,
        sync_total_ns: Option<u64>,
        operation: Option<Name>,
    ) -> Self {
        let running = operation.clone().unwrap_or_default();
        Self { thread, begin_ns, sync_total_ns, operation, running, ..Self::default() }
    }

    /// Returns `None` for a signal that fits nowhere.
    pub fn feed(&mut self, now: u64, signal: Signal) -> Option<()> {
        match signal {
            Signal::Synchronized => self.synchronized_ns = Some(now),
            Signal::OperationBegin { name, heap } => {
                self.keep_phase();
                self.running = name.unwrap_or_else(|| "unknown".into());
                self.operation.get_or_insert(self.running.clone());
                let (operation, cause) = (self.running.clone(), heap.cause.clone());
                self.phase = Operation::named(&operation).is_of_concurrent_collector().then(|| {
                    Work { operation, cause, begin_ns: now, before: heap, ..Work::default() }
                });
            }
            Signal::GcBegin => self.phase.as_mut()?.begin_ns = now,
            Signal::GcEnd => self.phase.as_mut()?.end_ns = Some(now),
            Signal::OperationEnd { heap } => {
                let phase = self.phase.as_mut()?;
                phase.end_ns.get_or_insert(now);
                phase.after = heap;
            }
            Signal::ManagerBegin { manager, heap } => {
                self.begin_collection(manager, now)?.before = heap
            }
            Signal::PoolBefore { manager, pool, heap } => {
                // With no symbols there is no `ManagerBegin`, and the first pool stands in for it.
                if self.collections.last().is_none_or(|work| work.end_ns.is_some()) {
                    let work = self.begin_collection(manager, now)?;
                    (work.cause, work.before) = (heap.cause.clone(), heap);
                }
                self.collections.last_mut()?.before.update(pool);
            }
            Signal::RegionsRetired { heap } => {
                // A full collection in JDK 8 and 11 passes that place again when it has finished.
                let work = self.collections.last_mut().filter(|work| !work.regions_retired)?;
                work.regions_retired = true;
                // G1 has by now taken the old regions that it will collect out of its set of old ones.
                let counts = heap.old_regions.zip(work.before.old_regions);
                work.takes_old_regions = counts.is_some_and(|(now, before)| now < before);
                for pool in heap.pools.into_iter().filter(|pool| pool.role != Role::NonHeap) {
                    work.before.update(pool);
                }
            }
            Signal::ConcurrentStart => self.collections.last_mut()?.starts_cycle = true,
            Signal::Moved(count, bytes) => {
                self.collections.last_mut()?.flow.get_or_insert_default().add(count, bytes)
            }
            Signal::ManagerEnd { manager, heap } => {
                let work =
                    self.collections.last_mut().filter(|work| work.manager == Some(manager))?;
                work.end_ns = Some(now);
                (work.cause, work.after) = (heap.cause.clone(), heap);
            }
            Signal::PoolAfter { pool, heap } => {
                let work = self.collections.last_mut()?;
                if work.end_ns.is_none() {
                    (work.end_ns, work.after) = (Some(now), heap);
                }
                work.after.update(pool);
            }
            Signal::SafepointBegin { .. }
            | Signal::LockedOut
            | Signal::SafepointEnd { .. }
            | Signal::Ages { .. }
            | Signal::EvacuationFailed
            | Signal::AllocationStall { .. }
            | Signal::NextCycle(_)
            | Signal::CycleTurnedFull
            | Signal::CycleBegin { .. }
            | Signal::CycleEnd { .. } => return None,
        }
        Some(())
    }

    /// The pause, and the bytes that its young collections promoted.
    pub fn finish(
        mut self,
        collector: Collector,
        now: u64,
        own: OwnTimes,
        operation: Option<Name>,
    ) -> (Pause, u64) {
        self.keep_phase();
        let (duration_ns, to_safepoint_ns) = self.times(now, own);
        let mut promoted_bytes: u64 = 0;
        let collections = self.collections.into_iter().map(|work| {
            let promoted = work.promoted_bytes().unwrap_or(0);
            let collector = work.manager.unwrap_or_else(|| phase_manager(collector).into());
            let kind = collection_kind(&collector, &work.operation, work.takes_old_regions);
            if matches!(kind, CollectionKind::Young | CollectionKind::Mixed) {
                promoted_bytes = promoted_bytes.saturating_add(promoted);
            }
            let duration_ns = work.end_ns.unwrap_or(now).saturating_sub(work.begin_ns);
            Collection {
                // Only the assembler knows which cycle a phase is of.
                id: work.before.latest_id.filter(|_| kind != CollectionKind::Phase),
                kind,
                starts_cycle: work.starts_cycle,
                collector,
                cause: work.cause,
                duration_ns,
                pools: work.before.changes(&work.after),
            }
        });
        // JDK 8 and 11 stop without an operation for the housekeeping that later ones call this.
        let operation = self.operation.or(operation).unwrap_or_else(|| "Cleanup".into());
        (Pause::new(duration_ns, to_safepoint_ns, operation, collections.collect()), promoted_bytes)
    }

    /// Duration and time to safepoint. The VM's own clock readings are preferred to the probes'.
    fn times(&self, now: u64, own: OwnTimes) -> (u64, Option<u64>) {
        let between = |from: Option<u64>, to: Option<u64>| to?.checked_sub(from?);
        // In a time namespace the VM's clock is not the probes', and then the two must not be mixed.
        let begin_ns =
            own.begin_ns.filter(|ns| (self.begin_ns..=now).contains(ns)).unwrap_or(self.begin_ns);
        let duration_ns = between(own.begin_ns, own.end_ns).unwrap_or(now.saturating_sub(begin_ns));
        let to_safepoint_ns = between(own.begin_ns, own.synchronized_ns)
            .or(between(self.sync_total_ns, own.sync_total_ns))
            .or(between(Some(begin_ns), self.synchronized_ns));
        (duration_ns, to_safepoint_ns)
    }

    fn begin_collection(&mut self, manager: Name, now: u64) -> Option<&mut Work> {
        // A manager books this operation, so it needs no collection of its own.
        self.phase = None;
        let operation = self.running.clone();
        let work = Work { manager: Some(manager), operation, begin_ns: now, ..Work::default() };
        (self.collections.len() < MAX_COLLECTIONS).then(|| self.collections.push_mut(work))
    }

    fn keep_phase(&mut self) {
        self.collections
            .extend(self.phase.take().filter(|_| self.collections.len() < MAX_COLLECTIONS));
    }
}
