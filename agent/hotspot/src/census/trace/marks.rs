//! Two bits for each place where an object can start: whether the owner that is being traced has
//! reached it, and whether an earlier one has. With both, it is shared.
//!
//! Those of a huge heap take turns on a [`Shelf`]. A zone has to be [brought](Marks::bring) before
//! it is marked; until then it reads as unmarked.

use super::shelf::Shelf;
use crate::census::heap::Zones;
use std::io;

type Plane = Option<Box<[u64]>>;

pub struct Marks {
    own: Vec<Plane>,
    foreign: Vec<Plane>,
    /// The bytes of the objects that were marked in each zone, by the present owner and by all.
    recent: Vec<u64>,
    counted: Vec<u64>,
    touched: Vec<usize>,
    shift: u32,
    plane_words: usize,
    planes: usize,
    /// So many stay in memory, as long as the shelf takes the rest.
    max_planes: usize,
    /// The most that the shelf will have to hold.
    shelf_bytes: u64,
    shelf: Option<Shelf>,
    /// For each zone, whether its own and its foreign plane are there.
    shelved: Vec<[bool; 2]>,
    /// The zone that went there last.
    hand: usize,
    /// Some could not be read back.
    pub are_lost: bool,
}

/// An object's place in the marks.
#[derive(Clone, Copy)]
pub struct Bit {
    pub zone: usize,
    index: u32,
}

/// Those of one zone, by an object's offset in it.
pub struct ZoneMarks<'a> {
    own: &'a mut [u64],
    foreign: &'a [u64],
    shift: u32,
}

impl ZoneMarks<'_> {
    #[inline(always)]
    pub fn is_done(&self, offset: u64) -> bool {
        is_set(self.own, offset >> self.shift)
    }

    #[inline(always)]
    pub fn is_foreign(&self, offset: u64) -> bool {
        is_set(self.foreign, offset >> self.shift)
    }

    #[inline(always)]
    pub fn set(&mut self, offset: u64) {
        self.own[(offset >> self.shift) as usize / 64] |= 1 << ((offset >> self.shift) % 64);
    }
}

impl Marks {
    /// No object is smaller than `least_bytes`. They are to take about `room` bytes of memory.
    pub fn new(zones: &Zones, least_bytes: u32, room: usize) -> Self {
        let (count, shift) = (zones.all.len(), least_bytes.ilog2());
        let plane_words = (zones.bytes() >> shift).div_ceil(64) as usize;
        Self {
            own: vec![None; count],
            foreign: vec![None; count],
            recent: vec![0; count],
            counted: vec![0; count],
            touched: Vec::new(),
            shift,
            plane_words,
            planes: 0,
            max_planes: (room / (8 * plane_words)).max(4),
            shelf_bytes: 2 * (zones.used_bytes() >> shift) / 8,
            shelf: None,
            shelved: vec![[false; 2]; count],
            hand: 0,
            are_lost: false,
        }
    }

    /// Has a zone's marks in memory, with room to set some.
    #[inline(always)]
    pub fn bring(&mut self, zone: usize) {
        if self.planes > self.max_planes || self.shelved[zone] != [false; 2] {
            self.exchange(zone);
        }
    }

    #[cold]
    fn exchange(&mut self, zone: usize) {
        let planes = [&mut self.own[zone], &mut self.foreign[zone]];
        let are_shelved = std::mem::take(&mut self.shelved[zone]);
        for ((slot, plane), _) in (2 * zone..).zip(planes).zip(are_shelved).filter(|it| it.1) {
            *plane = self.shelf.as_ref().and_then(|shelf| shelf.get(slot).ok());
            self.planes += usize::from(plane.is_some());
            self.are_lost |= plane.is_none();
        }
        while self.planes > self.max_planes {
            // A batch goes up through the heap, so a hand that goes down leaves some for the next.
            self.hand = self.hand.checked_sub(1).unwrap_or(self.own.len() - 1);
            if self.hand != zone && self.put_away(self.hand).is_err() {
                self.max_planes = usize::MAX;
            }
        }
    }

    fn put_away(&mut self, zone: usize) -> io::Result<()> {
        let planes = [&self.own[zone], &self.foreign[zone]];
        let shelf = match &mut self.shelf {
            Some(shelf) => shelf,
            none => none.insert(Shelf::new(self.plane_words, self.shelf_bytes)?),
        };
        for (slot, plane) in (2 * zone..).zip(planes) {
            plane.as_ref().map_or(Ok(()), |plane| shelf.put(slot, plane))?;
        }
        let taken = [self.own[zone].take(), self.foreign[zone].take()].map(|it| it.is_some());
        if taken != [false; 2] {
            self.shelved[zone] = taken;
            self.planes -= taken.iter().filter(|&&it| it).count();
        }
        Ok(())
    }

