//! Equal tiles over a range of addresses. What spans tiles is shared among them in proportion.

use super::Drawn;
use model::{MAX_TILES, Placement, TileKind, Tiles};
use std::ops::Range;

const MAX_TILE_BYTES: u64 = 1 << 30;

pub struct Canvas {
    start: u64,
    pub tiles: Tiles,
}

/// The least power of two, from `least` on, that cuts `bytes` into no more than `tiles`.
pub fn tile_size(bytes: u64, tiles: usize, least: u64) -> u64 {
    bytes
        .div_ceil(tiles as u64)
        .clamp(least.min(MAX_TILE_BYTES), MAX_TILE_BYTES)
        .next_power_of_two()
}

impl Canvas {
    pub fn new(name: &str, range: Range<u64>, tile_bytes: u64, blank: TileKind) -> Self {
        let tile_bytes = tile_bytes.clamp(1, MAX_TILE_BYTES);
        let count = range.end.saturating_sub(range.start).div_ceil(tile_bytes);
        let count = count.clamp(1, MAX_TILES as u64) as usize;
        let tiles = Tiles {
            name: name.into(),
            is_heap: false,
            tile_bytes: tile_bytes as u32,
            raced: false,
            kinds: vec![blank; count],
            used_bytes: vec![0; count],
            live_bytes: None,
            live_unavailable: None,
        };
        Self { start: range.start, tiles }
    }

    /// Gives it a stream of live bytes, or the reason why there is none.
    pub fn with_live(mut self, unavailable: Option<&str>) -> Self {
        self.tiles.live_unavailable = unavailable.map(Into::into);
        self.tiles.live_bytes = unavailable.is_none().then(|| vec![None; self.tiles.kinds.len()]);
        self
    }

    /// Each tile that the range touches, with the bytes that lie in it.
    fn overlaps(&self, range: Range<u64>) -> impl Iterator<Item = (usize, u64)> + use<> {
        let size = u64::from(self.tiles.tile_bytes);
        let offset = |address: u64| {
            address.saturating_sub(self.start).min(size * self.tiles.kinds.len() as u64)
        };
        let (from, to) = (offset(range.start), offset(range.end));
        let tiles = if from < to { from / size..to.div_ceil(size) } else { 0..0 };
        tiles.map(move |tile| (tile as usize, to.min((tile + 1) * size) - from.max(tile * size)))
    }

    pub fn set_kind(&mut self, range: Range<u64>, kind: TileKind) {
        self.overlaps(range).for_each(|(tile, _)| self.tiles.kinds[tile] = kind);
    }

    pub fn add_used(&mut self, range: Range<u64>) {
        for (tile, bytes) in self.overlaps(range) {
            let used = &mut self.tiles.used_bytes[tile];
            *used = (*used + bytes as u32).min(self.tiles.tile_bytes);
        }
    }

    /// Marks the range as used, and the tiles that it touches as being of `kind`.
    pub fn fill(&mut self, range: Range<u64>, kind: TileKind) {
        self.set_kind(range.clone(), kind);
        self.add_used(range);
    }

    /// `live` of the range's bytes are live.
    pub fn add_live(&mut self, range: Range<u64>, live: u64) {
        let (length, overlaps) = (range.end.saturating_sub(range.start), self.overlaps(range));
        let Some(stream) = &mut self.tiles.live_bytes else { return };
        let share =
            |part| (u128::from(part) * u128::from(live.min(length)) / u128::from(length)) as u64;
        let mut done = 0;
        for (tile, bytes) in overlaps {
            let part = (share(done + bytes) - share(done)) as u32;
            stream[tile] = Some((stream[tile].unwrap_or(0) + part).min(self.tiles.tile_bytes));
            done += bytes;
        }
    }

    pub fn into_heap(self, mask: u64) -> Drawn {
        let placement = Placement { start: self.start, mask };
        Drawn { placement, tiles: Tiles { is_heap: true, ..self.tiles } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_range_is_shared_among_tiles_in_proportion() {
        let mut canvas = Canvas::new("", 1000..1400, 100, TileKind::Free).with_live(None);
        canvas.fill(1050..1225, TileKind::Old);
        canvas.add_live(1050..1225, 35);
        assert_eq!(canvas.tiles.used_bytes, [50, 100, 25, 0]);
        assert_eq!(canvas.tiles.live_bytes.unwrap(), [Some(10), Some(20), Some(5), None]);
        assert_eq!(
            canvas.tiles.kinds,
            [TileKind::Old, TileKind::Old, TileKind::Old, TileKind::Free]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn no_byte_is_lost_or_made_up(from in 0..5000u64, length in 0..5000u64, live in 0..5000u64, size in 1..700u64) {
            let mut canvas = Canvas::new("", 0..10_000, size, TileKind::Free).with_live(None);
            canvas.add_used(from..from + length);
            canvas.add_live(from..from + length, live);
            prop_assert_eq!(canvas.tiles.used_bytes.iter().sum::<u32>(), length as u32);
            prop_assert_eq!(canvas.tiles.live_bytes.unwrap().into_iter().flatten().sum::<u32>(), live.min(length) as u32);
        }

        #[test]
        fn no_figures_make_it_panic_or_overfill(bounds: [u64; 4], size: u64, live: u64) {
            let mut canvas = Canvas::new("", bounds[0]..bounds[1], size, TileKind::Free).with_live(None);
            for _ in 0..5 {
                canvas.fill(bounds[2]..bounds[3], TileKind::Old);
                canvas.add_live(bounds[2]..bounds[3], live);
            }
            prop_assert!(canvas.tiles.used_bytes.iter().all(|&used| used <= canvas.tiles.tile_bytes));
        }
    }
}
