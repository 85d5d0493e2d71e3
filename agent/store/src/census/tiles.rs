//! A census's objects on the tiles of the map.

use super::Kept;
use crate::TileSpace;
use model::{census::Spread, text::Name};
use serde::Serialize;

/// Each list has an entry for each tile, as at the time of the census.
#[derive(Serialize)]
pub struct ObjectTiles {
    pub space: Name,
    pub tile_bytes: u32,
    pub objects: Vec<u32>,
    pub array_bytes: Vec<u32>,
    pub instance_bytes: Vec<u32>,
    pub references: Vec<u32>,
    pub classes: Vec<Whereabouts>,
    pub holders: Vec<Whereabouts>,
}

#[derive(Serialize)]
pub struct Whereabouts {
    pub name: Name,
    /// An estimate.
    pub bytes: Vec<u32>,
}

impl Kept {
    /// `None` outside the heap, and for a census that no longer has its picture.
    pub fn on_tiles(&self, space: &TileSpace) -> Option<ObjectTiles> {
        let (cells, tiles) = (&self.census.cells, &space.tiles);
        let (first_cell, first_tile) =
            (i128::from(cells.placement?.start), i128::from(space.placement?.start));
        let (cell_bytes, tile_bytes) =
            (i128::from(cells.cell_bytes), i128::from(tiles.tile_bytes.max(1)));
        let end = tile_bytes * tiles.kinds.len() as i128;
        // Each cell and tile that overlap, with the part of the cell that is in the tile.
        let mut overlaps = Vec::new();
        for (cell, &index) in cells.indices.iter().enumerate() {
            let start = first_cell + cell_bytes * i128::from(index) - first_tile;
            let (from, to) = (start.clamp(0, end), (start + cell_bytes).clamp(0, end));
            for tile in (from / tile_bytes..).take_while(|tile| from.max(tile * tile_bytes) < to) {
                let bytes = to.min((tile + 1) * tile_bytes) - from.max(tile * tile_bytes);
                overlaps.push((cell, tile as usize, bytes as f64 / cell_bytes as f64));
            }
        }
        let spread = |of_cell: &dyn Fn(usize) -> f64| {
            let mut values = vec![0.0; tiles.kinds.len()];
            overlaps.iter().for_each(|&(cell, tile, part)| values[tile] += part * of_cell(cell));
            Vec::from_iter(values.into_iter().map(|it: f64| it.round() as u32))
        };
        let column = |values: &[u32]| spread(&|cell| values[cell].into());
        let whereabouts = |Spread { name, percents }: &Spread| {
            let reachable = |cell: usize| {
                f64::from(cells.array_bytes[cell]) + f64::from(cells.instance_bytes[cell])
            };
            Whereabouts {
                name: name.clone(),
                bytes: spread(&|cell| reachable(cell) * f64::from(percents[cell]) / 100.0),
            }
        };
        Some(ObjectTiles {
            space: tiles.name.clone(),
            tile_bytes: tiles.tile_bytes,
            objects: column(&cells.objects),
            array_bytes: column(&cells.array_bytes),
            instance_bytes: column(&cells.instance_bytes),
            references: column(&cells.references),
            classes: cells.classes.iter().map(whereabouts).collect(),
            holders: cells.holders.iter().map(whereabouts).collect(),
        })
    }
}
