//! What one cell of the map shows of its tiles. The glyph says it all; colour only repeats it.

use model::{TileKind, Tiles};
use ratatui::{
    style::{Color, Style},
    text::Span,
};
use store::TileSpace;

const SHADES: [&str; 4] = ["░", "▒", "▓", "█"];
const EMPTY: &str = "·";
const UNKNOWN: &str = "?";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stream {
    #[default]
    Kind,
    Used,
    Live,
    Allocated,
}

impl Stream {
    pub const ALL: [Self; 4] = [Self::Kind, Self::Used, Self::Live, Self::Allocated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kind => "kind",
            Self::Used => "used",
            Self::Live => "live",
            Self::Allocated => "allocated (estimate)",
        }
    }

    /// `tiles` are some of the space's [`committed`] ones.
    pub fn cell(self, space: &TileSpace, tiles: &[usize]) -> Span<'static> {
        let kind = commonest(tiles.iter().map(|&tile| space.tiles.kinds[tile]));
        if self == Self::Kind {
            return kind_cell(kind);
        }
        let room = (tiles.len() as u64 * u64::from(space.tiles.tile_bytes)).max(1);
        let glyph = match self.bytes(space, tiles) {
            _ if kind == TileKind::Free && self == Self::Live => EMPTY,
            None => UNKNOWN,
            Some(0) => EMPTY,
            Some(bytes) => SHADES[((bytes.min(room) - 1) * 4 / room) as usize],
        };
        Span::styled(glyph, look(kind).1.map_or(Style::new(), |colour| Style::new().fg(colour)))
    }

    /// `None` unless it is known of every tile that is in use.
    pub fn bytes(self, space: &TileSpace, tiles: &[usize]) -> Option<u64> {
        let Tiles { kinds, used_bytes, live_bytes, .. } = &*space.tiles;
        let tiles = tiles.iter().copied();
        match self {
            Self::Kind | Self::Used => Some(tiles.map(|tile| u64::from(used_bytes[tile])).sum()),
            Self::Live => {
                let live = live_bytes.as_ref()?;
                let in_use = tiles.filter(|&tile| kinds[tile] != TileKind::Free);
                in_use.map(|tile| live[tile].map(u64::from)).sum()
            }
            Self::Allocated => {
                let listed = space.allocation.as_ref()?;
                let find = |tile| listed.binary_search_by_key(&tile, |it| it.tile as usize).ok();
                Some(tiles.filter_map(find).map(|at| listed[at].bytes).fold(0, u64::saturating_add))
            }
        }
    }

    pub fn legend(self, spaces: &[&TileSpace]) -> Vec<Span<'static>> {
        if self != Self::Kind {
            let quarters = SHADES.iter().zip(1..).map(|(it, n)| format!("{it} ≤{}%  ", 25 * n));
            let quarters = String::from_iter(quarters);
            return vec![format!("{EMPTY} none  {quarters}{UNKNOWN} unknown").into()];
        }
        let is_shown = |kind: &TileKind| {
            *kind != TileKind::Uncommitted && spaces.iter().any(|it| it.tiles.kinds.contains(kind))
        };
        let kinds = TileKind::ALL.into_iter().filter(is_shown);
        kinds.flat_map(|kind| [kind_cell(kind), format!(" {}  ", kind.name()).into()]).collect()
    }
}

/// The tiles that the map shows. The rest can be nearly all of a space, and would crowd them out.
pub fn committed(tiles: &Tiles) -> Vec<usize> {
    (0..tiles.kinds.len()).filter(|&tile| tiles.kinds[tile] != TileKind::Uncommitted).collect()
}

/// Any kind in use wins over free tiles, so that a sparse heap does not look empty.
fn commonest(kinds: impl Iterator<Item = TileKind>) -> TileKind {
    let mut counts = [0; TileKind::ALL.len()];
    kinds.filter(|&kind| kind != TileKind::Free).for_each(|kind| counts[kind as usize] += 1);
    let present = TileKind::ALL.into_iter().filter(|&kind| counts[kind as usize] > 0);
    present.max_by_key(|&kind| counts[kind as usize]).unwrap_or(TileKind::Free)
}

fn kind_cell(kind: TileKind) -> Span<'static> {
    let (glyph, colour) = look(kind);
    Span::styled(
        glyph,
        colour.map_or(Style::new(), |it| Style::new().fg(Color::Indexed(16)).bg(it)),
    )
}

/// The nearest of the 256 colours to Okabe and Ito's, which colour-blind eyes tell apart.
fn look(kind: TileKind) -> (&'static str, Option<Color>) {
    let [orange, sky, green, yellow, blue, vermilion, purple] =
        [178, 74, 36, 221, 32, 166, 175].map(|index| Some(Color::Indexed(index)));
    match kind {
        TileKind::Uncommitted | TileKind::Free => (EMPTY, None),
        TileKind::Eden => ("e", green),
        TileKind::Survivor => ("s", yellow),
        TileKind::Young => ("y", green),
        TileKind::Old => ("O", blue),
        TileKind::Humongous => ("H", vermilion),
        TileKind::Archive => ("A", purple),
        TileKind::Regular => ("r", sky),
        TileKind::Collecting => ("X", orange),
        TileKind::Code => ("c", orange),
        TileKind::Metadata => ("m", purple),
    }
}

#[cfg(test)]
mod tests {
    use super::{TileKind::*, *};

    #[test]
    fn a_cell_of_many_tiles_hides_no_use_and_makes_up_no_zero() {
        let tiles = Tiles {
            name: "heap".into(),
            is_heap: true,
            tile_bytes: 100,
            raced: false,
            kinds: vec![Uncommitted, Free, Free, Old, Old, Eden],
            used_bytes: vec![0, 0, 0, 100, 75, 1],
            live_bytes: Some(vec![None, None, None, Some(0), Some(50), None]),
            live_unavailable: None,
        };
        let space = TileSpace { tiles: tiles.into(), allocation: None, placement: None };
        assert_eq!(committed(&space.tiles), [1, 2, 3, 4, 5]);
        let row = |tiles: &[usize]| {
            String::from_iter(Stream::ALL.map(|stream| stream.cell(&space, tiles).content))
        };
        let rows = [&[1, 2][..], &[1, 2, 3], &[3, 4], &[4], &[3, 4, 5], &[5]].map(row);
        assert_eq!(rows, ["···?", "O▒·?", "O█░?", "O▓▒?", "O▓??", "e░??"]);
    }
}
