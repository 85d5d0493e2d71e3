//! aarch64's instructions, as `arch/arm64/kernel/probes/decode-insn.c` sorts them.

use super::{Changes, Instruction, Store};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand};

/// In an operand that may be the stack pointer. In any other it is the zero register.
const SP: u16 = 31;
const LINK: u16 = 30;
/// That of the widest pair.
const MAX_STORE_BYTES: u64 = 32;

pub fn decode(code: &[u8], start: u64) -> impl Iterator<Item = Instruction> {
    let decoder = InstDecoder::default();
    (0..).zip(code.as_chunks::<4>().0).map(move |(index, word)| {
        let address = start.wrapping_add(4 * index);
        let it = decoder.decode(&mut U8Reader::new(word)).ok();
        Instruction {
            address,
            is_emulated: it.is_some_and(|it| is_emulated(it.opcode)),
            target: it.and_then(|it| jump(&it)).map(|by| address.wrapping_add_signed(by)),
            changes: it.and_then(|it| changes(&it)),
        }
    })
}

/// Not `nop`, which Linux 6.1 steps.
fn is_emulated(opcode: Opcode) -> bool {
    use Opcode::{ADR, ADRP, BLR, BR, RET};
    is_direct_jump(opcode) || matches!(opcode, ADR | ADRP | BR | BLR | RET)
}

fn is_direct_jump(opcode: Opcode) -> bool {
    use Opcode::{B, BL, Bcc, CBNZ, CBZ, TBNZ, TBZ};
    matches!(opcode, B | BL | Bcc(_) | CBZ | CBNZ | TBZ | TBNZ)
}

fn jump(it: &a64::Instruction) -> Option<i64> {
    it.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(by) if is_direct_jump(it.opcode) => Some(by),
        _ => None,
    })
}

/// Only of what is usual in a prologue.
fn changes(it: &a64::Instruction) -> Option<Changes> {
    use Opcode::*;
    let (results, stores) = match it.opcode {
        // `nop`, `bti` and the signing of pointers.
        HINT | PACIASP | PACIBSP => {
            return Some(Changes { registers: [17, LINK].map(slot).into(), ..Changes::default() });
        }
        STP | STR | STRB | STRH | STUR => (0, true),
        ADD | ADDS | SUB | SUBS | AND | ANDS | ORR | EOR | MOVZ | MOVN | MOVK | UBFM | SBFM
        | CSEL | CSINC | LDR | LDRB | LDRH | LDRSW | LDUR | MOVI | FMOV => (1, false),
        LDP => (2, false),
        _ => return None,
    };
    let mut changes = Changes::default();
    for result in &it.operands[..results] {
        match *result {
            Operand::Register(_, SP) => {}
            Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => {
                changes.registers.push(slot(number))
            }
            _ => {}
        }
    }
    let place = it.operands.iter().find_map(|operand| match *operand {
        Operand::RegPreIndex(base, offset, moves) => Some((base, offset, moves)),
        Operand::RegPostIndex(base, _) => Some((base, 0, true)),
        _ => None,
    });
    changes.registers.extend(place.filter(|&(.., moves)| moves).map(|(base, ..)| slot(base)));
    if stores {
        let (base, offset, _) = place?;
        let (base, offset) = (Some(slot(base)), offset as u64);
        changes.store = Some(Store { base, offset, bytes: MAX_STORE_BYTES });
    }
    Some(changes)
}

fn slot(number: u16) -> u16 {
    8 * number
}
