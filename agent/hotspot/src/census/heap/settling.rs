//! Waits until nothing moves, and finds out what has.

use super::{
    Heap,
    marking::{WATCHFUL, Window},
    motion::Reading,
    prints,
    zones::{self, Nature, Sight},
};
use crate::census::Pulse;
use anyhow::{Result, ensure};
use process::Memory;
use std::{
    ops::Range,
    thread,
    time::{Duration, Instant},
};

/// A collection is waited for so long, and as long again for each GiB in use.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(100);

impl Heap<'_> {
    /// Returns whether objects have moved, and so an era has begun.
    pub fn settle(&mut self, pulse: &mut Pulse) -> Result<bool> {
        let (began, jvm) = (Instant::now(), self.jvm);
        let mut has_moved = self.zones.era == 0;
        self.pages.clear();
        loop {
            let (looked, now) = (Instant::now(), self.motion.read(&jvm.memory, &[])?.0);
            let window = match self.marking.window(looked, now, self.motion.is_flagged) {
                _ if now.is_stopped && jvm.collector.is_concurrent() => Window::Closed,
                window => window,
            };
            if window != Window::Closed
                && let Some((sights, more)) = self.look()
            {
                has_moved |= now != self.reading
                    && self.motion.has_moved(self.reading, now, self.z.as_ref());
                if sights.iter().any(|it| it.nature == Nature::Collecting) {
                    has_moved = true;
                } else if let (again, mut signs) = self.motion.read(&jvm.memory, &more)?
                    && again == now
                {
                    has_moved |= self.zones.has_shrunk(&sights);
                    self.survey(sights, has_moved, now);
                    signs.until = if let Window::Until(end) = window { Some(end) } else { None };
                    (self.reading, self.pages.signs) = (now, Some(signs));
                    return Ok(has_moved);
                }
            }

            let patience = PATIENCE * (1 + (self.zones.used_bytes() >> 30) as u32);
            ensure!(
                began.elapsed() < patience,
                "the JVM has been moving objects for {} s without a break; try again later, \
                 and see that it has not been stopped",
                patience.as_secs()
            );
            thread::sleep(
                (2 * looked.elapsed()).max(began.elapsed() / 50).clamp(POLL, WATCHFUL / 4),
            );
            pulse.beat()?;
        }
    }

    /// Takes in what has been allocated since the survey.
    pub fn update_use(&mut self) {
        let sights = self.draw().map(|spaces| self.zones.sights(&spaces)).unwrap_or_default();
        for (zone, sight) in self.zones.all.iter_mut().zip(sights) {
            zone.used = zone.used.max(sight.used);
        }
    }

    /// The zones, and more signs to watch. `None` while ZGC is moving objects.
    fn look(&mut self) -> Option<(Vec<Sight>, Vec<u64>)> {
        let more = self.z.as_mut().map_or(Some(Vec::new()), |z| z.survey(&self.jvm.memory))?;
        let spaces = self.draw()?;
        Some((self.zones.sights(&spaces), more))
    }

    fn survey(&mut self, mut sights: Vec<Sight>, has_moved: bool, now: Reading) {
        let (tlabs, before, collector) = (self.tlabs(), self.reading, self.jvm.collector);
        let collections = now.collections.wrapping_sub(before.collections);
        let full = now.full_collections.wrapping_sub(before.full_collections);
        let has_been_full = full > 0 || before.is_stopped;
        // After one young or mixed collection, the tables tell all that has happened.
        let is_routine = !has_been_full && collections <= 1 && !collector.is_concurrent();
        let may_overflow =
            has_been_full && collections == full && collector.has_fixed_generations();
        if has_moved {
            let moved = if is_routine { Vec::new() } else { self.changed_zones() };
            if may_overflow {
                self.zones.count_overflow_as_old(&mut sights, &moved);
            }
            self.zones.renew(&sights, &moved);
        }
        self.zones.fill(&sights, &tlabs);
        // A huge array may change throughout, and is moved only as a last resort, which the table shows.
        let can_move = |index: usize| sights[index].nature != Nature::Fixed;
        let zones = self.zones.all.iter().enumerate();
        let zones = zones.filter(|(_, zone)| zone.is_old || may_overflow && zone.used > 0);
        let lacking =
            zones.map(|it| it.0).filter(|it| can_move(*it) && !self.zones.prints.contains_key(it));
        self.take_prints(Vec::from_iter(lacking));
    }

    fn take_prints(&mut self, indices: Vec<usize>) {
        let end = |&index: &usize| self.zones.start(index) + u64::from(self.zones.all[index].used);
        let ends = Vec::from_iter(indices.iter().map(end));
        let prints = prints::take(&self.jvm.memory, &self.pages, &ends);
        self.zones.prints.extend(indices.into_iter().zip(prints));
    }

    /// Those whose prints no longer match, in rising order.
    fn changed_zones(&self) -> Vec<usize> {
        let (indices, prints): (Vec<usize>, Vec<_>) = self.zones.prints.iter().unzip();
        // Or an array of references would seem to move in each of ZGC's cycles.
        let plain = |word: u64| {
            let address = self.z.as_ref().map(|z| z.address(word));
            address.filter(|&it| self.zones.span.contains(it)).unwrap_or(word)
        };
        zones::moved(&indices, &prints::compare(&self.jvm.memory, &self.pages, &prints, plain))
    }

    /// The parts of the threads' TLABs that are still to be filled.
    fn tlabs(&self) -> Vec<Range<u64>> {
        let threads = self.threads.read(&self.jvm.memory).unwrap_or_default();
        let fields = threads.iter().flat_map(|thread| self.tlab.map(|it| thread.wrapping_add(it)));
        let mut bounds = vec![[0u64; 2]; threads.len()];
        self.jvm.memory.gather(&Vec::from_iter(fields), 8, bytemuck::cast_slice_mut(&mut bounds));
        let mask = self.address_mask();
        let place = |address: u64| address & mask | self.zones.span.start & !mask;
        bounds.into_iter().map(|[top, end]| place(top)..place(end)).collect()
    }
}
