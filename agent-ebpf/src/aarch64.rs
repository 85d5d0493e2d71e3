//! How far an aarch64 frame is built, by the instructions around the place where it was stopped.

use crate::code::Built;

const RET: u32 = 0xd65f_03c0;
/// `ldp x29, x30, [sp], #16`
const POP_FRAME_RECORD: u32 = 0xa8c1_7bfd;

/// A method makes room and then saves its caller's registers there; with a large frame, it saves
/// first. `start` is its first instructions, of which `done` have run.
#[inline(always)]
pub fn in_prologue(start: &[u32; 8], done: u64) -> Option<Built> {
    let (mut has_room, mut has_saved) = (false, false);
    for (index, &word) in start.iter().enumerate() {
        if index as u64 >= done {
            break;
        }
        // `sub sp, sp, #n`, or by a register
        has_room |= word & 0xff80_03ff == 0xd100_03ff || word & 0xffe0_ffff == 0xcb20_63ff;
        // `stp x29, x30, [sp, #n]`, with or without `!`
        has_saved |= word & 0xff40_7fff == 0xa900_7bfd;
    }
    Some(match (has_room, has_saved) {
        (true, true) => Built::Whole,
        _ if done > start.len() as u64 => return None,
        (true, false) => Built::Room,
        (false, true) => Built::FramePointer,
        (false, false) => Built::ReturnAddress,
    })
}

/// A method gives up its frame, polls for a safepoint, and returns.
#[inline(always)]
pub fn in_body(next: &[u32; 5]) -> Built {
    // `add sp, sp, #n`
    let gives_up = |word| word == POP_FRAME_RECORD || word & 0xff80_03ff == 0x9100_03ff;
    match next.iter().find(|&&word| word == RET || gives_up(word)) {
        _ if next[0] == POP_FRAME_RECORD => Built::FramePointer,
        Some(&RET) => Built::ReturnAddress,
        _ => Built::Whole,
    }
}

/// `bl`, or `blr`
#[inline(always)]
pub fn is_call(word: u32) -> bool {
    word & 0xfc00_0000 == 0x9400_0000 || word & 0xffff_fc1f == 0xd63f_0000
}
