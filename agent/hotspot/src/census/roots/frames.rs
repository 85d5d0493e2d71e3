//! The words of one frame that are references.

use super::{
    locals,
    oop_maps::{Location, Place},
};
use crate::{Remote, census::fields::GUESS};
use agent_ebpf::walk::{Registers, StackLayout};
use process::{Memory, PageCache};
use std::ops::Range;

/// Above a frame pointer are the caller's, and the return address.
pub const LINKAGE: u64 = 16;

/// What is the same for all frames at one place in the code.
pub struct Frame {
    pub field: u32,
    pub parameters: u64,
    pub references: References,
}

pub enum References {
    Compiled(Vec<Location>),
    Interpreted { variables: u64, live: Option<u128>, is_native: bool },
}

/// A copy of a stack, before all other memory.
pub struct Copy<'a> {
    start: u64,
    bytes: Vec<u8>,
    rest: PageCache<'a>,
}

/// Each with the field that stands for its frame, and whether it is compressed.
pub type Words = Vec<(u32, u64, bool)>;

impl Memory for Copy<'_> {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        match address.checked_sub(self.start).filter(|&it| it < self.bytes.len() as u64) {
            Some(offset) => (&self.bytes[..]).read_some(offset, buffer),
            None => self.rest.read_some(address, buffer),
        }
    }
}

impl<'a> Copy<'a> {
    pub fn of(memory: Remote<'a>, range: Range<u64>) -> Option<Self> {
        Some(Self {
            start: range.start,
            bytes: memory.bytes(range.start, range.end - range.start)?,
            rest: PageCache::new(memory.0),
        })
    }

    fn words(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let offset =
            |address: u64| (address.saturating_sub(self.start) as usize & !7).min(self.bytes.len());
        let bytes = self.bytes.get(offset(range.start)..offset(range.end)).unwrap_or_default();
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
    }

    pub fn guess(&self, range: Range<u64>, words: &mut Words) {
        for word in self.words(range).filter(|&it| it != 0) {
            words.extend([(GUESS, word, false), (GUESS, word, true), (GUESS, word >> 32, true)]);
        }
    }
}

impl Frame {
    pub fn read(
        &self,
        layout: &StackLayout,
        stack: &Copy,
        [callee, at]: [Registers; 2],
        arguments: u64,
        words: &mut Words,
    ) {
        match &self.references {
            References::Compiled(locations) => {
                for &Location { place, is_narrow } in locations {
                    let word = match place {
                        Place::Stack(offset) => stack.field(at.sp, offset).ok(),
                        Place::FramePointer => Some(at.fp),
                        Place::Register => None,
                    };
                    words.extend(word.map(|word| (self.field, word, is_narrow)));
                }
                if locations.iter().any(|it| it.place == Place::Register) {
                    stack.guess(callee.sp..at.sp, words);
                }
            }
            &References::Interpreted { variables, live, is_native } => {
                // Below the frame's fixed part lie its locks and operands.
                // During a call its top is saved, and the `arguments` there are the callee's to keep.
                let top = match stack.word(at.fp.wrapping_sub(LINKAGE)).unwrap_or(0) {
                    0 => at.sp,
                    distance if distance.cast_signed() < 0 => {
                        at.fp.wrapping_add(distance << 3).wrapping_add(8 * arguments)
                    }
                    top => top.wrapping_add(8 * arguments),
                };
                let operands = top..at.fp.wrapping_sub(layout.bytecode_pointer);
                // A native method has room for C's arguments there, with what earlier calls have left.
                if !is_native {
                    words.extend(stack.words(operands).map(|word| (self.field, word, false)));
                }
                // Since JDK 21 the pointer to the first variable counts words from the frame pointer.
                let first = match stack.word(at.fp.wrapping_sub(layout.bytecode_pointer - 8)) {
                    Ok(distance @ ..0x10_0000) => at.fp.wrapping_add(8 * distance),
                    other => other.unwrap_or(0),
                };
                let end = first.wrapping_add(8);
                let values = Vec::from_iter(stack.words(end.wrapping_sub(8 * variables)..end));
                for (variable, word) in (0..).zip(values.into_iter().rev()) {
                    match live.filter(|_| variable < locals::TRACKED) {
                        Some(live) if live >> variable & 1 == 0 => {}
                        live => words.push((
                            if live.is_some() { self.field } else { GUESS },
                            word,
                            false,
                        )),
                    }
                }
            }
        }
    }
}
