//! Moves a probe on to an instruction that the kernel can emulate.
//!
//! Any other has to be single-stepped, which in a virtual machine costs ten times the trap itself.

use super::Arch;
use agent_ebpf::Operand;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

/// As much code as is looked at.
pub const REACH: usize = 32;

/// How far into `code` the operands still have their values, and a probe is cheap. Else 0.
pub fn distance(arch: Arch, code: &[u8], operands: &[Operand]) -> u64 {
    if arch != Arch::X86_64 {
        return 0;
    }
    let needs_registers = operands.iter().any(|it| it.register != Operand::NO_REGISTER);
    for it in Decoder::new(64, &code[..code.len().min(REACH)], DecoderOptions::NONE) {
        if is_emulated(&it) {
            return it.ip();
        }
        let changes_only_registers = matches!(it.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
            || matches!(it.mnemonic(), Mnemonic::Lea | Mnemonic::Mov)
                && it.op0_kind() == OpKind::Register;
        if it.code() != Code::Endbr64 && (needs_registers || !changes_only_registers) {
            break;
        }
    }
    0
}

/// A branch back may close a loop, and would be hit more than once.
fn is_emulated(it: &Instruction) -> bool {
    matches!(it.code(), Code::Push_r64 | Code::Nopd)
        || it.is_jcc_short_or_near() && it.near_branch_target() > it.ip()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDBR64_PUSH: &[u8] = b"\xf3\x0f\x1e\xfa\x55";
    /// `lea rax, [rip]`, `cmp byte [rax], 0`, `je`
    const FLAG_TEST: &[u8] = b"\x48\x8d\x05\0\0\0\0\x80\x38\0\x74\x10";

    #[test]
    fn a_probe_moves_only_past_what_leaves_its_operands_alone() {
        let (argument, word) = ([Arch::X86_64.argument(0)], [Operand::word(8)]);
        let cases: [(&[u8], &[Operand], u64); 8] = [
            (b"\x55\x55", &argument, 0),
            (b"\x90\x55", &word, 0),
            (ENDBR64_PUSH, &argument, 4),
            (FLAG_TEST, &word, 10),
            (FLAG_TEST, &argument, 0),
            // A store, a loop, and code that is cut short.
            (b"\x48\x89\x07\x55", &word, 0),
            (b"\x80\x38\0\x74\xfb", &word, 0),
            (&FLAG_TEST[..11], &word, 0),
        ];
        for (code, operands, expected) in cases {
            assert_eq!(distance(Arch::X86_64, code, operands), expected, "{code:x?}");
        }
        assert_eq!(distance(Arch::Aarch64, ENDBR64_PUSH, &word), 0);
    }
}
