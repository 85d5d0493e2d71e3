//! Follows references from the roots, while the JVM runs on.
//!
//! It keeps a bit for each object and sums for each path, and no edges. Old objects are traced once,
//! in batches that go through the heap in order. Young ones are traced in [rounds](lane).

mod lane;
mod marks;
pub mod paths;
mod reserved;
mod rounds;
mod shelf;
mod shortcuts;
mod visit;

pub use lane::{HANDLE, SOURCE};

use super::{
    Reader,
    heap::{Miss, PAGE, Pages, Zones},
    hprof::Dump,
};
use anyhow::{Result, ensure};
use lane::{Edge, Lane, Span};
use marks::Marks;
use paths::Paths;
use rounds::Rounds;
use std::{collections::VecDeque, ops::Range};
use visit::{Found, Mode};

/// In `routes`: references in this field are not followed.
pub const NOWHERE: u8 = u8::MAX;

/// What marks and waiting edges may take together.
const MEMORY_BYTES: usize = 184 << 20;
const MARK_BYTES: usize = 128 << 20;
const LEAST_BATCH: usize = 1 << 18;
const MAX_BATCH: usize = 1 << 21;
/// So many edges are taken, or slots read, between two looks at what else there is to do.
const STRETCH: usize = 1024;
/// A live heap has a few references that lead to no object: those of objects that have just died.
const TOLERATED_FAULTS: u64 = 10_000;

/// What a trace is for.
pub trait Ledger {
    /// No owner has reached it before.
    fn claim(&mut self, object: &Object);

    /// Another owner has.
    fn share(&mut self, _: &Object) {}

    /// A reference from elsewhere leads into this zone.
    fn refer(&mut self, _zone: usize, _is_young: bool) {}

    /// Keeps or drops all that was young since the last call.
    fn end_round(&mut self, is_kept: bool);

    /// Young objects have other addresses now.
    fn forget_young(&mut self) {}
}

pub struct Object<'a> {
    pub address: u64,
    pub bytes: u64,
    pub class: u32,
    pub path: u32,
    pub lane: usize,
    pub zone: usize,
    /// Of a collection.
    pub is_part: bool,
    pub is_array: bool,
    pub is_young: bool,
    pub zones: &'a Zones,
}

/// What makes a trace less than exact.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    /// References that could not be followed, with whatever lay behind them.
    pub references: u64,
    /// Those of them that led into swap.
    pub swapped: u64,
    /// References that led to no object.
    pub faults: u64,
    /// Of objects that moved after they were counted, and so may have been counted again.
    pub moved_bytes: u64,
    pub is_out_of_memory: bool,
}

pub struct Tracer<'t, 'a, L> {
    pub reader: &'t mut Reader<'a>,
    pub ledger: L,
    pub paths: Paths,
    pub losses: Losses,
    pub dump: Option<&'t mut Dump>,
    pub lanes: Vec<Lane>,
    /// For each field, the lane that its references lead into, unless they are in a later one.
    pub routes: Vec<u8>,
    /// A lane's fields are closed to all other lanes.
    pub is_fenced: bool,
    /// A reference between young objects cannot wait for its lane's turn if collections are frequent.
    /// With this set, the first owner to meet one traces the young part on that lane's behalf.
    pub is_eager: bool,
    /// Whether it gives up once much of what it has counted has moved.
    pub may_restart: bool,
    /// About how much it is going to visit.
    pub expected_bytes: u64,
    marks: Marks,
    rounds: Rounds,
    reserved: Vec<reserved::Reserved>,
    /// Edges to pages that are at hand.
    near: VecDeque<Edge>,
    found: Vec<Found>,
    shortcuts: shortcuts::Shortcuts,
    /// For each class, the latest turn in which an instance has led to its mirror.
    class_turns: Vec<u32>,
    turn: u32,
    old_bytes: u64,
    visits: u64,
    /// The most that has been in use. Objects that lie in one another add up to more.
    used_bytes: u64,
}