    /// `None` if no object can start there.
    #[inline(always)]
    pub fn bit(&self, zones: &Zones, address: u64) -> Option<Bit> {
        let zone = zones.index(address).filter(|_| address.is_multiple_of(8))?;
        Some(Bit { zone, index: zones.offset(address) >> self.shift })
    }

    /// Whether it is the present owner's, or is known to be shared.
    #[inline(always)]
    pub fn is_done(&self, bit: Bit) -> bool {
        has(&self.own[bit.zone], bit)
    }

    #[inline(always)]
    pub fn is_foreign(&self, bit: Bit) -> bool {
        has(&self.foreign[bit.zone], bit)
    }

    #[inline(always)]
    pub fn set(&mut self, bit: Bit, bytes: u64) {
        let plane = self.own[bit.zone].get_or_insert_with(|| {
            self.planes += 1;
            vec![0; self.plane_words].into()
        });
        plane[bit.index as usize / 64] |= 1 << (bit.index % 64);
        self.count(bit.zone, bytes);
    }

    /// `None` until the present owner has marked anything there. What is set has to be counted.
    pub fn of_zone(&mut self, zone: usize) -> Option<ZoneMarks<'_>> {
        let foreign = self.foreign[zone].as_deref().unwrap_or_default();
        Some(ZoneMarks { own: self.own[zone].as_mut()?, foreign, shift: self.shift })
    }

    #[inline(always)]
    pub fn count(&mut self, zone: usize, bytes: u64) {
        if self.recent[zone] == 0 && bytes > 0 {
            self.touched.push(zone);
        }
        self.recent[zone] += bytes;
    }

    /// What the present owner has reached becomes an earlier one's.
    pub fn next_owner(&mut self) {
        while let Some(zone) = self.touched.pop() {
            self.bring(zone);
            self.counted[zone] += std::mem::take(&mut self.recent[zone]);
            let (Some(own), Some(foreign)) = (&mut self.own[zone], &mut self.foreign[zone]) else {
                self.foreign[zone] = self.foreign[zone].take().or(self.own[zone].take());
                continue;
            };
            let mut shared = 0;
            for (own, foreign) in own.iter_mut().zip(foreign) {
                (*own, *foreign) = (*own & *foreign, *own | *foreign);
                shared |= *own;
            }
            if shared == 0 {
                self.own[zone] = None;
                self.planes -= 1;
            }
        }
    }

    /// Clears the zones that have not stayed. Returns what was counted in the old ones among them.
    pub fn forget(&mut self, zones: &Zones) -> u64 {
        let moved = zones.moved.iter().map(|&zone| self.counted[zone] + self.recent[zone]).sum();
        for zone in (0..self.own.len()).filter(|&zone| !zones.has_stayed(zone)) {
            self.planes -=
                [self.own[zone].take(), self.foreign[zone].take()].iter().flatten().count();
            (self.counted[zone], self.recent[zone], self.shelved[zone]) = Default::default();
        }
        self.touched.retain(|&zone| self.recent[zone] != 0);
        moved
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        8 * self.plane_words * self.planes
    }
}

#[inline(always)]
fn has(plane: &Plane, Bit { index, .. }: Bit) -> bool {
    plane.as_ref().is_some_and(|plane| is_set(plane, index.into()))
}

#[inline(always)]
fn is_set(plane: &[u64], index: u64) -> bool {
    plane.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::census::heap::Zones;
    use agent_ebpf::code::Span;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::collections::HashSet;

    const ZONE: u64 = 16 << 10;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn those_on_the_shelf_come_back(
            owners in prop::collection::vec(prop::collection::vec((0..40u64, 0..8u64), 1..200), 6),
        ) {
            let zones = Zones::new(Span { start: 0, length: 40 * ZONE }, &[], true).unwrap();
            let (mut marks, mut earlier, mut shared) = (Marks::new(&zones, 16, 0), HashSet::new(), HashSet::new());
            for places in owners {
                let mut own = HashSet::new();
                for address in places.into_iter().map(|(zone, place)| zone * ZONE + place * 1040) {
                    let bit = marks.bit(&zones, address).unwrap();
                    marks.bring(bit.zone);
                    prop_assert_eq!(marks.is_done(bit), !own.insert(address) || shared.contains(&address));
                    prop_assert_eq!(marks.is_foreign(bit), earlier.contains(&address));
                    marks.set(bit, 16);
                    prop_assert!(marks.planes <= 5);
                }
                marks.next_owner();
                shared.extend(own.into_iter().filter(|&it| !earlier.insert(it)));
            }
            prop_assert!(marks.shelf.is_some() && !marks.are_lost);
        }
    }
}
