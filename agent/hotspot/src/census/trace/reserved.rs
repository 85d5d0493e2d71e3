//! Objects that are kept for one lane, whichever field leads to them.

use super::{Ledger, Tracer, lane::Edge};

pub(super) struct Reserved {
    pub address: u64,
    lane: usize,
    era: u32,
    is_trespassed: bool,
}

impl<L: Ledger> Tracer<'_, '_, L> {
    /// It has effect for as long as the object is where it was in that era.
    pub fn reserve(&mut self, (address, era): (u64, u32), lane: usize) {
        self.reserved.push(Reserved { address, lane, era, is_trespassed: false });
    }

    /// The lanes whose objects others have led to, since the last call.
    pub fn take_trespasses(&mut self) -> impl Iterator<Item = usize> {
        self.reserved
            .iter_mut()
            .filter_map(|it| std::mem::take(&mut it.is_trespassed).then_some(it.lane))
    }

    /// Whether this lane has to leave the edge's target alone.
    #[cold]
    pub(super) fn is_reserved(&mut self, lane: usize, edge: Edge) -> bool {
        let zones = &self.reader.heap.zones;
        let is_there = |it: &Reserved| it.era == zones.era || zones.was_old(it.address, it.era);
        let found = self
            .reserved
            .iter_mut()
            .find(|it| it.address == edge.target && it.lane != lane && is_there(it));
        found.map(|it| it.is_trespassed = true).is_some()
    }
}
