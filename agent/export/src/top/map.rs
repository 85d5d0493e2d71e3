//! Lays the committed tiles of spaces out in rows of cells.

use super::cells::{Stream, committed};
use crate::format::bytes;
use ratatui::{
    layout::Size,
    style::Stylize,
    text::{Line, Span},
};
use std::iter;
use store::TileSpace;

/// Wider tiles would only push the tables down.
const MAX_CELLS_PER_TILE: usize = 4;

/// A label and rows for each space, and then the legend. Each space gets a row, even if too many.
pub fn lines(spaces: &[&TileSpace], stream: Stream, size: Size) -> Vec<Line<'static>> {
    let shown = Vec::from_iter(spaces.iter().map(|space| committed(&space.tiles)));
    let mut tiles_left: usize = shown.iter().map(Vec::len).sum();
    let mut spare_rows = usize::from(size.height).saturating_sub(2 * spaces.len() + 1);
    let mut lines = Vec::new();
    for (space, tiles) in spaces.iter().zip(&shown) {
        let extra = spare_rows * tiles.len() / tiles_left.max(1);
        (spare_rows, tiles_left) = (spare_rows - extra, tiles_left - tiles.len());
        let (width, rows) = (usize::from(size.width.max(1)), 1 + extra);
        let per_cell = tiles.len().div_ceil(width * rows).max(1);
        let fits = |&cells: &usize| width / cells * rows >= tiles.len();
        let per_tile = (2..=MAX_CELLS_PER_TILE).rfind(fits).unwrap_or(1);
        let cells = tiles.chunks(per_cell).map(|tiles| stream.cell(space, tiles));
        let cells = Vec::from_iter(cells.flat_map(|cell| iter::repeat_n(cell, per_tile)));
        lines.push(label(space, tiles, stream, per_cell));
        lines.extend(
            cells.chunks((width / per_tile * per_tile).max(1)).map(|it| it.to_vec().into()),
        );
    }
    lines.push(stream.legend(spaces).into());
    lines
}

fn label(space: &TileSpace, shown: &[usize], stream: Stream, per_cell: usize) -> Line<'static> {
    let (tiles, tile_bytes) = (&space.tiles, u64::from(space.tiles.tile_bytes));
    let figure = match (stream, stream.bytes(space, shown).map(bytes)) {
        (Stream::Kind | Stream::Used, Some(used)) => {
            format!("{used} used of {}", bytes(shown.len() as u64 * tile_bytes))
        }
        (Stream::Live, Some(live)) => format!("{live} live"),
        (Stream::Allocated, Some(total)) => format!("about {total} since the last collection"),
        (Stream::Live, None) if tiles.live_bytes.is_some() => "known of some tiles only".into(),
        (Stream::Live, None) => {
            format!(
                "unavailable: {}",
                tiles.live_unavailable.as_deref().unwrap_or("not known here")
            )
        }
        (_, None) => "unavailable: no allocation is sampled here".into(),
    };
    let scale = if per_cell > 1 { format!(", {per_cell} to a cell") } else { String::new() };
    let size =
        format!("{}/{} tiles of {}{scale}", shown.len(), tiles.kinds.len(), bytes(tile_bytes));
    let raced = if tiles.raced { " (raced)" } else { "" };
    vec![Span::from(tiles.name.to_string()).bold(), format!("{raced}: {figure}; {size}").into()]
        .into()
}
