//! ZGC's pages. They lie in an address range that is many times the heap's size: small pages from
//! its low end, and in most JDKs the others from its high end. Each end is a space.

use crate::{
    Jvm,
    tiles::{Canvas, Drawn, HeapMap, fields, read_rows, tile_size},
};
use agent_ebpf::tiles::{Row, Table};
use anyhow::{Context, Result, ensure};
use model::{MAX_TILES, TileKind};
use process::Memory;

/// The page table has an entry for each.
const GRANULE: u64 = 2 << 20;
/// ZGC reserves this many times the heap's limit.
const RESERVE_RATIO: u64 = 16;
const OLD_AGE: u8 = 15;
const LEAST_OBJECT_BYTES: u64 = 8;

pub struct Pages {
    table: Table,
    offset_mask: u64,
    generational: bool,
    large_type: u8,
    /// A space grows by this many bytes at a time, and never shrinks.
    step: u64,
    /// From the low end, and from the high.
    extents: [u64; 2],
    has_high_end: bool,
}

/// The granules of one page that the table shows.
struct Page {
    range: std::ops::Range<u64>,
    kind: TileKind,
    generation: usize,
    top: u64,
    /// The number of the marking that last reached it, and what that found. 0 if none has.
    marking: u32,
    live_bytes: u64,
}

impl Pages {
    pub fn new(jvm: &Jvm, collected_heap: u64, generational: bool) -> Result<Self> {
        let (z, heap) = super::heap(jvm, collected_heap, generational)?;
        let field = |name: &str| jvm.structs.field(&format!("{z}{name}"));
        let top = field("Page::_top").context(
            "this JDK does not export how full ZGC's pages are; the pools give the totals",
        )?;
        jvm.release.vouch_for("the generations and live bytes of ZGC's pages")?;
        jvm.confirm(&[("ZGranuleSizeShift", GRANULE.ilog2() as i32)])?;
        let small_type = jvm.constant("ZPageType::small|ZPageTypeSmall", 0)? as u8;
        let table =
            heap.wrapping_add(field("Heap::_page_table")?).wrapping_add(field("PageTable::_map")?);
        let globals = jvm.memory.word(field("GlobalsForVMStructs::_instance_p")?)?;
        let mask = jvm
            .memory
            .field(globals, field(&format!("GlobalsForVMStructs::_{z}AddressOffsetMask"))?)?;
        let offset_mask = jvm.memory.word(mask)?;
        let limit = jvm.flags.bytes("MaxHeapSize").context("the heap's limit is not known")?;
        ensure!(
            limit / GRANULE <= MAX_TILES as u64,
            "at most 128 GiB of ZGC's pages are shown; the pools give the totals"
        );
        let reserved = limit.saturating_mul(RESERVE_RATIO).min(offset_mask);
        let reading = |offsets: &[u64]| {
            let words = Vec::from_iter(offsets.iter().map(|&it| top.wrapping_add(it)));
            anyhow::Ok(Table {
                entries: jvm.memory.field(table, field("GranuleMapForPageTable::_map")?)?,
                count: (reserved / GRANULE).try_into()?,
                is_sparse: 1,
                fields: fields(field("Page::_type")?, &words)?,
                ..Table::default()
            })
        };
        // The live map is not exported. It follows the top. Its first two words are a marking's
        // number with a count of objects, and their bytes, unless its constants come first.
        let mut small =
            read_rows(&jvm.memory, &reading(&[8])?).context("cannot read ZGC's pages")?;
        small.retain(|row| row.tag as u8 == small_type);
        let marking = if are_constants(&small) { 16 } else { 8 };
        ensure!(!generational || have_ages(&small), "this build's ZGC pages are not understood");
        Ok(Self {
            table: reading(&[0, marking, marking + 8])?,
            offset_mask,
            generational,
            large_type: jvm.constant("ZPageType::large|ZPageTypeLarge", 2)? as u8,
            step: (limit / 8).max(1).next_multiple_of(GRANULE),
            extents: [GRANULE; 2],
            has_high_end: jvm.structs.size_of("ZPartition").is_err(),
        })
    }

