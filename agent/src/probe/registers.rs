//! The x86-64 registers, as a probe sees them.

use agent_ebpf::Operand;

/// In the order of the kernel's `pt_regs`; each by its 8-, 4-, 2- and 1-byte name.
const SAVED: [[&str; 4]; 20] = [
    ["r15", "r15d", "r15w", "r15b"],
    ["r14", "r14d", "r14w", "r14b"],
    ["r13", "r13d", "r13w", "r13b"],
    ["r12", "r12d", "r12w", "r12b"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rbx", "ebx", "bx", "bl"],
    ["r11", "r11d", "r11w", "r11b"],
    ["r10", "r10d", "r10w", "r10b"],
    ["r9", "r9d", "r9w", "r9b"],
    ["r8", "r8d", "r8w", "r8b"],
    ["rax", "eax", "ax", "al"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    NOT_GENERAL, // orig_rax
    NOT_GENERAL, // rip
    NOT_GENERAL, // cs
    NOT_GENERAL, // eflags
    ["rsp", "esp", "sp", "spl"],
];
const NOT_GENERAL: [&str; 4] = [""; 4];

pub fn named(name: &str) -> Option<Operand> {
    let slot = SAVED.iter().position(|names| !name.is_empty() && names.contains(&name))?;
    Some(Operand::register(8 * slot as u16))
}

/// One of a function's first six integer arguments, at its first instruction. `this` is number 0.
pub fn argument(index: usize) -> Operand {
    named(["rdi", "rsi", "rdx", "rcx", "r8", "r9"][index]).expect("the name is in the table")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;

    #[test]
    fn offsets_are_the_kernels() {
        let offset = |name| usize::from(named(name).unwrap().register);
        assert_eq!(offset("r15d"), offset_of!(libc::user_regs_struct, r15));
        assert_eq!(offset("al"), offset_of!(libc::user_regs_struct, rax));
        assert_eq!(offset("dil"), offset_of!(libc::user_regs_struct, rdi));
        assert_eq!(offset("rsp"), offset_of!(libc::user_regs_struct, rsp));
        assert_eq!(usize::from(argument(3).register), offset_of!(libc::user_regs_struct, rcx));
    }
}
