//! What a JVM's load has asked of its heap since the attach.

use model::{CollectionKind, CycleKind, Event, PoolChange, Role, Tally, What};

#[derive(Clone, Copy, Default)]
pub struct Load {
    /// Young and mixed pauses.
    pub young: Tally,
    pub full: Tally,
    pub phases: Tally,
    /// Concurrent ones that free memory.
    pub cycles: u64,
    /// Of young pauses, in all: what they found in the survivor space at their end, and promoted.
    pub survived_bytes: u64,
    pub promoted_bytes: u64,
    /// The most that a look at the whole heap has found live.
    pub live_bytes: Option<u64>,
    /// What the latest collection left, garbage included.
    pub left_bytes: Option<u64>,
    /// The most that was in use beside the heap and the collector's tables.
    pub beside_bytes: u64,
}

fn after(pools: &[PoolChange], is_wanted: fn(Role) -> bool) -> Option<u64> {
    let wanted = pools.iter().filter(|pool| is_wanted(pool.role));
    wanted.map(|pool| pool.after.used_bytes).reduce(u64::saturating_add)
}

impl Load {
    /// `live_bytes` is the latest figure that collections have proven.
    pub fn add(&mut self, event: &Event, live_bytes: Option<u64>) {
        self.live_bytes = self.live_bytes.max(live_bytes);
        let left = |pools| PoolChange::heap_after(pools).map(|it| it.used_bytes);
        match &event.what {
            What::Pause(pause) => {
                let tally = match pause.kind {
                    None => return,
                    Some(CollectionKind::Phase) => {
                        return self.phases.add(Tally::one(pause.duration_ns));
                    }
                    Some(CollectionKind::Full) => &mut self.full,
                    Some(CollectionKind::Young | CollectionKind::Mixed) => &mut self.young,
                };
                tally.add(Tally::one(pause.duration_ns));
                let survived = after(&pause.pools, |role| role == Role::Survivor).unwrap_or(0);
                self.survived_bytes = self.survived_bytes.saturating_add(survived);
                self.left_bytes = left(&pause.pools).or(self.left_bytes);
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark => {
                self.cycles += 1;
                self.left_bytes = left(&cycle.pools).or(self.left_bytes);
            }
            What::Promotion { promoted_bytes } => self.promoted_bytes = *promoted_bytes,
            What::Census(census) => self.live_bytes = self.live_bytes.max(Some(census.bytes)),
            What::Memory(now) => {
                let tables = now.part(model::Part::GcTables);
                self.beside_bytes =
                    self.beside_bytes.max(now.beside_heap_bytes().saturating_sub(tables));
            }
            _ => {}
        }
    }

    /// A cycle that ends in a pause is counted once.
    pub fn collections(&self) -> u64 {
        (self.young.count + self.full.count).max(self.cycles)
    }

    pub fn stopped_ns(&self) -> u64 {
        [self.young, self.full, self.phases]
            .iter()
            .fold(0, |sum, it| sum.saturating_add(it.total_ns))
    }
}
