//! The heap in equal zones. An old zone is expected to stay where it is, and a young one to move in
//! the next collection.

use super::prints::{Likeness, Print};
use crate::tiles::Drawn;
use agent_ebpf::code::Span;
use anyhow::{Result, ensure};
use model::TileKind;
use std::{collections::BTreeMap, ops::Range};

const MAX_ZONES: u64 = 1 << 20;
/// Where tiles are not regions, they are small at first and grow with the heap.
const MAX_CONTIGUOUS_ZONES: u64 = 1 << 15;

pub struct Zones {
    pub span: Span,
    pub shift: u32,
    pub all: Vec<Zone>,
    /// How often objects have been seen to move.
    pub era: u32,
    /// The old zones that did not stay through the latest of those.
    pub moved: Vec<usize>,
    /// Of the old zones that can move, and during full collections of the young ones.
    pub(super) prints: BTreeMap<usize, Print>,
}

#[derive(Clone, Copy, Default)]
pub struct Zone {
    /// All objects that start below this offset were there at the survey. Those above it may be
    /// newer than a page that was read since.
    pub settled: u32,
    pub used: u32,
    /// The era in which it became old.
    pub since: u32,
    pub is_old: bool,
}

/// What the collector's tables say of a zone.
#[derive(Clone, Copy, Default)]
pub struct Sight {
    pub used: u32,
    pub nature: Nature,
    pub begins_space: bool,
}

/// Where tiles differ within a zone, the last of these counts.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Nature {
    #[default]
    Empty,
    /// Part of one huge object.
    Fixed,
    Old,
    /// In a heap without generations, and sparse or not yet marked.
    Unproven,
    Young,
    Collecting,
}

impl Zones {
    pub fn new(span: Span, spaces: &[Drawn], has_regions: bool) -> Result<Self> {
        let tile = spaces.iter().map(|it| u64::from(it.tiles.tile_bytes)).max().unwrap_or(0);
        let least = if has_regions { 0 } else { span.length / MAX_CONTIGUOUS_ZONES };
        let bytes = tile.max(least).clamp(16 << 10, 1 << 30).next_power_of_two();
        let count = span.length.div_ceil(bytes);
        ensure!(
            (1..=MAX_ZONES).contains(&count) && span.start < 1 << 56,
            "the JVM claims a heap of {} bytes at {:#x}",
            span.length,
            span.start
        );
        let all = vec![Zone::default(); count as usize];
        Ok(Self {
            span,
            shift: bytes.ilog2(),
            all,
            era: 0,
            moved: Vec::new(),
            prints: BTreeMap::new(),
        })
    }

    #[inline(always)]
    pub fn index(&self, address: u64) -> Option<usize> {
        self.span.contains(address).then(|| ((address - self.span.start) >> self.shift) as usize)
    }

