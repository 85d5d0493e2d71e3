//! Shenandoah's regions, a tile for each.

use crate::{
    Jvm,
    tiles::{Drawn, Grid, HeapMap, fields},
};
use agent_ebpf::tiles::{Row, Table};
use anyhow::{Context, Result};
use model::TileKind;
use process::Memory;

/// The states of a region, in their usual order. The last is that of garbage that waits to be recycled.
const STATES: [(&str, TileKind); 10] = [
    ("_empty_uncommitted", TileKind::Uncommitted),
    ("_empty_committed", TileKind::Free),
    ("_regular", TileKind::Regular),
    ("_humongous_start", TileKind::Humongous),
    ("_humongous_cont", TileKind::Humongous),
    ("_pinned_humongous_start", TileKind::Humongous),
    ("_cset", TileKind::Collecting),
    ("_pinned", TileKind::Regular),
    ("_pinned_cset", TileKind::Collecting),
    ("_trash", TileKind::Collecting),
];

pub struct Regions {
    table: Table,
    grid: Grid,
    kinds: Vec<(u64, TileKind)>,
    live_unavailable: Option<String>,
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
        let generations = jvm.structs.size_of("ShenandoahGenerationalHeap|ShenandoahGeneration");
        let buffers = if generations.is_ok() { 3 } else { 2 };
        let live = top.wrapping_add(8 * (1 + buffers));
        // Counts follow, and then an address in the region, which shows the place to be right.
        let watermark = live.wrapping_add(8 * jvm.release.shenandoah_words_to_watermark());
        let is_known = jvm.memory.field(first, watermark)?.wrapping_sub(start) <= region_bytes;
        let doubt = jvm.release.vouch_for("a region's live bytes").err().map(|it| it.to_string());
        let kinds = (0..).zip(STATES).map(|(usual, (state, kind))| {
            Ok((jvm.constant(&format!("ShenandoahHeapRegion::{state}"), usual)?, kind))
        });
        Ok(Self {
            kinds: kinds.collect::<Result<_>>()?,
            live_unavailable: doubt
                .or((!is_known)
                    .then(|| "this build keeps them in a place that is not known".into())),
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
        let mut canvas =
            self.grid.canvas("Shenandoah regions").with_live(self.live_unavailable.as_deref());
        for &Row { index, tag, words: [top, live_words, _] } in rows {
            let state = self.kinds.iter().find(|(state, _)| *state == u64::from(tag));
            let kind = state.map_or(TileKind::Regular, |&(_, kind)| kind);
            let used = self.grid.draw(&mut canvas, index, kind, top);
            // A region in use with no live words was filled after the last marking.
            if kind != TileKind::Free && live_words > 0 && !is_marking {
                canvas.add_live(used, live_words.saturating_mul(8));
            }
        }
        vec![canvas.into_heap(u64::MAX)]
    }
}
