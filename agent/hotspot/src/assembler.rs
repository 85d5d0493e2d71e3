//! Builds pauses and concurrent cycles out of the stream of probe hits.

use super::{
    heap_state::HeapState,
    managers::{cycle_kind, cycle_manager},
    safepoint::Safepoint,
    signal::Signal,
};
use agent_ebpf::Header;
use model::{
    Collection, CollectionKind, Collector, Cycle, CycleKind, Pause, Tally, Trouble, What,
    text::Name,
};
use std::{collections::HashMap, mem};

/// A shorter wait for the GC locker cannot be told from the way to any collection.
const LEAST_LOCKOUT_NS: u64 = 10_000_000;

pub struct Assembler {
    collector: Collector,
    stop: Option<Safepoint>,
    cycles: HashMap<Name, OpenCycle>,
    /// Where one manager books cycles of all kinds, each is announced before it begins.
    announces_cycles: bool,
    next_cycle: Option<CycleKind>,
    /// G1's marking takes the first number that no pause takes after the one that starts it. By the
    /// time of its first probe, a pause may have taken a later one.
    marking_id: Option<u32>,
    lost_records: u64,
    /// Hits were lost since the last stop began or ended.
    after_gap: bool,
    young_cycle_seen: bool,
    /// Since when a thread has waited for the GC locker.
    locked_out_ns: Option<u64>,
    /// These four hold what has not been taken yet.
    lockouts: Tally,
    pauses: Tally,
    failed_evacuations: Tally,
    stalls: Tally,
    /// Of `stalls`: the time in which any thread waited, and when the latest ended.
    stalled_ns: u64,
    stall_ended_ns: u64,
    /// Pauses whose end arrived, but not all the rest. The kernel counts those whose end did not.
    pub lost_pauses: u64,
    pub promoted_bytes: u64,
}

struct OpenCycle {
    kind: CycleKind,
    begin_ns: u64,
    before: HeapState,
}

impl Assembler {
    pub(super) fn new(collector: Collector) -> Self {
        Self {
            collector,
            stop: None,
            cycles: HashMap::new(),
            announces_cycles: false,
            next_cycle: None,
            marking_id: None,
            lost_records: 0,
            after_gap: false,
            young_cycle_seen: false,
            locked_out_ns: None,
            lockouts: Tally::default(),
            pauses: Tally::default(),
            failed_evacuations: Tally::default(),
            stalls: Tally::default(),
            stalled_ns: 0,
            stall_ended_ns: 0,
            lost_pauses: 0,
            promoted_bytes: 0,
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
            (self.next_cycle, self.marking_id) = (None, None);
            self.locked_out_ns = None;
        }
        let now = hit.time_ns;
        match signal {
            Signal::SafepointBegin { sync_total_ns, operation } => {
                self.after_gap = false;
                self.stop = Some(Safepoint::new(hit.thread, now, sync_total_ns, operation));
            }
            Signal::SafepointEnd { own, operation } => {
                self.lost_pauses += u64::from(mem::take(&mut self.after_gap));
                let stop = self.stop.take()?;
                let (begin_ns, has_failed) = (stop.begin_ns, stop.has_failed_evacuation);
                let (mut pause, promoted) = stop.finish(self.collector, now, own, operation);
                self.number_phases(&mut pause);
                self.promoted_bytes = self.promoted_bytes.saturating_add(promoted);
                self.pauses.add(Tally::one(pause.duration_ns));
                // The last thread to leave native code has the collection made.
                let is_whole = pause.kind.is_some_and(|kind| kind != CollectionKind::Phase);
                if let Some(since_ns) = self.locked_out_ns.take_if(|_| is_whole)
                    && let waited_ns @ LEAST_LOCKOUT_NS.. = begin_ns.saturating_sub(since_ns)
                {
                    self.lockouts.add(Tally::one(waited_ns));
                }
                if has_failed {
                    self.failed_evacuations.add(Tally::one(pause.duration_ns));
                }
                return Some((begin_ns, What::Pause(pause)));
            }
            Signal::NextCycle(kind) => {
                (self.announces_cycles, self.next_cycle) = (true, Some(kind))
            }
            Signal::CycleTurnedFull => {
                self.cycles.values_mut().for_each(|cycle| cycle.kind = CycleKind::Major)
            }
            Signal::CycleBegin { heap } => {
                self.begin_cycle(cycle_manager(self.collector).into(), now, heap)
            }
            Signal::CycleEnd { heap } => {
                return self.end_cycle(cycle_manager(self.collector).into(), now, heap);
            }
            Signal::ManagerBegin { manager, heap } if cycle_kind(&manager).is_some() => {
                self.begin_cycle(manager, now, heap);
            }
            Signal::ManagerEnd { manager, heap } if cycle_kind(&manager).is_some() => {
                return self.end_cycle(manager, now, heap);
            }
            Signal::Ages { bytes } => return Some((now, What::Ages { bytes_by_age: bytes })),
            moved @ Signal::Moved(..) => self.stop.as_mut()?.feed(now, moved)?,
            Signal::EvacuationFailed => self.stop.as_mut()?.has_failed_evacuation = true,
            Signal::LockedOut => _ = self.locked_out_ns.get_or_insert(now),
            Signal::AllocationStall { duration_ns } => {
                self.stalls.add(Tally::one(duration_ns));
                self.stalled_ns += duration_ns.min(now.saturating_sub(self.stall_ended_ns));
                self.stall_ended_ns = self.stall_ended_ns.max(now);
            }
            inside => {
                self.count_zgc_promotion(&inside);
                // A cycle's own thread may hit the same probes while some stop is in progress.
                self.stop.as_mut().filter(|stop| stop.thread == hit.thread)?.feed(now, inside);
            }
        }
        None
    }