impl<'t, 'a, L: Ledger> Tracer<'t, 'a, L> {
    pub fn new(reader: &'t mut Reader<'a>, ledger: L, lanes: usize) -> Self {
        let (zones, objects) = (&reader.heap.zones, reader.heap.objects);
        let least_bytes = objects.alignment.max(if objects.is_compact { 8 } else { 16 });
        Self {
            marks: Marks::new(zones, least_bytes, MARK_BYTES),
            used_bytes: zones.used_bytes(),
            expected_bytes: zones.used_bytes(),
            reader,
            ledger,
            paths: Paths::new(),
            losses: Losses::default(),
            dump: None,
            lanes: (0..lanes).map(|_| Lane::default()).collect(),
            routes: Vec::new(),
            is_fenced: false,
            is_eager: false,
            may_restart: true,
            rounds: Rounds::new(),
            reserved: Vec::new(),
            near: VecDeque::new(),
            found: Vec::new(),
            shortcuts: shortcuts::Shortcuts::new(),
            class_turns: Vec::new(),
            turn: 2,
            old_bytes: 0,
            visits: 0,
        }
    }

    pub fn route(&mut self, field: u32, lane: u8) {
        self.routes.resize(self.routes.len().max(field as usize + 1), 0);
        self.routes[field as usize] = lane;
    }

    /// The one that is added last is read first.
    pub fn add_root(&mut self, root: usize, path: u32) {
        let sources = self.reader.roots.all[root].sources.clone().rev();
        self.lanes[0]
            .old
            .spans
            .extend(sources.map(|it| Span::single(SOURCE | it as u64, path, 0, 0)));
    }

    /// Does all the work of these lanes, as one owner's. Each waits until those before it are done.
    pub fn run(&mut self, lanes: Range<usize>) -> Result<()> {
        let mut open = lanes.start..lanes.start + 1;
        while !self.losses.is_out_of_memory {
            let old = open.clone().find(|&lane| !self.lanes[lane].old.is_empty());
            let young = open.clone().find(|&lane| self.lanes[lane].has_young());
            let outcome = match (old.filter(|_| young.is_none() || !self.is_round_due()), young) {
                (Some(lane), _) => self.step(lane, false),
                (None, Some(lane)) if self.lanes[lane].young.is_empty() => self.recall(lane, &open),
                (None, Some(lane)) => self.step(lane, true),
                (None, None) if open.end < lanes.end => {
                    open.end += 1;
                    continue;
                }
                (None, None) => break,
            };
            if outcome == Err(Miss::Moved) {
                self.recover(&open)?;
            }
            self.review()?;
        }
        self.end_round(true, &lanes);
        self.lanes.iter_mut().for_each(|it| it.is_begun |= std::mem::take(&mut it.is_beginning));
        self.rounds.next_owner();
        self.marks.next_owner();
        self.turn += 2;
        Ok(())
    }

    fn batch_limit(&self) -> usize {
        // A batch, and the edges that it leads to.
        let expected = MARK_BYTES.min(self.used_bytes as usize / 128);
        let room = MEMORY_BYTES.saturating_sub(self.marks.bytes().max(expected));
        (room / (3 * size_of::<Edge>())).clamp(LEAST_BATCH, MAX_BATCH)
    }

    fn step(&mut self, lane: usize, is_young: bool) -> Result<(), Miss> {
        let (limit, queue) = (self.batch_limit(), self.lanes[lane].queue(is_young));
        if queue.edges.len() > limit + 2 * STRETCH {
            // Going deep ends paths, where going on through the batch would only begin more.
            queue.promote(STRETCH);
        } else if queue.batch.is_empty() {
            if queue.edges.len() < limit && !queue.spans.is_empty() {
                return self.read_span(lane, is_young);
            }
            queue.promote(queue.edges.len());
        }
        let outcome = self.take_edges(lane, is_young);
        for edge in self.near.drain(..) {
            let is_old = self.reader.heap.zones.is_old(edge.target);
            self.lanes[lane].queue(!is_old).edges.push(edge);
        }
        outcome
    }

    fn read_span(&mut self, lane: usize, is_young: bool) -> Result<(), Miss> {
        let Some(whole) = self.lanes[lane].queue(is_young).spans.pop() else { return Ok(()) };
        let count = whole.count.min(STRETCH as u32);
        let outcome = self.scan(
            lane,
            Span { count, ..whole },
            if is_young { Mode::Young } else { Mode::Old },
        );
        let done = if outcome == Err(Miss::Moved) { 0 } else { u64::from(count) };
        let rest = Span {
            slot: whole.slot + done * self.reader.heap.slot_bytes,
            count: whole.count - done as u32,
            place: if whole.place == 0 { 0 } else { whole.place + 8 * done },
            ..whole
        };
        self.lanes[lane].queue(is_young).spans.extend((rest.count > 0).then_some(rest));
        self.excuse(outcome.map(drop))
    }

