//! A heap of equal regions, a tile for each.

use super::canvas::Canvas;
use anyhow::{Result, ensure};
use model::{MAX_TILES, TileKind, Tiles};
use std::ops::Range;

pub struct Grid {
    start: u64,
    region_bytes: u64,
    pub count: u32,
}

impl Grid {
    pub fn new(start: u64, region_bytes: u64, count: u64) -> Result<Self> {
        ensure!(
            count <= MAX_TILES as u64,
            "it has {count} regions, and at most {MAX_TILES} are shown"
        );
        Ok(Self { start, region_bytes, count: count as u32 })
    }

    /// With no region committed.
    pub fn canvas(&self, name: &str) -> Canvas {
        let whole = self.start..self.bottom(self.count);
        Canvas::new(name, whole, self.region_bytes, TileKind::Uncommitted)
    }

    /// As `draw`, but quicker, for most regions of a large heap are free.
    pub fn draw_free(canvas: &mut Canvas, index: u32) {
        let (Tiles { kinds, live_bytes, .. }, index) = (&mut canvas.tiles, index as usize);
        if index < kinds.len() {
            kinds[index] = TileKind::Free;
            if let Some(live) = live_bytes {
                live[index] = Some(0);
            }
        }
    }

    /// Returns the part of the region that is in use. A free region has no live bytes.
    pub fn draw(&self, canvas: &mut Canvas, index: u32, kind: TileKind, top: u64) -> Range<u64> {
        let (bottom, end) = (self.bottom(index), self.bottom(index + 1));
        // On JDK 8 the first region of a humongous object has the top of its last.
        let used = bottom..top.min(end);
        canvas.set_kind(bottom..end, kind);
        canvas.add_used(used.clone());
        if kind == TileKind::Free {
            canvas.add_live(bottom..end, 0);
        }
        used
    }

    fn bottom(&self, index: u32) -> u64 {
        self.start.saturating_add(self.region_bytes.saturating_mul(index.into()))
    }
}
