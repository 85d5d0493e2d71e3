//! The pauses and cycles of one segment.

use crate::pauses::{Durations, Group, Pauses};
use model::{CollectionKind, Cycle, CycleKind, Event, Pause, PoolChange, Tally, What};
use std::cmp::Reverse;

/// So many are kept whole, the longest.
const LONGEST: usize = 3;

#[derive(Clone, Default)]
pub struct Stops {
    gc: Sparse,
    other: Sparse,
    time_to_safepoint: Sparse,
    operations: Vec<Group>,
    cycles: Vec<Group>,
    pub longest: Vec<Event>,
    /// The least that a collection left in the heap.
    pub floor_bytes: Option<u64>,
}

/// Only the buckets of [`Durations`] that have any. That has 40 KiB of them.
#[derive(Clone, Default)]
struct Sparse {
    /// In order: a shift and the 8 bits that it leaves, and a count. A full one is followed by another.
    buckets: Vec<([u8; 2], u16)>,
    tally: Tally,
}

impl Stops {
    pub fn add_pause(&mut self, event: &Event, pause: &Pause) {
        if pause.kind.is_some() { &mut self.gc } else { &mut self.other }.add(pause.duration_ns);
        pause.time_to_safepoint_ns.into_iter().for_each(|ns| self.time_to_safepoint.add(ns));
        join(&mut self.operations, Group::of_pause(pause));
        self.keep(event);
        if pause.kind.is_some_and(|kind| kind != CollectionKind::Phase) {
            self.lower_floor(left_in_heap(&pause.pools));
        }
    }

    pub fn add_cycle(&mut self, cycle: &Cycle) {
        join(&mut self.cycles, Group::of_cycle(cycle));
        if cycle.kind != CycleKind::Mark {
            self.lower_floor(left_in_heap(&cycle.pools));
        }
    }

    pub fn merge(&mut self, more: &Self) {
        self.gc.merge(&more.gc);
        self.other.merge(&more.other);
        self.time_to_safepoint.merge(&more.time_to_safepoint);
        more.operations.iter().for_each(|group| join(&mut self.operations, group.clone()));
        more.cycles.iter().for_each(|group| join(&mut self.cycles, group.clone()));
        more.longest.iter().for_each(|event| self.keep(event));
        self.lower_floor(more.floor_bytes);
    }

    pub fn add_to(&self, pauses: &mut Pauses) {
        self.gc.add_to([&mut pauses.all, &mut pauses.gc]);
        self.other.add_to([&mut pauses.all, &mut pauses.other]);
        self.time_to_safepoint.add_to([&mut pauses.time_to_safepoint]);
        self.operations.iter().for_each(|group| pauses.operations.add(group.clone()));
        self.cycles.iter().for_each(|group| pauses.cycles.add(group.clone()));
    }

    /// Gives spare room back, and returns about the memory that is left.
    pub fn seal(&mut self) -> usize {
        fn fit<T>(list: &mut Vec<T>) -> usize {
            list.shrink_to_fit();
            size_of_val(&list[..])
        }
        let pools = self.longest.iter().map(|event| match &event.what {
            What::Pause(it) => (1 + it.collections.len()) * (128 + size_of_val(&it.pools[..])),
            _ => 0,
        });
        let lists = [&mut self.gc, &mut self.other, &mut self.time_to_safepoint];
        pools.sum::<usize>()
            + lists.map(|it| fit(&mut it.buckets)).iter().sum::<usize>()
            + fit(&mut self.operations)
            + fit(&mut self.cycles)
            + fit(&mut self.longest)
    }

    fn keep(&mut self, event: &Event) {
        let length = |event: &Event| match &event.what {
            What::Pause(pause) => Reverse(pause.duration_ns),
            _ => Reverse(0),
        };
        let place = self.longest.partition_point(|kept| length(kept) <= length(event));
        if place < LONGEST {
            self.longest.truncate(LONGEST - 1);
            self.longest.insert(place, event.clone());
        }
    }

    fn lower_floor(&mut self, bytes: Option<u64>) {
        self.floor_bytes = self.floor_bytes.into_iter().chain(bytes).min();
    }
}

fn left_in_heap(pools: &[PoolChange]) -> Option<u64> {
    PoolChange::heap_after(pools).map(|it| it.used_bytes)
}

fn join(groups: &mut Vec<Group>, more: Group) {
    match groups.binary_search_by(|it| (&it.name, &it.cause).cmp(&(&more.name, &more.cause))) {
        Ok(place) => groups[place].tally.add(more.tally),
        Err(place) => groups.insert(place, more),
    }
}

impl Sparse {
    fn add(&mut self, ns: u64) {
        let shift = (u64::BITS - ns.leading_zeros()).saturating_sub(8) as u8;
        self.count([shift, (ns >> shift) as u8], 1);
        self.tally.add(Tally::one(ns));
    }

    fn merge(&mut self, more: &Self) {
        more.buckets.iter().for_each(|&(bucket, count)| self.count(bucket, count));
        self.tally.add(more.tally);
    }

    fn count(&mut self, bucket: [u8; 2], more: u16) {
        let place = self.buckets.partition_point(|&(known, _)| known <= bucket);
        match self.buckets[..place].last_mut() {
            Some((known, count)) if *known == bucket && *count <= u16::MAX - more => *count += more,
            _ => self.buckets.insert(place, (bucket, more)),
        }
    }

    fn add_to<const N: usize>(&self, sums: [&mut Durations; N]) {
        let values = self.buckets.iter();
        let values = values.map(|&([shift, bits], count)| (u64::from(bits) << shift, count.into()));
        sums.into_iter().for_each(|durations| durations.add_many(values.clone(), self.tally));
    }
}