    /// Likewise, for what was read and not probed.
    pub(super) fn feed_polled(&mut self, time_ns: u64, signal: Signal) -> Option<(u64, What)> {
        self.feed(&Header { time_ns, ..bytemuck::Zeroable::zeroed() }, signal)
    }

    /// Those since the last call.
    pub fn take_troubles(&mut self) -> Vec<Trouble> {
        let take = |tally: &mut Tally| Some(mem::take(tally)).filter(|tally| tally.count > 0);
        let failures = take(&mut self.failed_evacuations);
        let failures = failures.map(|pauses| Trouble::EvacuationFailures { pauses });
        let stalled_ns = Some(mem::take(&mut self.stalled_ns));
        let stalls = take(&mut self.stalls);
        let stalls = stalls.map(|stalls| Trouble::AllocationStalls { stalls, stalled_ns });
        let lockouts = take(&mut self.lockouts).map(|stalls| Trouble::GcLockerStalls { stalls });
        failures.into_iter().chain(stalls).chain(lockouts).collect()
    }

    /// Those that have ended since the last call. While another is in progress they are held
    /// back, unless they add up to `overdue_ns`.
    pub(super) fn take_pauses(&mut self, overdue_ns: u64) -> Option<Tally> {
        (self.stop.is_none() || self.pauses.total_ns >= overdue_ns)
            .then(|| mem::take(&mut self.pauses))
    }

    /// Each young collection starts by clearing the count of the one before.
    fn count_zgc_promotion(&mut self, signal: &Signal) {
        if let Signal::OperationBegin { name: Some(name), heap } = signal
            && name.starts_with("ZMarkStartYoung")
            // The first count belongs to a collection that began before the attach.
            && mem::replace(&mut self.young_cycle_seen, true)
        {
            self.promoted_bytes =
                self.promoted_bytes.saturating_add(heap.promotion_gauge.unwrap_or(0));
        }
    }

    fn number_phases(&mut self, pause: &mut Pause) {
        for &Collection { id, starts_cycle, .. } in &pause.collections {
            if starts_cycle || id.is_some() && id == self.marking_id {
                self.marking_id = id.map(|id| id.wrapping_add(1));
            }
        }
        // ZGC's minor cycles run inside its major ones, and have the young generation to themselves.
        let is_old = pause.is_of_old_generation();
        let cycle = self.cycles.values().filter(|it| !(is_old && it.kind == CycleKind::Minor));
        let cycle = cycle.max_by_key(|it| it.kind == CycleKind::Minor);
        let id = cycle.and_then(|it| self.marking_id.or(it.before.latest_id));
        let phases = pause.collections.iter_mut().filter(|it| it.kind == CollectionKind::Phase);
        phases.for_each(|phase| phase.id = id);
    }

    fn begin_cycle(&mut self, manager: Name, begin_ns: u64, before: HeapState) {
        let kind =
            if self.announces_cycles { self.next_cycle.take() } else { cycle_kind(&manager) };
        self.cycles.extend(kind.map(|kind| (manager, OpenCycle { kind, begin_ns, before })));
    }

    fn end_cycle(&mut self, collector: Name, now: u64, after: HeapState) -> Option<(u64, What)> {
        let OpenCycle { kind, begin_ns, before } = self.cycles.remove(&collector)?;
        let cycle = Cycle {
            id: self.marking_id.take().or(before.latest_id),
            kind,
            collector,
            duration_ns: now.saturating_sub(begin_ns),
            pools: before.changes(&after),
            cause: after.cause,
        };
        Some((begin_ns, What::Cycle(cycle)))
    }
}

#[cfg(test)]
mod tests;
