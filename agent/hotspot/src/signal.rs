//! Turns a probe's raw values into what the hit means.

use super::{
    collectors::g1::promotion::Count,
    formula::read_word,
    heap_state::{HeapState, HeapStateLayout, real_cause},
    managers::pool_role,
    names::Table,
    pools::PoolLayout,
};
use agent_ebpf::Operand;
use model::{CycleKind, Pool, Usage, text::Name};
use probe::Hit;
use process::{Image, Memory, PageCache};

/// The most names of pools and operations that one JVM may bring, which bounds metric series too.
const MAX_NAMES: usize = 256;

/// Stands where a hit's layout has room for a value that this JVM does not keep.
pub const ABSENT: Operand = Operand::constant(u64::MAX);

/// A place in the VM where a probe sits. The comments list the values fetched there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// The total time to safepoint so far; the operation's vtable.
    SafepointBegin,
    /// Nothing.
    Synchronized,
    /// The total time to safepoint so far; the origin of the VM's clock, and by that clock the
    /// begin, the synchronisation and the end; the operation's vtable again, as a probe cannot read
    /// a page that the kernel is moving just then.
    SafepointEnd,
    /// The operation's name, or its vtable; a heap state.
    OperationBegin,
    /// A heap state.
    OperationEnd,
    /// Nothing.
    GcBegin,
    GcEnd,
    /// The manager; a heap state.
    ManagerBegin,
    /// The manager and the cause; a heap state.
    ManagerEnd,
    /// Once G1 has booked the regions that threads were filling: the heap in use; a heap state.
    RegionsRetired,
    /// The manager's name, the pool's name, used and committed bytes; a heap state, if no manager's probe takes one.
    PoolBefore,
    PoolAfter,
    /// Of a cycle that no manager books. A heap state; only its id if the cycle only marks.
    CycleBegin,
    CycleEnd,
    /// Nothing. The collection in progress begins G1's marking.
    ConcurrentStart,
    /// Before one of Shenandoah's cycles: the vtable of its generation, of the young and of the old.
    GenerationChosen,
    /// Nothing. The cycle in progress gives up, and collects the whole heap.
    CycleTurnedFull,
    /// Any of G1's workers may hit it.
    Moved(Count),
    /// The words of each age, from 1.
    Ages,
    /// Nothing. Each worker that failed may hit it.
    EvacuationFailed,
    /// The sort of wait, and the sort that is an allocation stall; its begin and end in nanoseconds.
    WaitEnded,
    /// A thread needs a collection: how many threads keep that from running.
    LockedOut,
}

#[derive(Debug)]
pub enum Signal {
    SafepointBegin { sync_total_ns: Option<u64>, operation: Option<Name> },
    Synchronized,
    SafepointEnd { own: OwnTimes, operation: Option<Name> },
    OperationBegin { name: Option<Name>, heap: HeapState },
    OperationEnd { heap: HeapState },
    GcBegin,
    GcEnd,
    ManagerBegin { manager: Name, heap: HeapState },
    ManagerEnd { manager: Name, heap: HeapState },
    RegionsRetired { heap: HeapState },
    PoolBefore { manager: Name, pool: Pool, heap: HeapState },
    PoolAfter { pool: Pool, heap: HeapState },
    CycleBegin { heap: HeapState },
    CycleEnd { heap: HeapState },
    ConcurrentStart,
    NextCycle(CycleKind),
    CycleTurnedFull,
    Moved(Count, u64),
    Ages { bytes: Vec<u64> },
    EvacuationFailed,
    AllocationStall { duration_ns: u64 },
    LockedOut,
}

/// What the VM itself noted of a safepoint, as far as this JDK and build let it be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct OwnTimes {
    pub sync_total_ns: Option<u64>,
    pub begin_ns: Option<u64>,
    pub synchronized_ns: Option<u64>,
    pub end_ns: Option<u64>,
}

#[derive(Default)]
pub struct Decoder {
    /// By probe number; `None` for a probe that only counts.
    pub(super) points: Vec<Option<Point>>,
    pub(super) heap_state: HeapStateLayout,
    pub(super) sampled_pools: Vec<PoolLayout>,
    pub(super) managers: Table,
    pub(super) causes: Table,
    /// Operations by vtable, and string constants by address as they turn up.
    pub(super) names: Table,
    /// No hit inside a safepoint will name its operation.
    pub(super) is_named_by_stop: bool,
}