    #[inline(always)]
    pub fn offset(&self, address: u64) -> u32 {
        (address.wrapping_sub(self.span.start) & (self.bytes() - 1)) as u32
    }

    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        1 << self.shift
    }

    pub fn start(&self, index: usize) -> u64 {
        self.span.start + ((index as u64) << self.shift)
    }

    pub fn used_bytes(&self) -> u64 {
        self.all.iter().map(|zone| u64::from(zone.used)).sum()
    }

    /// Whether what was known of its objects before the latest movement still holds.
    pub fn has_stayed(&self, index: usize) -> bool {
        self.all[index].is_old && self.all[index].since != self.era
    }

    #[inline(always)]
    pub fn is_old(&self, address: u64) -> bool {
        self.was_old(address, self.era)
    }

    /// Whether an object that was at this address in that era is old, and still there.
    #[inline(always)]
    pub fn was_old(&self, address: u64, era: u32) -> bool {
        self.index(address).map(|it| self.all[it]).is_some_and(|it| it.is_old && it.since <= era)
    }

    /// The zones that a range touches, each with the range's offsets in it.
    pub fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (usize, Range<u32>)> + use<> {
        let (shift, clamp) =
            (self.shift, |it: u64| it.saturating_sub(self.span.start).min(self.span.length));
        let (start, end) = (clamp(range.start), clamp(range.end));
        let indices = if start < end { start >> shift..((end - 1) >> shift) + 1 } else { 0..0 };
        indices.map(move |index| {
            let offset = |it: u64| it.saturating_sub(index << shift).min(1 << shift) as u32;
            (index as usize, offset(start)..offset(end))
        })
    }

    pub fn sights(&self, spaces: &[Drawn]) -> Vec<Sight> {
        let (mut sights, mut firsts) = (vec![Sight::default(); self.all.len()], Vec::new());
        let mut see = |range: Range<u64>, nature: Nature, is_used: bool| {
            for (index, part) in self.parts(range) {
                let sight = &mut sights[index];
                sight.used = sight.used.max(if is_used { part.end } else { 0 });
                sight.nature = if nature > sight.nature { nature } else { sight.nature };
            }
        };
        for Drawn { placement, tiles } in spaces {
            // ZGC's tiles are placed by their offsets.
            let start = placement.start | self.span.start & !placement.mask;
            let bytes = u64::from(tiles.tile_bytes);
            let bottom = |tile: usize| start.saturating_add(bytes * tile as u64);
            for (tile, (&kind, &used)) in tiles.kinds.iter().zip(&tiles.used_bytes).enumerate() {
                let live = tiles.live_bytes.as_ref().map_or(Some(used), |live| live[tile]);
                let used = bottom(tile)..bottom(tile).saturating_add(used.into());
                if kind > TileKind::Free {
                    see(used, nature(kind, live.unwrap_or(0).into(), bytes), true);
                }
            }
            // A zone that two spaces share is nobody's.
            for edge in [start, bottom(tiles.kinds.len())] {
                if self.offset(edge) != 0 {
                    see(edge..edge.saturating_add(1), Nature::Young, false);
                }
            }
            firsts.extend(self.index(start));
        }
        firsts.into_iter().for_each(|index| sights[index].begins_space = true);
        sights
    }

    /// A full collection slides what the old generation has no room for to the start of a young
    /// space. As far as that has stayed through one, it is as good as old until a young collection.
    pub fn count_overflow_as_old(&self, sights: &mut [Sight], moved: &[usize]) {
        let mut has_stayed = false;
        for (index, (zone, sight)) in self.all.iter().zip(sights).enumerate() {
            has_stayed = (has_stayed || sight.begins_space)
                && sight.nature == Nature::Young
                && sight.used >= zone.used
                && self.prints.contains_key(&index)
                && moved.binary_search(&index).is_err();
            if has_stayed {
                sight.nature = Nature::Old;
            }
        }
    }

    /// Whether any zone has less in it than it had.
    pub fn has_shrunk(&self, sights: &[Sight]) -> bool {
        self.all.iter().zip(sights).any(|(zone, sight)| sight.used < zone.used)
    }

    /// Begins an era. `moved` are old zones whose contents say that they have not stayed.
    pub fn renew(&mut self, sights: &[Sight], moved: &[usize]) {
        self.era += 1;
        self.moved.clear();
        for (index, (zone, sight)) in self.all.iter_mut().zip(sights).enumerate() {
            let has_stayed = zone.is_old
                && (zone.used..).contains(&sight.used)
                && (Nature::Fixed..=Nature::Unproven).contains(&sight.nature)
                && moved.binary_search(&index).is_err();
            if !has_stayed {
                self.moved.extend(zone.is_old.then_some(index));
                zone.is_old = matches!(sight.nature, Nature::Fixed | Nature::Old);
                zone.since = self.era;
            }
            if !has_stayed || zone.used != sight.used {
                self.prints.remove(&index);
            }
        }
    }

    pub fn fill(&mut self, sights: &[Sight], tlabs: &[Range<u64>]) {
        for (zone, sight) in self.all.iter_mut().zip(sights) {
            (zone.used, zone.settled) = (sight.used, sight.used);
        }
        for (index, part) in
            Vec::from_iter(tlabs.iter().flat_map(|it| self.parts(it.clone()).take(4096)))
        {
            self.all[index].settled = self.all[index].settled.min(part.start);
        }
    }
}

/// ZGC and Shenandoah leave a region alone while three quarters of it are live.
fn nature(kind: TileKind, live: u64, bytes: u64) -> Nature {
    match kind {
        TileKind::Humongous => Nature::Fixed,
        TileKind::Old | TileKind::Archive => Nature::Old,
        TileKind::Regular if 5 * live >= 4 * bytes => Nature::Old,
        TileKind::Regular => Nature::Unproven,
        TileKind::Collecting => Nature::Collecting,
        _ => Nature::Young,
    }
}

/// Those that differ, and the blank ones beside them. `zones` rise.
pub fn moved(zones: &[usize], likeness: &[Likeness]) -> Vec<usize> {
    let mut is_moved = Vec::from_iter(likeness.iter().map(|&it| it == Likeness::Different));
    let pairs = (1..zones.len()).filter(|&at| zones[at - 1] + 1 == zones[at]);
    let upwards = pairs.clone().map(|at| (at - 1, at));
    for (from, to) in upwards.chain(pairs.rev().map(|at| (at, at - 1))) {
        is_moved[to] |= is_moved[from] && likeness[to] == Likeness::Blank;
    }
    zones.iter().zip(is_moved).filter_map(|(&zone, is_moved)| is_moved.then_some(zone)).collect()
}

#[cfg(test)]
mod tests {
    use super::{Likeness::*, *};
    use crate::census::heap::{Pages, prints};

    #[test]
    fn only_the_start_of_a_young_space_that_has_stayed_counts_as_old() {
        let span = Span { start: 1 << 20, length: 8 << 14 };
        let mut zones = Zones::new(span, &[], false).unwrap();
        let mut sights = Vec::from_iter((0..8).map(|index| Sight {
            used: 1 << 14,
            nature: Nature::Young,
            begins_space: matches!(index, 0 | 4 | 6),
        }));
        zones.fill(&sights, &[]);
        let memory: &[u8] = &[];
        let prints = prints::take(&memory, &Pages::new(&memory, 4), &[0; 7]);
        zones.prints.extend((0..).zip(prints));
        sights[4].used = 8;

        zones.count_overflow_as_old(&mut sights, &[2]);
        let old = (0..8).filter(|&index| sights[index].nature == Nature::Old);
        assert_eq!(Vec::from_iter(old), [0, 1, 6]);
    }

    #[test]
    fn a_blank_zone_goes_with_its_neighbours() {
        let likeness = [Same, Blank, Blank, Different, Blank, Blank, Same];
        assert_eq!(moved(&[0, 1, 2, 3, 4, 9, 10], &likeness), [1, 2, 3, 4]);
    }
}
