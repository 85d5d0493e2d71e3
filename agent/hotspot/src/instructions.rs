//! The few things that are read off a run of machine code, whatever its processor.

use iced_x86::{Decoder, DecoderOptions, FlowControl, MemorySize, Mnemonic, OpKind, Register};
use process::Arch;
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, SizeCode};

/// What one instruction does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Of `words` whole words, at a fixed distance from a register.
    Loads {
        base: u16,
        offset: u64,
        words: u64,
    },
    /// At a fixed distance from a register, which may be the one that Java code has its thread in.
    Stores {
        to_thread: bool,
        offset: u64,
    },
    Calls,
    Jumps(u64),
    MayJump(u64),
    Returns,
    Invalid,
    Other,
}

/// Each instruction's address and effect, for `code` that is at `start`.
pub fn effects(arch: Arch, code: &[u8], start: u64) -> Vec<(u64, Effect)> {
    match arch {
        Arch::X86_64 => {
            let instructions = Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter();
            instructions.map(|it| (it.ip(), x86_64_effect(&it))).collect()
        }
        Arch::Aarch64 => {
            let addresses = (0..).map(|index| start.wrapping_add(4 * index));
            let words = code.as_chunks().0.iter();
            addresses.zip(words).map(|(at, &word)| (at, aarch64_effect(at, word))).collect()
        }
    }
}

pub fn decode_aarch64(word: [u8; 4]) -> Option<Instruction> {
    InstDecoder::default().decode(&mut U8Reader::new(&word)).ok()
}

fn x86_64_effect(it: &iced_x86::Instruction) -> Effect {
    match it.flow_control() {
        FlowControl::UnconditionalBranch => Effect::Jumps(it.near_branch_target()),
        FlowControl::ConditionalBranch => Effect::MayJump(it.near_branch_target()),
        FlowControl::Call | FlowControl::IndirectCall => Effect::Calls,
        FlowControl::Return => Effect::Returns,
        FlowControl::Exception => Effect::Invalid,
        _ if it.mnemonic() == Mnemonic::Mov && it.op0_kind() == OpKind::Memory => Effect::Stores {
            to_thread: it.memory_base() == Register::R15,
            offset: it.memory_displacement64(),
        },
        _ if it.op1_kind() == OpKind::Memory && it.memory_size() == MemorySize::UInt64 => {
            let (base, offset) = (it.memory_base() as u16, it.memory_displacement64());
            Effect::Loads { base, offset, words: 1 }
        }
        _ => Effect::Other,
    }
}

fn aarch64_effect(address: u64, word: [u8; 4]) -> Effect {
    use Operand::{PCOffset, RegPreIndex, Register};
    const THREAD: u16 = 28;
    const SP: u16 = 31;
    let Some(Instruction { opcode, operands }) = decode_aarch64(word) else {
        return Effect::Invalid;
    };
    match (opcode, operands) {
        (Opcode::B, [PCOffset(by), ..]) => Effect::Jumps(address.wrapping_add_signed(by)),
        (Opcode::Bcc(_), [PCOffset(by), ..])
        | (Opcode::CBZ | Opcode::CBNZ, [_, PCOffset(by), ..])
        | (Opcode::TBZ | Opcode::TBNZ, [_, _, PCOffset(by), _]) => {
            Effect::MayJump(address.wrapping_add_signed(by))
        }
        (Opcode::BL | Opcode::BLR, _) => Effect::Calls,
        (Opcode::STR | Opcode::STUR, [_, RegPreIndex(base, offset, false), ..]) => {
            Effect::Stores { to_thread: base == THREAD, offset: offset as u64 }
        }
        (Opcode::RET, _) => Effect::Returns,
        (Opcode::Invalid | Opcode::UDF, _) => Effect::Invalid,
        (Opcode::LDR, [Register(SizeCode::X, _), RegPreIndex(base, offset, false), ..])
        | (Opcode::LDP, [Register(SizeCode::X, _), _, RegPreIndex(base, offset, false), _])
            if base != SP =>
        {
            let words = if opcode == Opcode::LDP { 2 } else { 1 };
            Effect::Loads { base, offset: offset as u64, words }
        }
        _ => Effect::Other,
    }
}
