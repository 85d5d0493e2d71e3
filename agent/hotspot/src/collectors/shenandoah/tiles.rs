//! Shenandoah's regions, a tile for each.

use crate::{
    Jvm,
    tiles::{Drawn, Grid, HeapMap, fields},
};
use agent_ebpf::tiles::{Row, Table};
use anyhow::{Context, Result};
use model::TileKind;
use process::Memory;

/// By a region's state. The last is that of garbage that waits to be recycled.
const KINDS: [TileKind; 10] = {
    use TileKind::*;
    [
        Uncommitted,
        Free,
        Regular,
        Humongous,
        Humongous,
        Humongous,
        Collecting,
        Regular,
        Collecting,
        Collecting,
    ]
};

pub struct Regions {
    table: Table,
    grid: Grid,
    live_unavailable: Option<&'static str>,
}

impl Regions {
    pub fn new(jvm: &Jvm, heap: u64) -> Result<Self> {
        let field = |name| jvm.structs.field(&format!("ShenandoahHeapRegion::{name}"));
        let top = field("_top").context("this JDK does not export Shenandoah's regions")?;
        let count = jvm.follow(heap, "ShenandoahHeap::_num_regions")?;

        let entries = jvm.follow(heap, "ShenandoahHeap::_regions")?;
        let first = jvm.memory.word(entries)?;
        let start = jvm.memory.field(first, field("_bottom")?)?;
        let region_bytes = super::region_bytes(jvm)?;
        let grid = Grid::new(start, region_bytes, count)?;
        // The live words are not exported. They follow the top and a counter for each kind of
        // allocation buffer; generations brought a third kind.
        let buffers = if jvm.structs.size_of("ShenandoahGeneration").is_ok() { 3 } else { 2 };
        let live = top.wrapping_add(8 * (1 + buffers));
        // A count of pins follows, and then an address in the region, which shows the place to be right.
        let watermark = jvm.memory.field(first, live.wrapping_add(16))?;
        let is_known = watermark.wrapping_sub(start) <= region_bytes;
        Ok(Self {
            live_unavailable: (!is_known)
                .then_some("this build keeps them in a place that is not known"),
            table: Table {
                entries,
                count: grid.count,
                fields: fields(field("_state")?, &[top, live])?,
                ..Table::default()
            },
            grid,
        })
    }
}

impl HeapMap for Regions {
    fn table(&self) -> Table {
        self.table
    }

    fn draw(&mut self, rows: &[Row], is_marking: bool) -> Vec<Drawn> {
        let mut canvas = self.grid.canvas("Shenandoah regions").with_live(self.live_unavailable);
        for &Row { index, tag, words: [top, live_words, _] } in rows {
            let kind = KINDS.get(tag as usize).copied().unwrap_or(TileKind::Regular);
            let used = self.grid.draw(&mut canvas, index, kind, top);
            // A region in use with no live words was filled after the last marking.
            if kind != TileKind::Free && live_words > 0 && !is_marking {
                canvas.add_live(used, live_words.saturating_mul(8));
            }
        }
        vec![canvas.into_heap(u64::MAX)]
    }
}
