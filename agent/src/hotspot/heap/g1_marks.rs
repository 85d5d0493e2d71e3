//! Finds the two things about G1's regions and marks that vmStructs leaves out.

use super::{Jvm, movement::words_before_bits};
use crate::{
    hotspot::{memory::Memory, names::mangled},
    probe::Arch,
};
use agent_ebpf::{Operand, heap::HeapLayout};
use anyhow::{Context, Result, ensure};
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};

/// More than the heap's object has, and than the marker's has before its bitmaps' end.
const SEARCHED_WORDS: usize = 512;

/// The marker is one of the objects that the heap points at. It is known by its bitmap, which
/// holds the heap's start and words, a shift, the address of the bits, and their count.
pub fn bitmap(jvm: &Jvm, heap: u64, layout: &HeapLayout) -> Option<Operand> {
    let words_at = |address| {
        let mut words = vec![0u64; SEARCHED_WORDS];
        jvm.memory.read_some(address, bytemuck::cast_slice_mut(&mut words));
        words
    };
    let (whole, bits_at) = (layout.whole, 3 + words_before_bits(jvm));
    let signature = [whole.start, whole.length / 8, whole.length >> layout.log2_alignment];
    let mut markers = words_at(heap).into_iter().filter(|&word| word != 0 && !whole.contains(word));
    markers.find_map(|marker| {
        let words = words_at(marker);
        let address = |index: usize| marker.wrapping_add(8 * index as u64);
        let windows = words.windows(bits_at + 2).enumerate();
        let mut bitmaps = windows.filter(|(_, it)| [it[0], it[1], it[bits_at + 1]] == signature);
        let (first, fields) = bitmaps.next()?;
        if jvm.jdk >= 20 {
            return Some(Operand::constant(fields[bits_at]));
        }
        // Two take turns. Of the pointers to them that follow, the last is to the one being marked.
        let (second, _) = bitmaps.next()?;
        let pairs = words.array_windows().enumerate().skip(second).take(24);
        pairs.rev().find_map(|(index, &[last, next])| {
            let inside = address(first).wrapping_sub(last.min(next));
            (inside <= 16 && last.max(next).wrapping_add(inside) == address(second)).then(|| {
                Operand {
                    loads: 2,
                    second_offset: inside as u32 + 8 * bits_at as u32,
                    ..Operand::word(address(index + 1))
                }
            })
        })
    })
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
