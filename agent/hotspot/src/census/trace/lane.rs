//! What is still to be looked at.
//!
//! Young objects are traced last, in a *round* that has to fit between two collections. Until then
//! the slots that lead to them are *remembered*, and if they move, the next round starts from those.

use crate::census::heap::{PAGE, Zones};

/// In place of a slot's address: the number of a root's source.
pub const SOURCE: u64 = 1 << 62;
/// With a slot's address: the pointer there is never compressed.
pub const HANDLE: u64 = 1 << 63;

/// A reference that has been read.
#[derive(Clone, Copy)]
pub struct Edge {
    pub target: u64,
    /// Where it can be read again; 0 if that was in a young object.
    pub slot: u64,
    pub from: u32,
    pub field: u32,
}

/// Slots side by side that are to be read.
#[derive(Clone, Copy)]
pub struct Span {
    pub slot: u64,
    pub count: u32,
    pub from: u32,
    pub field: u32,
    /// The first one's place in the heap dump; 0 if it has none.
    pub place: u64,
}

#[derive(Default)]
pub struct Queue {
    /// Taken from its end, which goes through the heap from the bottom up.
    pub batch: Vec<Edge>,
    /// They wait for the next batch.
    pub edges: Vec<Edge>,
    pub spans: Vec<Span>,
}

/// The work for one kind of reference, such as soft ones, or for one owner.
#[derive(Default)]
pub struct Lane {
    pub old: Queue,
    pub young: Queue,
    pub remembered: Vec<Span>,
    /// So many of those have been read in this round.
    pub cursor: usize,
    /// If set, paths begin anew here as they enter the lane.
    pub top: Option<u32>,
    /// Whether the present owner, or an earlier one, has traced its young objects for it.
    pub is_beginning: bool,
    pub is_begun: bool,
}

impl Span {
    pub fn single(slot: u64, from: u32, field: u32, place: u64) -> Self {
        Self { slot, count: 1, from, field, place }
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        self.batch.len() + self.edges.len() + self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Puts the latest edges on the batch. Of two with one target, the earlier is taken first.
    pub fn promote(&mut self, count: usize) {
        const FEW: usize = 1 << 16;
        let start = self.batch.len();
        if start == 0 && count == self.edges.len() {
            std::mem::swap(&mut self.batch, &mut self.edges);
            self.edges.shrink_to(FEW);
        } else {
            self.batch.extend(self.edges.drain(self.edges.len() - count..));
        }
        let added = &mut self.batch[start..];
        if count <= FEW {
            added.sort_by_key(|edge| edge.target);
        } else {
            added.sort_unstable_by_key(|edge| edge.target / PAGE);
        }
        added.reverse();
    }
}

impl Lane {
    pub fn queue(&mut self, is_young: bool) -> &mut Queue {
        if is_young { &mut self.young } else { &mut self.old }
    }

    pub fn has_young(&self) -> bool {
        !self.young.is_empty() || self.cursor < self.remembered.len()
    }

    /// After a movement. Returns how many references cannot be found again.
    pub fn recover(&mut self, zones: &Zones, slot_bytes: u64) -> u64 {
        (self.young, self.cursor) = Default::default();
        self.remembered.retain(|span| span.count > 0);
        if zones.moved.is_empty() {
            return 0;
        }
        let has_moved =
            |address: u64| zones.index(address & !HANDLE).is_some_and(|it| !zones.has_stayed(it));
        let (mut lost, Queue { batch, edges, spans }) = (0, &mut self.old);
        for list in [batch, edges] {
            for edge in list.extract_if(.., |edge| has_moved(edge.target)).filter(|it| it.slot != 0)
            {
                spans.push(Span::single(edge.slot, edge.from, edge.field, 0));
            }
        }
        for list in [spans, &mut self.remembered] {
            let last = |span: &Span| span.slot.wrapping_add(u64::from(span.count - 1) * slot_bytes);
            let gone = list.extract_if(.., |span| has_moved(span.slot) || has_moved(last(span)));
            lost += gone.map(|span| u64::from(span.count)).sum::<u64>();
        }
        lost
    }
}
