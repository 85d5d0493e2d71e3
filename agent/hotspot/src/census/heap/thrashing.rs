//! Reads a heap that is in one full collection after another.
//!
//! The breaks between them are too short to wait for. But such a heap is compact, so most of it
//! stays where it is. Zones that have done so through two collections are read during the next ones
//! too, and checked again at the end.

use super::{Heap, Miss, motion::Reading, zones::Nature};
use crate::census::{Pulse, Restart};
use anyhow::Result;
use std::time::{Duration, Instant};

/// Zones have to stay through so many.
const PROOF: u32 = 2;
/// If none comes for so long, the thrashing is over.
const LULL: Duration = Duration::from_secs(2);

pub(super) struct Pace {
    /// Since when, and since which count of full collections, the JVM has been watched.
    since: Option<(Instant, u32)>,
    looked: Instant,
    was_stopped: bool,
    stopped: Duration,
    is_thrashing: bool,
}

impl Pace {
    pub fn new() -> Self {
        let (looked, stopped) = (Instant::now(), Duration::ZERO);
        Self { since: None, looked, was_stopped: false, stopped, is_thrashing: false }
    }

    /// Fails once full collections are seen to take most of the time.
    pub fn note(&mut self, now: Reading) -> Result<(), Restart> {
        let (since, full) = *self.since.get_or_insert((Instant::now(), now.full_collections));
        if std::mem::replace(&mut self.was_stopped, now.is_stopped) {
            self.stopped += self.looked.elapsed();
        }
        self.looked = Instant::now();
        let is_thrashing =
            now.full_collections.wrapping_sub(full) > PROOF && 2 * self.stopped > since.elapsed();
        if is_thrashing && !self.is_thrashing { Err(Restart::Thrashing) } else { Ok(()) }
    }
}

impl Heap<'_> {
    pub fn is_thrashing(&self) -> bool {
        self.pace.is_thrashing
    }

    /// Whether the next reads may be of anything that moves.
    pub fn be_careful(&mut self, is_careful: bool) -> Result<(), Miss> {
        match (is_careful || !self.is_thrashing(), self.pages.signs.is_some()) {
            (true, false) => {
                self.pages.signs = self.signs.clone();
                return self.pages.check();
            }
            (false, true) => self.pages.signs = None,
            _ => {}
        }
        Ok(())
    }

    /// Makes old all the zones, and only those, that stay through the next collections.
    pub fn find_steady_zones(&mut self, pulse: &mut Pulse) -> Result<()> {
        self.pace.is_thrashing = true;
        self.zones.moved.clear();
        let mut least = vec![u32::MAX; self.zones.all.len()];
        let mut moved = Vec::new();
        for round in 0..=PROOF {
            if !self.await_full_collection(pulse)? {
                (self.pace, self.signs) = (Pace::new(), None);
                return Ok(());
            }
            let sights = self.draw().map(|spaces| self.zones.sights(&spaces)).unwrap_or_default();
            for ((zone, least), sight) in self.zones.all.iter_mut().zip(&mut least).zip(&sights) {
                *least = sight.used.min(*least);
                (zone.used, zone.is_old) = (*least, sight.nature == Nature::Fixed);
            }
            if round == 0 {
                self.zones.prints.clear();
                let used = (0..sights.len()).filter(|&it| least[it] > 0 && !self.zones.all[it].is_old);
                self.take_prints(used.collect());
            }
            moved.extend(self.changed_zones());
        }
        moved.iter().for_each(|index| _ = self.zones.prints.remove(index));
        let (era, nearly_all) = (self.zones.era, self.zones.bytes() - self.zones.bytes() / 16);
        for (index, zone) in self.zones.all.iter_mut().enumerate() {
            let is_full = u64::from(zone.used) >= nearly_all;
            zone.is_old |= is_full && !zone.is_restless && self.zones.prints.contains_key(&index);
            (zone.since, zone.settled) = (era, if zone.is_old { zone.used } else { 0 });
        }
        self.zones.prints.retain(|&index, _| self.zones.all[index].is_old);
        self.settle(pulse).map(drop)
    }

    /// Fails if a zone that was taken to be steady, and `was_read`, was not.
    pub fn confirm(&mut self, was_read: impl Fn(usize) -> bool, pulse: &mut Pulse) -> Result<()> {
        if !self.is_thrashing() {
            return Ok(());
        }
        // A pointer is adjusted before its object is moved.
        self.settle(pulse)?;
        let mut moved = self.changed_zones();
        // A look during a marking can mislead, but not the same way twice.
        if !moved.is_empty() {
            self.settle(pulse)?;
            let again = self.changed_zones();
            moved.retain(|index| again.binary_search(index).is_ok());
        }
        moved.iter().for_each(|&index| self.zones.all[index].is_restless = true);
        if moved.into_iter().any(was_read) { Err(Restart::Moved.into()) } else { Ok(()) }
    }

    /// Until the end of the next. `false` if none comes.
    fn await_full_collection(&mut self, pulse: &mut Pulse) -> Result<bool> {
        let (began, memory) = (Instant::now(), &self.jvm.memory);
        let first = self.motion.read(memory, &[])?.0;
        loop {
            let now = self.motion.read(memory, &[])?.0;
            let has_come = now.full_collections != first.full_collections || first.is_stopped;
            if !now.is_stopped && (has_come || began.elapsed() > LULL) {
                return Ok(has_come);
            }
            self.rest(began, Duration::ZERO, pulse)?;
        }
    }
}
