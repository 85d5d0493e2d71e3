//! G1's regions, a tile for each.

use super::type_constant;
use crate::{
    Jvm,
    instructions::{Effect, effects},
    names::method_symbols,
    tiles::{Drawn, Grid, HeapMap, fields},
};
use agent_ebpf::tiles::{Row, Table};
use anyhow::{Context, Result, ensure};
use model::TileKind;
use process::{Arch, Memory};

pub struct Regions {
    table: Table,
    grid: Grid,
    types: Types,
    counts_garbage: bool,
    live_unavailable: Option<String>,
}

/// Two tags, and two masks.
struct Types {
    eden: u32,
    survivor: u32,
    archive: u32,
    humongous: u32,
}

impl Regions {
    pub fn new(jvm: &Jvm, heap: u64) -> Result<Self> {
        let (manager, regions) = super::region_table(jvm, heap)?;
        let count = jvm.follow(regions, "G1HeapRegionTable::_length")?;

        let region_bytes = super::region_bytes(jvm)?;
        let start = jvm.follow(regions, "G1HeapRegionTable::_bias")?.wrapping_mul(region_bytes);
        let grid = Grid::new(start, region_bytes, count)?;
        let top = jvm.structs.field(
            "G1HeapRegion::_top|HeapRegion::_top|G1ContiguousSpace::_top|G1OffsetTableContigSpace::_top",
        )?;
        let entries = jvm.follow(regions, "G1HeapRegionTable::_base")?;
        let live = live_fields(jvm, top);
        let words = [&[top], live.as_deref().unwrap_or_default()].concat();
        let manager_words = manager_words(jvm, manager)?;
        let table = Table {
            entries,
            count: grid.count,
            present_bits: committed_bits(jvm, &manager_words, entries, count)?,
            free_count: free_count(jvm, manager, &manager_words).unwrap_or(0),
            fields: fields(super::region_type(jvm)?, &words)?,
            ..Table::default()
        };
        Ok(Self {
            table,
            grid,
            types: Types::new(jvm)?,
            counts_garbage: words.len() == 2,
            live_unavailable: live.err().map(|why| format!("{why:#}")),
        })
    }
}

impl HeapMap for Regions {
    fn table(&self) -> Table {
        self.table
    }

    fn draw(&mut self, rows: &[Row], _: bool) -> Vec<Drawn> {
        let mut canvas = self.grid.canvas("G1 regions").with_live(self.live_unavailable.as_deref());
        for &Row { index, tag, words: [top, first, second] } in rows {
            if matches!(tag, 0 | Row::ALL_FREE) {
                let mut bits = if tag == 0 { 1 } else { top as u32 };
                while bits != 0 {
                    Grid::draw_free(&mut canvas, index + bits.trailing_zeros());
                    bits &= bits - 1;
                }
                continue;
            }
            let kind = self.types.kind(tag);
            let used = self.grid.draw(&mut canvas, index, kind, top);
            let live = match self.counts_garbage {
                // The garbage that the last marking found.
                true => used.end.saturating_sub(used.start).saturating_sub(first),
                // The top when the last marking began, and the bytes that it marked below that.
                false => top.saturating_sub(first.max(second)).saturating_add(first.min(second)),
            };
            if kind != TileKind::Eden {
                canvas.add_live(used, live);
            }
        }
        vec![canvas.into_heap(u64::MAX)]
    }
}

impl Types {
    fn new(jvm: &Jvm) -> Result<Self> {
        jvm.confirm(&[(&type_constant("FreeTag"), 0)])?;
        let constant = |name, usual| jvm.constant(&type_constant(name), usual).map(|it| it as u32);
        Ok(Self {
            eden: constant("EdenTag", 2)?,
            survivor: constant("SurvTag", 3)?,
            // Only some releases have such regions.
            archive: jvm.structs.constant(&type_constant("ArchiveMask")).unwrap_or(0) as u32,
            humongous: constant("HumongousMask", 4)?,
        })
    }

