//! Traces young objects between two collections, and starts again when one comes too soon.
//!
//! If rounds keep failing, they *roll*: each takes only some of the remembered slots, and is kept.
//! An object that two of them reach can then be counted twice.

use super::{HANDLE, Ledger, Mode, SOURCE, Tracer, prefetch};
use crate::census::{Reader, Restart, heap::Miss};
use anyhow::Result;
use std::{
    ops::Range,
    time::{Duration, Instant},
};

/// After so many failures, rounds roll.
const ROLLING: u32 = 6;
/// A round that has failed so often is kept as far as it came.
const HOPELESS: u32 = 64;
/// After so many of those, no young object is tried any more.
const MAX_HOPELESS: u32 = 3;
const MAX_SPANS_AT_ONCE: usize = 1 << 14;
/// Rounds also roll when so many slots are remembered.
const MAX_REMEMBERED: usize = 1 << 19;

pub(super) struct Rounds {
    /// Of the young objects in this round, and in those that were kept since the last movement.
    pub bytes: u64,
    kept_bytes: u64,
    failures: u32,
    hopeless: u32,
    spans_at_once: usize,
    /// When the heap last settled, and how much had been counted by then.
    settled: (Instant, u64),
    /// How long the heap stayed still the time before.
    last_break: Duration,
}

impl Rounds {
    pub fn new() -> Self {
        Self {
            bytes: 0,
            kept_bytes: 0,
            failures: 0,
            hopeless: 0,
            spans_at_once: MAX_SPANS_AT_ONCE,
            settled: (Instant::now(), 0),
            last_break: Duration::ZERO,
        }
    }

    pub fn next_owner(&mut self) {
        *self = Self { hopeless: self.hopeless, ..Self::new() };
    }
}

impl<L: Ledger> Tracer<'_, '_, L> {
    /// Whether young objects cannot wait for the old ones.
    pub(super) fn is_round_due(&mut self) -> bool {
        let is_due = self.lanes.iter().any(|it| it.remembered.len() - it.cursor > MAX_REMEMBERED);
        self.rounds.failures = self.rounds.failures.max(if is_due { ROLLING } else { 0 });
        is_due
            || self.rounds.failures >= ROLLING && self.lanes.iter().any(|it| !it.young.is_empty())
    }

    /// Reads some of the remembered slots again.
    pub(super) fn recall(&mut self, lane: usize, open: &Range<usize>) -> Result<(), Miss> {
        let lanes = &self.lanes[open.clone()];
        if self.rounds.failures >= ROLLING
            && lanes.iter().all(|it| it.young.is_empty())
            && lanes.iter().any(|it| it.cursor > 0)
        {
            self.end_round(true, open);
            self.rounds.failures = ROLLING;
            self.rounds.spans_at_once = MAX_SPANS_AT_ONCE.min(2 * self.rounds.spans_at_once);
        }
        let (limit, at) = (self.batch_limit(), &self.lanes[lane]);
        let end = at.remembered.len().min(at.cursor + self.rounds.spans_at_once);
        while self.lanes[lane].cursor < end && self.lanes[lane].young.len() < limit {
            let at = &self.lanes[lane];
            let slots = at.remembered[at.cursor..end].iter().take_while(|it| it.slot & SOURCE == 0);
            let count =
                prefetch(&mut self.reader.heap.pages, slots.take(256).map(|it| it.slot & !HANDLE))?;
            for _ in 0..count.max(1) {
                let cursor = self.lanes[lane].cursor;
                let outcome = self.scan(lane, self.lanes[lane].remembered[cursor], Mode::Again);
                self.excuse(outcome.map(drop))?;
                let at = &mut self.lanes[lane];
                if outcome != Ok(true) {
                    at.remembered[cursor].count = 0;
                }
                at.cursor += 1;
            }
        }
        Ok(())
    }

    pub(super) fn end_round(&mut self, is_kept: bool, lanes: &Range<usize>) {
        self.paths.end_round(is_kept);
        self.ledger.end_round(is_kept);
        if let Some(dump) = &mut self.dump {
            dump.end_round(is_kept);
        }
        let bytes = std::mem::take(&mut self.rounds.bytes);
        if is_kept {
            self.rounds.kept_bytes += bytes;
            self.old_bytes += bytes;
            for lane in &mut self.lanes[lanes.clone()] {
                // The last take the places of the first, so that few are moved.
                for index in (0..std::mem::take(&mut lane.cursor)).rev() {
                    lane.remembered.swap_remove(index);
                }
            }
        }
    }

    /// Waits for the collector, and forgets what it has moved.
    pub(super) fn recover(&mut self, open: &Range<usize>) -> Result<()> {
        let Reader { heap, catalog, roots, pulse } = &mut *self.reader;
        let lasted = self.rounds.settled.0.elapsed();
        roots.glimpse(heap, catalog);
        if !heap.settle(pulse)? {
            return Ok(());
        }
        // A round has not failed if it led to much that is old, or had less than the usual time.
        let (_, counted) =
            std::mem::replace(&mut self.rounds.settled, (Instant::now(), self.old_bytes));
        let has_led_on = self.old_bytes - counted > self.used_bytes / 200;
        let was_fair = 4 * lasted >= std::mem::replace(&mut self.rounds.last_break, lasted);
        if was_fair && !has_led_on && self.lanes[open.clone()].iter().any(|it| it.cursor > 0) {
            self.rounds.failures += 1;
        }
        if self.rounds.failures > ROLLING {
            self.rounds.spans_at_once = self.rounds.spans_at_once.div_ceil(8);
        }
        let is_hopeless = self.rounds.failures >= HOPELESS;
        if is_hopeless {
            (self.rounds.failures, self.rounds.hopeless) = (ROLLING, self.rounds.hopeless + 1);
            for lane in &mut self.lanes[open.clone()] {
                let untried = if self.rounds.hopeless >= MAX_HOPELESS {
                    lane.remembered.len() - lane.cursor
                } else {
                    0
                };
                lane.cursor += untried;
                self.losses.references += (lane.young.len() + untried) as u64;
            }
        }
        self.end_round(is_hopeless, open);
        self.ledger.forget_young();

        let heap = &self.reader.heap;
        let moved = self.marks.forget(&heap.zones);
        self.losses.moved_bytes += moved + std::mem::take(&mut self.rounds.kept_bytes);
        for lane in &mut self.lanes {
            self.losses.references += lane.recover(&heap.zones, heap.slot_bytes);
        }
        self.used_bytes = self.used_bytes.max(heap.zones.used_bytes());
        if self.may_restart && moved > self.old_bytes / 10 { Err(Restart.into()) } else { Ok(()) }
    }
}