    fn page(&self, granules: &[Row]) -> Page {
        let Row { index, tag, words: [top, marking, live_bytes] } = granules[0];
        // With generations, those of a page and its age follow its type.
        let [size_class, generation, age, _] = tag.to_le_bytes();
        let generation = usize::from(self.generational && generation != 0);
        let kind = match (self.generational, generation, age) {
            _ if size_class == self.large_type => TileKind::Humongous,
            (false, ..) => TileKind::Regular,
            (true, 0, 0) => TileKind::Eden,
            (true, 0, _) => TileKind::Survivor,
            (true, ..) => TileKind::Old,
        };
        let start = u64::from(index) * GRANULE;
        let range = start..start + granules.len() as u64 * GRANULE;
        let (top, objects) = (top.min(range.end), marking >> 32);
        // Whatever else lies at these places must not pass for a marking.
        let is_marked = objects > 0
            && (objects * LEAST_OBJECT_BYTES..=top.saturating_sub(start)).contains(&live_bytes);
        let marking = if is_marked { marking as u32 } else { 0 };
        Page { top, range, kind, generation, marking, live_bytes }
    }
}

/// Whether each row's first word is a live map's segment size, and the logarithm of that.
/// A page that is freed while it is read holds anything, so most of them will do.
fn are_constants(rows: &[Row]) -> bool {
    let holds =
        |row: &&Row| 1u32.checked_shl((row.words[0] >> 32) as u32) == Some(row.words[0] as u32);
    2 * rows.iter().filter(holds).count() > rows.len()
}

/// Whether the generation and the age that follow each row's type agree, likewise.
fn have_ages(rows: &[Row]) -> bool {
    let holds =
        |row: &&Row| matches!(row.tag.to_le_bytes(), [_, 0, ..OLD_AGE, _] | [_, 1, OLD_AGE, _]);
    2 * rows.iter().filter(holds).count() >= rows.len()
}

impl HeapMap for Pages {
    fn table(&self) -> Table {
        self.table
    }

    fn draw(&mut self, rows: &[Row], is_marking: bool) -> Vec<Drawn> {
        let same_page =
            |a: &Row, b: &Row| (a.index + 1, a.tag, a.words[0]) == (b.index, b.tag, b.words[0]);
        let pages = Vec::from_iter(rows.chunk_by(same_page).map(|granules| self.page(granules)));
        let end = u64::from(self.table.count) * GRANULE;
        let side = |page: &Page| usize::from(self.has_high_end && page.range.start >= end / 2);
        let mut latest_marking = [0; 2];
        for page in &pages {
            let reach = [page.range.end, end.saturating_sub(page.range.start)][side(page)];
            let extent = &mut self.extents[side(page)];
            *extent = reach.next_multiple_of(self.step).max(*extent);
            latest_marking[page.generation] = page.marking.max(latest_marking[page.generation]);
        }

        let [low, high] = self.extents;
        let ends = match self.has_high_end {
            true => vec![
                ("ZGC small pages", 0..low),
                ("ZGC medium and large pages", end.saturating_sub(high)..end),
            ],
            false => vec![("ZGC pages", 0..low)],
        };
        let mut canvases = Vec::from_iter(ends.into_iter().map(|(name, range)| {
            let tile_bytes = tile_size(range.end - range.start, MAX_TILES, GRANULE);
            Canvas::new(name, range, tile_bytes, TileKind::Free).with_live(None)
        }));
        for page in &pages {
            let (canvas, used) = (&mut canvases[side(page)], page.range.start..page.top);
            canvas.set_kind(page.range.clone(), page.kind);
            canvas.add_used(used.clone());
            // A page that the last marking did not reach was filled after it began.
            if !is_marking && page.marking > 0 && page.marking == latest_marking[page.generation] {
                canvas.add_live(used, page.live_bytes);
            }
        }
        canvases.into_iter().map(|canvas| canvas.into_heap(self.offset_mask)).collect()
    }
}
