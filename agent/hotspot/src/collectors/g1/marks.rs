//! Finds what vmStructs leaves out about G1's regions and marks.

use crate::{
    Jvm,
    collectors::movement::Movement,
    instructions::{Effect, effects},
    names::mangled,
};
use agent_ebpf::{Operand, heap::HeapLayout};
use anyhow::{Context, Result, ensure};
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use process::{Arch, Memory};
use std::ops::RangeInclusive;

/// More than the heap's object has, or the marker's.
const SEARCHED_WORDS: usize = 512;

/// The regions at the heap's start whose tops show where those are kept.
const SAMPLED_REGIONS: u64 = 8;

pub fn movement(jvm: &Jvm, heap: u64, movement: &mut Movement) -> Result<()> {
    super::confirm_types(jvm)?;
    let (_, table) = super::region_table(jvm, heap)?;
    let layout = &mut movement.layout;
    layout.regions = jvm.follow(table, "G1HeapRegionTable::_biased_base")?;
    layout.log2_region =
        jvm.memory.number(jvm.member(table, "G1HeapRegionTable::_shift_by")?, 4)?;
    layout.region_type = super::region_type(jvm)?;
    let (bitmap, bits) = bitmap(jvm, heap, layout).context("G1's mark bitmap was not found")?;
    movement.bitmap = bits;
    let unknown = "G1's tops at mark start were not found";
    if jvm.release.g1_has_table_of_tops() {
        let tops = blank_table_of_tops(jvm, heap, bitmap, layout);
        layout.mark_tops = tops.or_else(|| table_of_tops(jvm, bitmap, layout)).context(unknown)?;
    } else {
        layout.mark_top_field = top_field(jvm, layout).context(unknown)?;
    }
    movement.full_marks_in_headers = !jvm.release.g1_has_own_full_gc();
    if jvm.release.g1_has_own_full_gc() {
        // The constructor, which the VM thread calls before the workers start.
        movement.destinations_known = "G1FullGCAdjustTask::new";
    }
    Ok(())
}

/// The address of the marker's bitmap, and that of its bits.
///
/// The marker is one of the objects that the heap points at. It is known by its bitmap, which
/// holds the heap's start and words, a shift, the address of the bits, and their count.
fn bitmap(jvm: &Jvm, heap: u64, layout: &HeapLayout) -> Option<(u64, Operand)> {
    let (whole, bits_at) = (layout.whole, 3 + jvm.release.words_before_bits());
    let signature = [whole.start, whole.length / 8, whole.length >> layout.log2_alignment];
    pointers(jvm, heap, layout).find_map(|marker| {
        let words = jvm.memory.first_words::<SEARCHED_WORDS>(marker);
        let address = |index: usize| marker.wrapping_add(8 * index as u64);
        let windows = words.windows(bits_at + 2).enumerate();
        let mut bitmaps = windows.filter(|(_, it)| [it[0], it[1], it[bits_at + 1]] == signature);
        let (first, fields) = bitmaps.next()?;
        if jvm.release.g1_has_one_bitmap() {
            return Some((address(first), Operand::constant(fields[bits_at])));
        }
        // Two take turns. Of the pointers to them that follow, the last is to the one being marked.
        let (second, _) = bitmaps.next()?;
        let pairs = words.array_windows().enumerate().skip(second).take(24);
        pairs.rev().find_map(|(index, &[last, next])| {
            let inside = address(first).wrapping_sub(last.min(next));
            (inside <= 16 && last.max(next).wrapping_add(inside) == address(second)).then(|| {
                let bits = Operand {
                    loads: 2,
                    second_offset: inside as u32 + 8 * bits_at as u32,
                    ..Operand::word(address(index + 1))
                };
                (address(first), bits)
            })
        })
    })
}

/// From JDK 23 on, the first table after the marker's bitmap that has an address in each region.
/// It is returned biased, like the table of regions.
fn table_of_tops(jvm: &Jvm, bitmap: u64, layout: &HeapLayout) -> Option<u64> {
    let regions = sampled_regions(jvm, layout)?;
    let bias = regions.first()?.entry;
    pointers(jvm, bitmap, layout).map(|table| table.wrapping_sub(bias)).find(|&table| {
        let has_top =
            |it: &Region| jvm.memory.field(table, it.entry).is_ok_and(|top| it.tops.contains(&top));
        regions.iter().all(has_top)
    })
}