    /// Visits some of the batch, and as much as that leads to in the same pages.
    fn take_edges(&mut self, lane: usize, is_young: bool) -> Result<(), Miss> {
        let (heap, batch) = (&mut self.reader.heap, &self.lanes[lane].queue(is_young).batch);
        let ahead = &batch[batch.len().saturating_sub(STRETCH)..];
        for edge in ahead {
            if heap
                .zones
                .index(edge.target)
                .is_some_and(|zone| heap.is_unsettled(zone, edge.target))
            {
                heap.refresh(edge.target);
            }
        }
        let (end, enough) = (batch.len() - ahead.len(), self.visits + 64 * STRETCH as u64);
        // The pages of the edges above this place in the batch have been read.
        let mut ready = batch.len();
        while self.visits < enough {
            let batch = &mut self.lanes[lane].queue(is_young).batch;
            let Some(&edge) = self.near.front() else {
                if batch.len() == end {
                    break;
                } else if batch.len() == ready {
                    ready -= prefetch(
                        &mut self.reader.heap.pages,
                        batch[end..].iter().rev().map(|it| it.target),
                    )?;
                }
                self.near.extend(batch.pop());
                continue;
            };
            if !self.hurry(lane, is_young, ready) {
                let outcome = self.visit(lane, edge);
                self.excuse(outcome)?;
                self.near.pop_front();
            }
        }
        Ok(())
    }

    /// Counts a miss that trying again would not cure.
    #[inline(always)]
    fn excuse(&mut self, outcome: Result<(), Miss>) -> Result<(), Miss> {
        match outcome {
            Ok(()) | Err(Miss::Moved) => return outcome,
            Err(Miss::Invalid) => self.losses.faults += 1,
            Err(Miss::Unreadable) => {
                self.losses.references += 1;
                self.losses.swapped += 1;
            }
        }
        Ok(())
    }

    fn review(&mut self) -> Result<()> {
        let visited = self.old_bytes + self.rounds.bytes;
        let is_too_much = |used: u64| visited > 4 * used + (64 << 20);
        if is_too_much(self.used_bytes) {
            self.reader.heap.update_use();
            self.used_bytes = self.used_bytes.max(self.reader.heap.zones.used_bytes());
        }
        ensure!(
            !is_too_much(self.used_bytes)
                && self.losses.faults <= TOLERATED_FAULTS + self.visits / 100,
            "the heap is damaged, or is laid out in a way that is not known: of the first {} \
             objects {} were none, and the rest claim {visited} bytes",
            self.visits + self.losses.faults,
            self.losses.faults
        );
        let waiting =
            self.lanes.iter().map(|it| it.old.len() + it.young.len() + it.remembered.len());
        let bytes = self.marks.bytes() + waiting.sum::<usize>() * size_of::<Edge>();
        self.losses.is_out_of_memory = bytes > MEMORY_BYTES + (16 << 20)
            || self.marks.are_lost
            || self.reader.catalog.is_full();
        self.dump.as_mut().map_or(Ok(()), |dump| dump.check())?;
        self.reader.pulse.advance(visited as f64 / self.expected_bytes.max(1) as f64)
    }
}

/// Reads the pages of the first so many addresses, and returns how many that is.
fn prefetch(pages: &mut Pages, addresses: impl Iterator<Item = u64>) -> Result<usize, Miss> {
    let (mut wanted, mut count) = (Vec::new(), 0);
    for page in addresses.map(|address| address & !(PAGE - 1)) {
        if wanted.last() != Some(&page) && !pages.has(page) {
            if wanted.len() == pages.batch {
                break;
            }
            wanted.push(page);
        }
        count += 1;
    }
    // One alone is read when it is needed, with its neighbours if a walk is heading their way.
    if wanted.len() > 1 {
        pages.fetch(&mut wanted)?;
    }
    Ok(count)
}
