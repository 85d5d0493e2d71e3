//! How much of the heap is live, as far as collections have shown.

use jiff::Timestamp;
use model::{CollectionKind, CycleKind, Event, Role, Shortage, Trouble, Usage, Vm, What};
use std::collections::VecDeque;

/// Percentages of a limit, from which the heap is full.
const FULL: u64 = 90;
const OLD_FULL: u64 = 95;
/// Reserves and fragments can keep the rest from a JVM that has run out.
const FULL_ONCE_OUT: u64 = 75;

const MAX_COUNTS: usize = 256;

/// Bytes in use.
#[derive(Clone, Copy)]
pub struct Level {
    pub heap: u64,
    pub old: u64,
}

/// What has looked at the whole heap.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    FullCollection,
    Cycles,
    Markings,
}

#[derive(Default)]
pub struct Occupancy {
    /// After the latest look at the whole heap, or any lower reading since.
    pub live: Option<(Level, Proof)>,
    /// The lowest reading since the latest marking, or else since the attach.
    pub floor: Option<Level>,
    pub old_limit: Option<u64>,
    /// What the application allocated for each of the latest concurrent cycles.
    pub allocated_per_cycle: Option<u64>,
    /// When it was last known to be full.
    pub full_at: Option<Timestamp>,
    /// Since it last had room.
    has_run_out: bool,
    has_marked: bool,
    earlier_floor: Option<Level>,
    counts: VecDeque<Count>,
    /// The concurrent cycles so far that freed memory.
    cycles: u64,
    /// Of the major cycles since the last count: the first's begin, and the least that one left.
    majors: Option<(Timestamp, Level)>,
    earlier_estimate: Option<Level>,
}

struct Count {
    time: Timestamp,
    allocated_bytes: u64,
    cycles: u64,
}

impl Level {
    fn of(pools: impl Iterator<Item = (Role, Usage)>) -> Option<Self> {
        let heap = pools.filter(|&(role, _)| role != Role::NonHeap);
        let levels = heap.map(|(role, Usage { used_bytes, .. })| Self {
            heap: used_bytes,
            old: if role == Role::Old { used_bytes } else { 0 },
        });
        levels.reduce(|a, b| Self {
            heap: a.heap.saturating_add(b.heap),
            old: a.old.saturating_add(b.old),
        })
    }

    fn lowest(self, other: Self) -> Self {
        Self { heap: self.heap.min(other.heap), old: self.old.min(other.old) }
    }
}

impl Occupancy {
    pub fn add(&mut self, event: &Event, vm: &Vm) {
        match &event.what {
            What::Pools { pools } => {
                let old = pools.iter().find(|pool| pool.role == Role::Old);
                self.old_limit = old.and_then(|pool| pool.limit_bytes);
                Level::of(pools.iter().map(|it| (it.role, it.usage))).inspect(|&it| self.lower(it));
            }
            What::Pause(pause) => {
                let Some(left) = Level::of(pause.pools.iter().map(|it| (it.role, it.after))) else {
                    return;
                };
                if pause.kind == Some(CollectionKind::Full) {
                    self.live = Some((left, Proof::FullCollection));
                }
                self.lower(left);
            }
            // Shenandoah marks in stretches, with nothing freed between them.
            What::Cycle(cycle)
                if cycle.kind == CycleKind::Mark
                    && !vm.collector_kind().has_mixed_collections() =>
            {
                return;
            }
            // Between two markings, mixed collections have freed all that the first found dead.
            What::Cycle(cycle) if cycle.kind == CycleKind::Mark => {
                let has_marked = std::mem::replace(&mut self.has_marked, true);
                let latest = self.floor.take().filter(|_| has_marked);
                // G1 can begin to mark again before it has, so two stretches have to agree.
                let earlier = std::mem::replace(&mut self.earlier_floor, latest);
                if let Some(floor) = latest.zip(earlier).map(|(a, b)| a.lowest(b))
                    && self.live.is_none_or(|(live, _)| live.heap < floor.heap)
                {
                    self.live = Some((floor, Proof::Markings));
                }
            }
            What::Cycle(cycle) => {
                let Some(left) = Level::of(cycle.pools.iter().map(|it| (it.role, it.after))) else {
                    return;
                };
                self.lower(left);
                self.cycles += 1;
                if cycle.kind == CycleKind::Major {
                    let (_, least) = self.majors.get_or_insert((event.time, left));
                    *least = least.lowest(left);
                }
            }
            What::Allocation { allocated_bytes, .. } => self.count(event.time, *allocated_bytes),
            What::Trouble(Trouble::OutOfMemory(errors)) => {
                self.has_run_out |=
                    matches!(errors.kind, Shortage::HeapSpace | Shortage::GcOverhead)
            }
            // An error before the attach may be of any kind and age, so it counts only beside these.
            What::Trouble(
                Trouble::AllocationStalls { .. } | Trouble::EvacuationFailures { .. },
            ) => self.has_run_out |= vm.earlier_out_of_memory_errors > Some(0),
            _ => return,
        }
        self.has_run_out &=
            self.live.is_none_or(|(live, _)| reaches(live.heap, FULL_ONCE_OUT, vm.max_heap_bytes));
        if self.is_full(vm) {
            self.full_at = self.full_at.max(Some(event.time));
        }
    }

    pub fn is_full(&self, vm: &Vm) -> bool {
        self.live.is_some_and(|(live, _)| self.fills(live, vm))
    }

    /// Whether the heap is full, if that much is live.
    pub fn fills(&self, level: Level, vm: &Vm) -> bool {
        reaches(level.heap, if self.has_run_out { FULL_ONCE_OUT } else { FULL }, vm.max_heap_bytes)
            || reaches(level.old, OLD_FULL, self.old_limit)
    }

    fn lower(&mut self, level: Level) {
        self.floor = Some(self.floor.map_or(level, |floor| floor.lowest(level)));
        self.live = self.live.map(|(live, proof)| (live.lowest(level), proof));
    }

    /// A concurrent cycle leaves what is live, and all that was allocated while it ran.
    fn count(&mut self, time: Timestamp, allocated_bytes: u64) {
        let (majors, cycles) = (self.majors.take(), self.cycles);
        let since = majors.map_or(time, |(began, _)| began);
        if let Some(before) = self.counts.iter().rfind(|count| count.time <= since)
            && cycles > before.cycles
        {
            let each =
                allocated_bytes.saturating_sub(before.allocated_bytes) / (cycles - before.cycles);
            self.allocated_per_cycle = Some(each);
            majors.inspect(|&(_, Level { heap, old })| {
                self.estimate(Level {
                    heap: heap.saturating_sub(each),
                    old: old.saturating_sub(each),
                })
            });
        }
        if self.counts.len() == MAX_COUNTS {
            self.counts.pop_front();
        }
        self.counts.push_back(Count { time, allocated_bytes, cycles });
    }

    /// The count can lag behind a burst, so the level moves only as far as two estimates agree.
    fn estimate(&mut self, latest: Level) {
        let Some(earlier) = self.earlier_estimate.replace(latest) else { return };
        let (low, high) = (latest.lowest(earlier), latest.heap.max(earlier.heap));
        let level = match self.live {
            Some((live, _)) if (low.heap..=high).contains(&live.heap) => return,
            Some((live, _)) if live.heap > high => Level { heap: high, ..low },
            _ => low,
        };
        self.live = Some((level, Proof::Cycles));
    }
}

pub fn reaches(bytes: u64, percent: u64, limit: Option<u64>) -> bool {
    limit.is_some_and(|limit| limit > 0 && bytes >= limit / 100 * percent)
}
