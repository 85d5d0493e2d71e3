//! Each processor's registers, as a probe sees them.

use agent_ebpf::Operand;
use process::Arch;

/// In the order of the kernel's `pt_regs`; each by its 8-, 4-, 2- and 1-byte name.
const X86_64_SAVED: [[&str; 4]; 20] = [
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

/// aarch64's `pt_regs` starts with `x0` to `x30`, and then has the stack pointer.
const AARCH64_SP: u16 = 31;

pub trait Registers {
    /// A general register, by any name that the assembler has for its low end.
    fn register(self, name: &str) -> Option<Operand>;

    /// One of a function's first six integer arguments, at its first instruction. `this` is number 0.
    fn argument(self, index: usize) -> Operand;

    fn stack_pointer(self) -> Operand;

    fn frame_pointer(self) -> Operand;
}

impl Registers for Arch {
    fn register(self, name: &str) -> Option<Operand> {
        let slot = match (self, name) {
            (_, "") => return None,
            (Self::X86_64, _) => X86_64_SAVED.iter().position(|it| it.contains(&name))? as u16,
            (Self::Aarch64, "xzr" | "wzr") => return Some(Operand::constant(0)),
            (Self::Aarch64, "sp" | "wsp") => AARCH64_SP,
            (Self::Aarch64, "fp") => 29,
            (Self::Aarch64, "lr") => 30,
            (Self::Aarch64, _) => {
                let number = name.strip_prefix(['x', 'w'])?;
                (0..AARCH64_SP).find(|slot| slot.to_string() == number)?
            }
        };
        Some(Operand::register(8 * slot))
    }

    fn argument(self, index: usize) -> Operand {
        let names = match self {
            Self::X86_64 => ["rdi", "rsi", "rdx", "rcx", "r8", "r9"],
            Self::Aarch64 => ["x0", "x1", "x2", "x3", "x4", "x5"],
        };
        self.register(names[index]).expect("the name is in the table")
    }

    fn stack_pointer(self) -> Operand {
        let name = if self == Self::X86_64 { "rsp" } else { "sp" };
        self.register(name).expect("the name is in the table")
    }

    fn frame_pointer(self) -> Operand {
        let name = if self == Self::X86_64 { "rbp" } else { "fp" };
        self.register(name).expect("the name is in the table")
    }
}

/// [`Registers::argument`], on this machine.
pub fn argument(index: usize) -> Operand {
    Arch::NATIVE.argument(index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use libc::user_regs_struct;
    use std::mem::offset_of;

    fn offset(name: &str) -> usize {
        Arch::NATIVE.register(name).unwrap().register.into()
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn offsets_are_the_kernels() {
        assert_eq!(offset("r15d"), offset_of!(user_regs_struct, r15));
        assert_eq!(offset("al"), offset_of!(user_regs_struct, rax));
        assert_eq!(offset("dil"), offset_of!(user_regs_struct, rdi));
        assert_eq!(offset("rsp"), offset_of!(user_regs_struct, rsp));
        assert_eq!(usize::from(argument(3).register), offset_of!(user_regs_struct, rcx));
    }

    #[test]
    #[cfg(target_arch = "aarch64")]
    fn offsets_are_the_kernels() {
        assert_eq!(offset("w30"), offset_of!(user_regs_struct, regs) + 30 * 8);
        assert_eq!(offset("sp"), offset_of!(user_regs_struct, sp));
        assert_eq!(usize::from(argument(3).register), offset_of!(user_regs_struct, regs) + 3 * 8);
    }
}
