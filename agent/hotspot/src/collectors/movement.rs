//! Where each collector says what it did with an object, for the kernel to read during a pause.

use super::{g1, parallel, serial};
use crate::{Jvm, ObjectLayout};
use agent_ebpf::{Operand, code::Span, heap::HeapLayout};
use anyhow::{Result, bail};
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
        layout: ObjectLayout::new(jvm)?
            .forwarding(jvm, mem_region(jvm, jvm.member(heap, "CollectedHeap::_reserved")?)?)?,
        bitmap: Operand::constant(0),
        full_marks_in_headers: false,
        destinations_known: MARK_SWEEP,
    };
    match jvm.collector {
        Collector::Serial => {
            let [young, _] = serial::generations(jvm, heap)?;
            movement.layout.young = mem_region(jvm, jvm.member(young, "Generation::_reserved")?)?;
        }
        Collector::Parallel => parallel::movement(jvm, &mut movement)?,
        Collector::G1 => g1::movement(jvm, heap, &mut movement)?,
        Collector::Z { .. } | Collector::Shenandoah => bail!(
            "{} moves objects while the application runs, so there is no moment to look them up in",
            jvm.collector.name()
        ),
        other => bail!("objects are not followed under the {} collector", other.name()),
    }
    Ok(movement)
}

pub fn mem_region(jvm: &Jvm, region: u64) -> Result<Span> {
    let words = jvm.follow(region, "MemRegion::_word_size")?;
    Ok(Span { start: jvm.follow(region, "MemRegion::_start")?, length: words.wrapping_mul(8) })
}
