//! The addresses that each part of the VM has taken.

use super::gc_tables;
use crate::{
    Jvm,
    collectors::mem_region,
    pools,
    threads::ThreadList,
    tiles::metaspace::{self, Reservations},
};
use anyhow::{Result, ensure};
use model::{Collector, Figure, Part, Vm};
use process::{AddressSpace, Memory, Process, residency::Residency};
use std::ops::Range;

const MAX_SPREAD: u64 = 512;

pub struct Places {
    pub collector: Collector,
    pub max_heap_bytes: u64,
    /// Those that never move.
    fixed: Vec<Claim>,
    tables: Vec<Range<u64>>,
    metaspace: Vec<Reservations>,
    stacks: Stacks,
}

#[derive(Clone)]
pub struct Claim {
    pub addresses: Range<u64>,
    pub part: Part,
}

/// In the order of their addresses, and none overlaps another.
pub struct Claims(Vec<Claim>);

struct Stacks {
    list: ThreadList,
    /// The piece of a thread that has its stack's base and size, and their places in that.
    piece: Range<u64>,
    fields: [u64; 2],
}

/// Empty under ZGC, whose heap is known by the name of its file.
pub fn heap(jvm: &Jvm) -> Result<Range<u64>> {
    if matches!(jvm.collector, Collector::Z { .. }) {
        return Ok(0..0);
    }
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    let span = mem_region(jvm, jvm.member(heap, "CollectedHeap::_reserved")?)?;
    Ok(span.start..span.start.saturating_add(span.length))
}

impl Places {
    pub fn new(jvm: &Jvm, vm: &mut Vm, residency: &mut Residency) -> Result<Self> {
        let heap = heap(jvm)?;
        let mut fixed = vec![Claim { addresses: heap.clone(), part: Part::Heap }];
        for (_, code) in pools::code_heaps(jvm)? {
            for space in ["CodeHeap::_memory", "CodeHeap::_segmap"] {
                let bound = |name| jvm.follow(jvm.member(code, space)?, name);
                let addresses =
                    bound("VirtualSpace::_low_boundary")?..bound("VirtualSpace::_high_boundary")?;
                fixed.push(Claim { addresses, part: Part::Code });
            }
        }
        if let Err(why) = jvm.release.vouch_for("its collector's tables") {
            let why = format!("some of the GC's part may be counted as malloc: {why}");
            vm.estimated.insert(Figure::ResidentMemory, why);
        }
        let metaspace = metaspace::reservations(jvm).unwrap_or_else(|why| {
            let why = format!("metaspace is counted as malloc: {why:#}");
            vm.estimated.insert(Figure::ResidentMemory, why);
            Vec::new()
        });
        Ok(Self {
            collector: jvm.collector,
            max_heap_bytes: vm.max_heap_bytes.unwrap_or(u64::MAX),
            fixed,
            tables: gc_tables::find(jvm, &heap, residency),
            metaspace,
            stacks: Stacks::new(jvm)?,
        })
    }

    pub fn claims(&self, memory: &AddressSpace, process: &Process) -> Claims {
        let claim = |part| move |addresses| Claim { addresses, part };
        let metaspace = self.metaspace.iter().flat_map(|it| it.addresses(memory));
        let stacks = self.stacks.addresses(memory, process).into_iter();
        let moving =
            metaspace.map(claim(Part::Metaspace)).chain(stacks.map(claim(Part::ThreadStacks)));
        let sure = Claims::new(self.fixed.iter().cloned().chain(moving).collect());
        // A table is known only by its size, which a stack can have too.
        let is_free = |it: &&Range<u64>| sure.cut((*it).clone()).iter().all(|it| it.1.is_none());
        let tables =
            Vec::from_iter(self.tables.iter().filter(is_free).cloned().map(claim(Part::GcTables)));
        Claims::new([sure.0, tables].concat())
    }
}

impl Claims {
    pub fn new(mut claims: Vec<Claim>) -> Self {
        claims.sort_by_key(|claim| claim.addresses.start);
        let mut reached = 0;
        claims.retain_mut(|Claim { addresses, .. }| {
            addresses.start = addresses.start.max(reached);
            reached = reached.max(addresses.end);
            !addresses.is_empty()
        });
        Self(claims)
    }

    /// These addresses from end to end, cut where their owner changes.
    pub fn cut(&self, Range { mut start, end }: Range<u64>) -> Vec<(Range<u64>, Option<Part>)> {
        let later = &self.0[self.0.partition_point(|claim| claim.addresses.end <= start)..];
        let mut pieces = Vec::new();
        for Claim { addresses, part } in later.iter().take_while(|it| it.addresses.start < end) {
            let own = addresses.start.max(start)..addresses.end.min(end);
            pieces.extend([(start..own.start, None), (own.clone(), Some(*part))]);
            start = own.end;
        }
        pieces.push((start..end, None));
        pieces.retain(|(addresses, _)| !addresses.is_empty());
        pieces
    }
}

impl Stacks {
    fn new(jvm: &Jvm) -> Result<Self> {
        let field = |name| jvm.structs.field(&format!("Thread::{name}|JavaThread::{name}"));
        let [base, size] = [field("_stack_base")?, field("_stack_size")?];
        let first = base.min(size);
        ensure!(base.abs_diff(size) < MAX_SPREAD, "a stack's base lies far from its size");
        Ok(Self {
            list: ThreadList::new(jvm)?,
            piece: first..base.max(size).saturating_add(8),
            fields: [base - first, size - first],
        })
    }

    /// Of the Java threads. The VM's own few have small ones.
    fn addresses(&self, memory: &AddressSpace, process: &Process) -> Vec<Range<u64>> {
        let threads = self.list.read(memory).unwrap_or_default();
        let places = Vec::from_iter(threads.iter().map(|it| it.wrapping_add(self.piece.start)));
        let size = (self.piece.end - self.piece.start).max(1) as usize;
        let mut bytes = vec![0; places.len() * size];
        let read = process.read_pieces(&places, size, &mut bytes);
        let stacks = bytes.chunks(size).take(read).filter_map(|piece| {
            let [base, size] = self.fields.map(|field| piece.word(field).ok());
            // A thread that has just ended leaves anything.
            Some(base?.checked_sub(size.filter(|&it| it <= 1 << 30)?)?..base?)
        });
        stacks.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_address_is_in_one_piece_and_claimed_if_any_claim_has_it(
            bounds in prop::collection::vec((0..99u64, 0..99u64), 0..8),
            start in 0..50u64,
        ) {
            let claims = bounds.iter().map(|&(a, b)| Claim { addresses: a..b, part: Part::Code });
            let pieces = Claims::new(claims.collect()).cut(start..start + 40);
            let found = pieces.into_iter().flat_map(|(it, part)| it.map(move |at| (at, part.is_some())));
            let is_claimed = |at| bounds.iter().any(|&(a, b)| (a..b).contains(&at));
            prop_assert!(found.eq((start..start + 40).map(|at| (at, is_claimed(at)))));
        }
    }
}
