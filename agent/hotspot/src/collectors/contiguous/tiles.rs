//! Serial's and Parallel's spaces, which are filled from the bottom up.

use super::ContiguousHeap;
use crate::tiles::{Canvas, Drawn, HeapMap, fields, tile_size};
use agent_ebpf::tiles::{Row, Table};
use anyhow::Result;
use model::TileKind;

/// Of all spaces together.
const TILES: usize = 2048;
const LEAST_TILE_BYTES: u64 = 16 << 10;

const SPACES: [(&str, TileKind); 4] = [
    ("Eden", TileKind::Eden),
    ("Survivor 0", TileKind::Survivor),
    ("Survivor 1", TileKind::Survivor),
    ("Old", TileKind::Old),
];

pub struct Spaces(Table);

impl Spaces {
    pub fn new(ContiguousHeap { space, eden, from, to, old }: ContiguousHeap) -> Result<Self> {
        // A space has no tag.
        let fields = fields(space.bottom, &[space.bottom, space.top, space.end])?;
        Ok(Self(Table { scattered: [eden, from, to, old], count: 4, fields, ..Table::default() }))
    }
}

impl HeapMap for Spaces {
    fn table(&self) -> Table {
        self.0
    }

    fn draw(&mut self, rows: &[Row], _: bool) -> Vec<Drawn> {
        let mut bounds = [[0; 3]; 4];
        rows.iter().for_each(|row| bounds[row.index as usize % 4] = row.words);
        // The survivor spaces swap their roles, and keep their places.
        bounds[1..3].sort();
        let sizes = bounds.iter().map(|[bottom, _, end]| end.saturating_sub(*bottom));
        let tile_bytes = tile_size(sizes.fold(0, u64::saturating_add), TILES, LEAST_TILE_BYTES);
        let drawn = SPACES.into_iter().zip(bounds).map(|((name, kind), [bottom, top, end])| {
            let mut canvas = Canvas::new(name, bottom..end, tile_bytes, TileKind::Free).with_live(
                Some("this collector keeps no count; see what is used after a collection"),
            );
            canvas.fill(bottom..top, kind);
            canvas.into_heap(u64::MAX)
        });
        drawn.collect()
    }
}