/// From JDK 27 on, that table is filled only for the first marking. Until then the marker has no
/// workers and no count of them. Three tables follow those, which the code that fills them reads.
fn blank_table_of_tops(jvm: &Jvm, heap: u64, bitmap: u64, layout: &HeapLayout) -> Option<u64> {
    let filler = jvm.symbol(&mangled("G1ConcurrentMark::fully_initialize")).ok()?;
    let code = jvm.image.code(jvm.symbols.function_at(filler)?).ok()?;
    let mut read = Vec::new();
    for (_, effect) in effects(Arch::NATIVE, &code, 0) {
        if let Effect::Loads { offset, words, .. } = effect {
            read.extend((0..words).map(|word| offset.wrapping_add(8 * word)));
        }
    }
    // The heap also points at the bitmap itself, whose methods come before its bounds.
    let marker = pointers(jvm, heap, layout).filter(|&it| it < bitmap.saturating_sub(8)).max()?;
    let words = jvm.memory.first_words::<SEARCHED_WORDS>(marker);
    let mut found = (0..).zip(words.array_windows()).filter_map(|(index, fields)| match *fields {
        [0, 0, (1..), tops @ (1..), (1..)]
            if (2..5).all(|it| read.contains(&(8 * (index + it)))) =>
        {
            Some(tops)
        }
        _ => None,
    });
    let tops = found.next().filter(|_| found.next().is_none())?;
    Some(tops.wrapping_sub(sampled_regions(jvm, layout)?.first()?.entry))
}

/// Before JDK 23, one of the first two neighbours after a region's type that point into it. Until
/// JDK 20 those are the tops at the last marking and at this one, and then this one's comes first.
fn top_field(jvm: &Jvm, layout: &HeapLayout) -> Option<u64> {
    let regions = sampled_regions(jvm, layout)?;
    let is_top = |field| {
        regions
            .iter()
            .all(|it| jvm.memory.field(it.address, field).is_ok_and(|top| it.tops.contains(&top)))
    };
    let mut fields = (layout.region_type / 8..).take(32).map(|word| word.wrapping_mul(8));
    let first = fields.find(|&field| is_top(field) && is_top(field.wrapping_add(8)))?;
    Some(if jvm.release.g1_has_one_bitmap() { first } else { first.wrapping_add(8) })
}

/// The words of an object that may point at others outside the heap.
fn pointers(jvm: &Jvm, object: u64, layout: &HeapLayout) -> impl Iterator<Item = u64> {
    let words = jvm.memory.first_words::<SEARCHED_WORDS>(object);
    words.into_iter().filter(|&word| word != 0 && !layout.whole.contains(word))
}

struct Region {
    address: u64,
    /// Its offset in a biased table.
    entry: u64,
    tops: RangeInclusive<u64>,
}

/// Those that have ever been committed, as the first always has.
fn sampled_regions(jvm: &Jvm, layout: &HeapLayout) -> Option<Vec<Region>> {
    let (whole, shift) = (layout.whole, layout.log2_region & 63);
    let bottoms = (0..SAMPLED_REGIONS).map(|index| whole.start.wrapping_add(index << shift));
    let region = |bottom: u64| {
        let entry = (bottom >> shift) << 3;
        let address = jvm.memory.field(layout.regions, entry).ok()?;
        let end = jvm.follow(address, "G1HeapRegion::_end|HeapRegion::_end|Space::_end").ok()?;
        Some(Region { address, entry, tops: bottom..=end })
    };
    let regions = Vec::from_iter(bottoms.take_while(|&it| whole.contains(it)).map_while(region));
    (!regions.is_empty()).then_some(regions)
}

/// For JDK 8: the field that freeing a region sets to 0.
pub fn region_type_field(jvm: &Jvm) -> Result<u64> {
    ensure!(
        Arch::NATIVE == Arch::X86_64,
        "the types of JDK 8's G1 regions are read only on x86-64"
    );
    let mut code = [0; 192];
    jvm.memory.read(jvm.symbol(&mangled("HeapRegion::set_free"))?, &mut code)?;
    let store = Decoder::new(64, &code, DecoderOptions::NONE).into_iter().find(|instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && (instruction.op0_kind(), instruction.op1_kind())
                == (OpKind::Memory, OpKind::Immediate32)
            && instruction.immediate32() == 0
    });
    Ok(store
        .context("cannot follow this build's code for HeapRegion::set_free")?
        .memory_displacement64())
}