impl Decoder {
    pub fn decode(&mut self, hit: &Hit, image: &Image) -> Option<Signal> {
        let value = |index: usize| hit.values.get(index)?.filter(|&it| it != ABSENT.constant);
        let rest = |from: usize| hit.values.get(from..).unwrap_or_default();
        Some(match (*self.points.get(hit.header.cookie.probe as usize)?)? {
            Point::SafepointBegin => Signal::SafepointBegin {
                sync_total_ns: value(0),
                operation: self.operation(value(1)),
            },
            Point::Synchronized => Signal::Synchronized,
            Point::SafepointEnd => {
                let time = |index| value(1)?.checked_add(value(index)?);
                let own = OwnTimes {
                    sync_total_ns: value(0),
                    begin_ns: time(2),
                    synchronized_ns: time(3),
                    end_ns: time(4),
                };
                let unknown = || self.is_named_by_stop.then(|| "unknown".into());
                Signal::SafepointEnd { own, operation: self.operation(value(5)).or_else(unknown) }
            }
            Point::OperationBegin => Signal::OperationBegin {
                name: self.name(value(0), image),
                heap: self.heap_state.decode(rest(1)),
            },
            Point::OperationEnd => Signal::OperationEnd { heap: self.heap_state.decode(rest(0)) },
            Point::GcBegin => Signal::GcBegin,
            Point::GcEnd => Signal::GcEnd,
            Point::ManagerBegin => Signal::ManagerBegin {
                manager: self.managers.get(&value(0)?)?.clone(),
                heap: self.heap_state.decode(rest(1)),
            },
            Point::ManagerEnd => {
                let mut heap = self.heap_state.decode(rest(2));
                if let Some(cause) = value(1).and_then(|cause| self.causes.get(&cause)) {
                    heap.cause = real_cause(cause.clone());
                }
                let manager = self.managers.get(&value(0)?)?.clone();
                Signal::ManagerEnd { manager, heap }
            }
            Point::RegionsRetired => {
                let mut heap = self.heap_state.decode(rest(1));
                heap.fit_eden_to(value(0)?);
                Signal::RegionsRetired { heap }
            }
            Point::PoolBefore => Signal::PoolBefore {
                manager: self.name(value(0), image)?,
                pool: self.pool(hit, image)?,
                heap: self.heap_state.decode(rest(4)),
            },
            Point::PoolAfter => Signal::PoolAfter {
                pool: self.pool(hit, image)?,
                heap: self.heap_state.decode(rest(4)),
            },
            Point::CycleBegin => Signal::CycleBegin { heap: self.heap_state.decode(rest(0)) },
            Point::CycleEnd => Signal::CycleEnd { heap: self.heap_state.decode(rest(0)) },
            Point::ConcurrentStart => Signal::ConcurrentStart,
            Point::GenerationChosen => Signal::NextCycle(match Some(value(0)?) {
                class if class == value(1) => CycleKind::Minor,
                // The young cycles that follow evacuate the old regions that it picks.
                class if class == value(2) => CycleKind::Mark,
                _ => CycleKind::Major,
            }),
            Point::CycleTurnedFull => Signal::CycleTurnedFull,
            Point::Moved(count) => Signal::Moved(count, count.bytes(hit.values)?),
            Point::Ages => Signal::Ages {
                bytes: hit
                    .values
                    .iter()
                    .map(|&words| words?.checked_mul(8))
                    .collect::<Option<_>>()?,
            },
            Point::EvacuationFailed => Signal::EvacuationFailed,
            Point::LockedOut => {
                value(0).filter(|&holders| holders > 0).map(|_| Signal::LockedOut)?
            }
            Point::WaitEnded if value(0)? != value(1)? => return None,
            Point::WaitEnded => {
                Signal::AllocationStall { duration_ns: value(3)?.checked_sub(value(2)?)? }
            }
        })
    }

    /// The pools as they are now.
    pub fn sample_pools(&self, memory: &impl Memory) -> Vec<Pool> {
        let memory = PageCache::new(memory);
        PoolLayout::evaluate_all(&self.sampled_pools, |word| read_word(&memory, word))
    }

    fn pool(&mut self, hit: &Hit, image: &Image) -> Option<Pool> {
        let &[_, name, used, committed, ..] = hit.values else { return None };
        let name = self.name(name, image)?;
        let usage = Usage { used_bytes: used?, committed_bytes: committed? };
        Some(Pool { role: pool_role(&name), name, usage, limit_bytes: None })
    }

    fn operation(&self, vtable: Option<u64>) -> Option<Name> {
        self.names.get(&vtable?).cloned()
    }

    fn name(&mut self, address: Option<u64>, image: &Image) -> Option<Name> {
        let address = address?;
        if !self.names.contains_key(&address) && self.names.len() < MAX_NAMES {
            self.names.insert(address, image.string(address)?);
        }
        self.names.get(&address).cloned()
    }
}
