//! Two bits for each place where an object can start: whether the owner that is being traced has
//! reached it, and whether an earlier one has. With both, it is shared.

use crate::census::heap::Zones;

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
    /// No object is smaller than `least_bytes`.
    pub fn new(zones: &Zones, least_bytes: u32) -> Self {
        let (count, shift) = (zones.all.len(), least_bytes.ilog2());
        Self {
            own: vec![None; count],
            foreign: vec![None; count],
            recent: vec![0; count],
            counted: vec![0; count],
            touched: Vec::new(),
            shift,
            plane_words: (zones.bytes() >> shift).div_ceil(64) as usize,
            planes: 0,
        }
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
        for zone in self.touched.drain(..) {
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
            (self.counted[zone], self.recent[zone]) = (0, 0);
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
