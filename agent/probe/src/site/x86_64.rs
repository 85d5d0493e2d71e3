//! x86-64's instructions, as `arch/x86/kernel/uprobes.c` sorts them.

use super::{Changes, Instruction, Store};
use crate::Registers;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess, Register,
};
use process::Arch;

/// In the order of their numbers.
const REGISTERS: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

const REX_B: u8 = 0x41;
/// With this a linker pads a call that it has made direct.
const ADDR32: u8 = 0x67;

pub fn decode(code: &[u8], start: u64) -> impl Iterator<Item = Instruction> {
    let mut facts = InstructionInfoFactory::new();
    let decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    decoder.into_iter().map(move |it| Instruction {
        address: it.ip(),
        is_emulated: is_emulated(&it, code[it.ip().wrapping_sub(start) as usize]),
        target: Some(it.near_branch_target()).filter(|&target| target != 0),
        changes: changes(&it, &mut facts),
    })
}

/// No longer `nop` is among them: old kernels step those, and new ones rewrite some into a call
/// of a `[uprobes-trampoline]` page, which stays too. Prefixes are told by the length.
fn is_emulated(it: &iced_x86::Instruction, first_byte: u8) -> bool {
    let length = match it.code() {
        Code::Nopd => 1,
        Code::Push_r64 if it.op0_register() < Register::R8 => 1,
        Code::Push_r64 if first_byte == REX_B => 2,
        Code::Jmp_rel8_64 => 2,
        Code::Call_rel32_64 if first_byte == ADDR32 => 6,
        Code::Jmp_rel32_64 | Code::Call_rel32_64 => 5,
        _ if it.is_jcc_short() => 2,
        _ if it.is_jcc_near() => 6,
        _ => return false,
    };
    it.len() == length
}

fn changes(it: &iced_x86::Instruction, facts: &mut InstructionInfoFactory) -> Option<Changes> {
    if it.flow_control() != FlowControl::Next || it.is_string_instruction() {
        return None;
    }
    let facts = facts.info(it);
    let written = facts.used_registers().iter().filter(|used| writes(used.access()));
    let registers = written.filter_map(|used| slot(used.register())).collect();
    let gets_address = it.code() == Code::Lea_r64_m && it.memory_base() == Register::RIP;
    let address = slot(it.op0_register()).filter(|_| gets_address);

    let mut stores = facts.used_memory().iter().filter(|used| writes(used.access()));
    let store = match (stores.next(), stores.next()) {
        (None, _) => None,
        (Some(used), None)
            if used.index() == Register::None
                && !matches!(used.segment(), Register::FS | Register::GS) =>
        {
            let bytes = used.memory_size().size() as u64;
            Some(Store { base: slot(used.base()), offset: used.displacement(), bytes })
        }
        _ => return None,
    };
    Some(Changes { registers, address: address.map(|to| (to, it.memory_displacement64())), store })
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn slot(register: Register) -> Option<u16> {
    let name = register.is_gpr().then(|| REGISTERS[register.full_register().number()])?;
    Some(Arch::X86_64.register(name)?.register)
}
