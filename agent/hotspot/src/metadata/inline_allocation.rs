//! Finds which allocation a place in compiled code belongs to.
//!
//! The compilers check for room, move the buffer's top, and write the new object. The code has no
//! record there. But with no room it branches to a call of the VM, which has the allocation's own
//! record, and then jumps to the end of that writing.

use crate::{
    Remote,
    instructions::{Effect, effects},
};
use agent_ebpf::shape::ShapeLayout;
use process::Arch;

/// From the top's move to the end of the writing.
pub const MAX_WRITING_BYTES: u64 = 512;
/// A record's place is the start of an instruction. Code is read on from one, for at most so long.
const MAX_LEAD_BYTES: u64 = 16 << 10;
const MAX_SLOW_PATH_BYTES: u64 = 128;
const MAX_SKIP_BYTES: u64 = 128;
const MAX_JUMPS: usize = 4;

/// Where the slow path's call returns to, if the code at `pc` has written a new object's class and
/// is still at that object. An instruction starts at `start`.
pub fn slow_call(arch: Arch, memory: Remote, vm: &ShapeLayout, start: u64, pc: u64) -> Option<u64> {
    let length = pc.checked_sub(start).filter(|&it| it <= MAX_LEAD_BYTES)?;
    let code = effects(arch, &memory.bytes(start, length + MAX_WRITING_BYTES)?, start);
    let before = &code[..code.iter().position(|it| it.0 == pc)?];
    let moves_top = Effect::Stores { to_thread: true, offset: vm.buffer_top };
    let (check, writing) = before.split_at(before.iter().rposition(|it| it.1 == moves_top)?);
    let began = writing[0].0;
    let slow_path = match *check.iter().rfind(|it| is_turn(&it.1))? {
        (_, Effect::MayJump(target)) => target,
        // The writing is set apart, and the slow path follows the branch to it.
        (turn, _) => {
            let leads_here = |it| matches!(it, Effect::MayJump(to) if turn < to && to <= began);
            code.windows(2).find(|pair| leads_here(pair[0].1))?[1].0
        }
    };
    let (returns_to, end) = follow(arch, memory, slow_path)?;

    let writes_class = Effect::Stores { to_thread: false, offset: vm.class.offset };
    let stays = |&(address, effect): &(u64, Effect)| match effect {
        _ if address == end => false,
        // Only in clearing an array.
        Effect::Jumps(target) => target != end && target.wrapping_sub(address) < MAX_SKIP_BYTES,
        Effect::MayJump(_) => true,
        _ => !is_turn(&effect),
    };
    let is_writing = pc - began < MAX_WRITING_BYTES
        && !(began..=pc).contains(&slow_path)
        && writing.iter().all(stays);
    (is_writing && writing.iter().any(|it| it.1 == writes_class)).then_some(returns_to)
}

/// Where the path's call returns to, and where it then meets the other.
fn follow(arch: Arch, memory: Remote, mut pc: u64) -> Option<(u64, u64)> {
    for _ in 0..MAX_JUMPS {
        let code = effects(arch, &memory.bytes(pc, MAX_SLOW_PATH_BYTES)?, pc);
        let mut turns = code.windows(2).filter(|pair| is_turn(&pair[0].1));
        match *turns.next()? {
            [(_, Effect::Jumps(target)), _] => pc = target,
            [(_, Effect::Calls), (returns_to, _)] => {
                let end = match turns.next().map(|pair| pair[0].1) {
                    Some(Effect::Jumps(end)) => end,
                    // It runs on to there, and so it is the writing that jumps.
                    _ => returns_to,
                };
                return Some((returns_to, end));
            }
            _ => break,
        }
    }
    None
}

fn is_turn(effect: &Effect) -> bool {
    !matches!(effect, Effect::Loads { .. } | Effect::Stores { .. } | Effect::Other)
}
