//! Where each collector says what it did with an object, for the kernel to read during a pause.

use super::{Jvm, g1_marks};
use crate::{memory::Memory, names::mangled};
use agent_ebpf::{
    Operand,
    code::Span,
    heap::{HeapLayout, Summary, forwarding},
};
use anyhow::{Context, Result, bail, ensure};
use model::Collector;

pub struct Movement {
    pub layout: HeapLayout,
    /// The address of the mark bitmap; 0 if marks are in the objects' headers.
    pub bitmap: Operand,
    /// Only concurrent marking uses the bitmap.
    pub full_marks_in_headers: bool,
    /// A method that a full collection calls once it knows where everything goes, and before it
    /// forgets.
    pub destinations_known: &'static str,
}

const MARK_SWEEP: &str = "MarkSweep::adjust_marks|PreservedMarks::adjust_during_full_gc";

pub fn movement(jvm: &Jvm) -> Result<Movement> {
    let heap = jvm.static_word("Universe::_collectedHeap")?;
    let mut movement = Movement {
        layout: headers(jvm, mem_region(jvm, jvm.member(heap, "CollectedHeap::_reserved")?)?)?,
        bitmap: Operand::constant(0),
        full_marks_in_headers: false,
        destinations_known: MARK_SWEEP,
    };
    match jvm.collector {
        Collector::Serial => {
            let [young, _] = super::serial::generations(jvm, heap)?;
            movement.layout.young = mem_region(jvm, jvm.member(young, "Generation::_reserved")?)?;
        }
        Collector::Parallel => parallel(jvm, &mut movement)?,
        Collector::G1 => g1(jvm, heap, &mut movement)?,
        Collector::Z { .. } | Collector::Shenandoah => bail!(
            "{} moves objects while the application runs, so there is no moment to look them up in",
            jvm.collector.name()
        ),
        other => bail!("objects are not followed under the {} collector", other.name()),
    }
    Ok(movement)
}

fn headers(jvm: &Jvm, whole: Span) -> Result<HeapLayout> {
    let is_compact = jvm.flags.is_on("UseCompactObjectHeaders");
    let alignment = jvm.flags.small_number("ObjectAlignmentInBytes");
    let mut layout = HeapLayout {
        whole,
        log2_alignment: alignment.and_then(u32::checked_ilog2).unwrap_or(3).into(),
        self_forwarded: if jvm.jdk >= 24 { 0b100 } else { 0 },
        // A compact header has the class in its top 22 bits.
        class_field: if is_compact { 4 } else { 8 },
        class_mask: if is_compact { 0xffff_fc00 } else { 0xffff_ffff },
        ..HeapLayout::default()
    };
    if jvm.jdk >= 24 {
        let setting = |name, bytes| {
            jvm.memory.number(jvm.symbol(&mangled(&format!("FullGCForwarding::{name}")))?, bytes)
        };
        layout.forwarding = forwarding::RELATIVE;
        layout.relative_base = setting("_heap_base", 8)?;
        layout.relative_mask = u64::MAX >> (64 - setting("_num_low_bits", 4)?.clamp(1, 64));
    }
    Ok(layout)
}

fn parallel(jvm: &Jvm, movement: &mut Movement) -> Result<()> {
    ensure!(
        !jvm.flags.is_on("UseAdaptiveGCBoundary"),
        "UseAdaptiveGCBoundary moves the generations"
    );
    let young = jvm.static_word("ParallelScavengeHeap::_young_gen")?;
    let layout = &mut movement.layout;
    layout.young = mem_region(jvm, jvm.member(young, "PSYoungGen::_reserved")?)?;
    if jvm.jdk < 15 && !jvm.flags.is_on("UseParallelOldGC") {
        return Ok(());
    }
    // vmStructs has neither of these, so their sizes are checked against the heap's.
    let table = |name| -> Result<[u64; 8]> {
        let mut words = [0; 8];
        let address = jvm.symbol(&mangled(&format!("PSParallelCompact::{name}")))?;
        jvm.memory.read(address, bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    };
    let (heap, unknown) =
        (layout.whole, "this build's tables for full collections are not understood");
    let bitmap = table("_mark_bitmap")?;
    let [start, marks, bits] =
        [0, 2 + words_before_bits(jvm), 3 + words_before_bits(jvm)].map(|at| bitmap[at]);
    ensure!(start == heap.start && bits == heap.length >> layout.log2_alignment, unknown);
    movement.bitmap = Operand::constant(marks);
    if jvm.jdk >= 23 {
        movement.destinations_known = "PSParallelCompact::adjust_pointers";
        return Ok(());
    }
    ensure!(
        layout.log2_alignment == 3,
        "Parallel is followed only with objects aligned to 8 bytes"
    );
    let [start, _, _, regions, region_count, _, blocks, block_count] = table("_summary_data")?;
    let counts = [Summary::LOG2_REGION, Summary::LOG2_BLOCK].map(|log2| heap.length >> log2);
    ensure!(start == heap.start && [region_count, block_count] == counts, unknown);
    layout.forwarding = forwarding::SUMMARY;
    layout.summary =
        Summary { regions, blocks, first_words: marks, last_words: marks.wrapping_add(bits / 8) };
    // The table of blocks is filled in as it is needed, and so is whole only at the end.
    movement.destinations_known = "PSParallelCompact::post_compact";
    Ok(())
}

fn g1(jvm: &Jvm, heap: u64, movement: &mut Movement) -> Result<()> {
    let (_, table) = super::g1::region_table(jvm, heap)?;
    let layout = &mut movement.layout;
    layout.regions = jvm.follow(table, "G1HeapRegionTable::_biased_base")?;
    layout.log2_region =
        jvm.memory.number(jvm.member(table, "G1HeapRegionTable::_shift_by")?, 4)?;
    layout.region_type = super::g1::region_type(jvm)?;
    let (bitmap, bits) =
        g1_marks::bitmap(jvm, heap, layout).context("G1's mark bitmap was not found")?;
    movement.bitmap = bits;
    let unknown = "G1's tops at mark start were not found";
    if jvm.jdk >= 23 {
        layout.mark_tops = g1_marks::table_of_tops(jvm, bitmap, layout).context(unknown)?;
    } else {
        layout.mark_top_field = g1_marks::top_field(jvm, layout).context(unknown)?;
    }
    movement.full_marks_in_headers = jvm.jdk < 10;
    if jvm.jdk >= 10 {
        // The constructor, which the VM thread calls before the workers start.
        movement.destinations_known = "G1FullGCAdjustTask::new";
    }
    Ok(())
}

/// A `BitMap` ends with the address of its bits, and their count. JDK 8's starts with an allocator.
pub fn words_before_bits(jvm: &Jvm) -> usize {
    if jvm.jdk == 8 { 4 } else { 0 }
}

fn mem_region(jvm: &Jvm, region: u64) -> Result<Span> {
    let words = jvm.follow(region, "MemRegion::_word_size")?;
    Ok(Span { start: jvm.follow(region, "MemRegion::_start")?, length: words.wrapping_mul(8) })
}