    /// Of a region that is not free.
    fn kind(&self, tag: u32) -> TileKind {
        match tag {
            _ if tag == self.eden => TileKind::Eden,
            _ if tag == self.survivor => TileKind::Survivor,
            _ if tag & self.archive != 0 => TileKind::Archive,
            _ if tag & self.humongous != 0 => TileKind::Humongous,
            _ => TileKind::Old,
        }
    }
}

fn manager_words(jvm: &Jvm, manager: u64) -> Result<Vec<u64>> {
    let size = jvm.structs.size_of("G1HeapRegionManager|HeapRegionManager")?;
    let mut words = vec![0u64; size.min(1024) as usize / 8];
    jvm.memory.read(manager, bytemuck::cast_slice_mut(&mut words))?;
    Ok(words)
}

/// The address of the length of the manager's list of free regions. vmStructs leaves the list out.
/// It holds its own name, and begins at the last pointer to a table of methods before that.
fn free_count(jvm: &Jvm, manager: u64, words: &[u64]) -> Result<u64> {
    let is_name = |&word: &u64| jvm.image.string(word).is_some_and(|it| &*it == "Free list");
    let name = words.iter().position(is_name).context("it has no such list")?;
    let has_methods =
        |&word: &u64| jvm.memory.word(word).is_ok_and(|it| jvm.image.code_offset(it).is_some());
    let place = words[..name].iter().rposition(has_methods).filter(|place| name - place <= 6);
    let list = manager.wrapping_add(8 * place.context("the list's start was not found")? as u64);
    jvm.member(list, "G1HeapRegionSetBase::_length|HeapRegionSetBase::_length").or_else(|_| {
        jvm.member(jvm.member(list, "HeapRegionSetBase::_count")?, "HeapRegionSetCount::_length")
    })
}

/// vmStructs leaves out the bitmap of committed regions. It is the manager's first with a bit for each.
fn committed_bits(jvm: &Jvm, words: &[u64], table: u64, count: u64) -> Result<u64> {
    // A pointer to a table of methods can be followed by the same number.
    let is_data = |bits| jvm.memory.word(bits).is_ok_and(|it| jvm.image.code_offset(it).is_none());
    let mut pairs = words.array_windows();
    let found = pairs.find(|&&[bits, length]| length == count && bits != table && is_data(bits));
    Ok(found.context("G1's map of committed regions was not found")?[0])
}

/// Nor has it the fields that tell a region's live bytes. They are those, besides the region's
/// bounds, that G1 reads to rank regions.
pub fn live_fields(jvm: &Jvm, top: u64) -> Result<Vec<u64>> {
    jvm.release.vouch_for("a region's live bytes")?;
    let methods = [
        "HeapRegion::calc_gc_efficiency",
        "G1HeapRegion::calc_gc_efficiency",
        "G1Policy::predict_gc_efficiency",
    ];
    let mut code = [0; 256];
    jvm.memory.read(jvm.symbol(&methods.map(|it| method_symbols(it, "")).join("|"))?, &mut code)?;
    let bound =
        |name| jvm.structs.field(&format!("G1HeapRegion::{name}|HeapRegion::{name}|Space::{name}"));
    let known = [bound("_bottom")?, bound("_end")?, top];

    let mut loads = Vec::new();
    for (_, effect) in effects(Arch::NATIVE, &code, 0) {
        match effect {
            Effect::Loads { base, offset, words } => {
                loads.extend((0..words).map(|word| (base, offset.wrapping_add(8 * word))))
            }
            Effect::Returns => break,
            _ => {}
        }
    }
    // A compiler can cancel the bottom out.
    let is_region = |base| known[1..].iter().all(|&field| loads.contains(&(base, field)));
    let of_region = loads.iter().filter(|&&(base, _)| is_region(base));
    let mut fields = Vec::from_iter(of_region.map(|it| it.1).filter(|it| !known.contains(it)));
    fields.sort_unstable();
    fields.dedup();
    ensure!(
        fields.len() == if jvm.release.g1_has_one_bitmap() { 1 } else { 2 },
        "cannot follow this build's code for a region's live bytes"
    );
    Ok(fields)
}
