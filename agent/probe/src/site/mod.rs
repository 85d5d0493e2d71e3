//! Finds the instruction for a probe: one that the kernel emulates, and that tells the same.
//!
//! The kernel single-steps any other in a page that it maps into the process and never takes
//! away. CRIU refuses to checkpoint a process with that `[uprobes]` page, and in a virtual machine
//! a step costs ten times the trap itself.

mod aarch64;
mod x86_64;

use crate::Registers;
use agent_ebpf::Operand;
use process::{Arch, Image};
use std::collections::HashMap;

/// A probe moves past at most so many instructions.
const REACH: usize = 24;
const MAX_INSTRUCTION_BYTES: u64 = 15;

/// A whole function as it was built, and its address.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub arch: Arch,
    pub start: u64,
    pub code: &'a [u8],
}

struct Instruction {
    address: u64,
    is_emulated: bool,
    /// Of a direct jump or call.
    target: Option<u64>,
    /// `None` unless they are all known, and the next instruction always follows.
    changes: Option<Changes>,
}

/// Registers are named as in an [`Operand`].
#[derive(Default)]
struct Changes {
    registers: Vec<u16>,
    /// One of those registers, and the address that it gets.
    address: Option<(u16, u64)>,
    store: Option<Store>,
}

struct Store {
    /// `None` if the offset is the whole address.
    base: Option<u16>,
    offset: u64,
    bytes: u64,
}

/// Whether a probe there leaves nothing behind.
pub fn is_emulated(image: &Image, address: u64) -> bool {
    let code = image.code(address..address.saturating_add(MAX_INSTRUCTION_BYTES));
    code.is_ok_and(|code| {
        Function { arch: image.arch(), start: address, code: &code }.starts_emulated()
    })
}

impl Function<'_> {
    /// Whether every supported kernel emulates the first instruction.
    fn starts_emulated(&self) -> bool {
        self.instructions().next().is_some_and(|it| it.is_emulated)
    }

    /// The first emulated instruction from `place` on, if it runs exactly as often as that one
    /// does, and `operands` have the same values there.
    pub fn probe_site(&self, place: u64, operands: &[Operand]) -> Option<u64> {
        let mut ahead = self.instructions().skip_while(|it| it.address != place).take(REACH);
        let mut addresses = HashMap::new();
        let site = loop {
            let instruction = ahead.next()?;
            if instruction.is_emulated {
                break instruction.address;
            }
            let Changes { registers, address, store } = instruction.changes?;
            if operands.iter().any(|it| registers.contains(&it.register))
                || store.is_some_and(|it| !self.is_unseen(&it, &addresses, operands))
            {
                return None;
            }
            addresses.retain(|register, _| !registers.contains(register));
            addresses.extend(address);
        };
        // Such as by a loop that starts there.
        let is_entered = |it: Instruction| it.target.is_some_and(|to| place < to && to <= site);
        (!self.instructions().any(is_entered)).then_some(site)
    }

    /// The instructions that call `callee` or jump to it, with its arguments in place.
    pub fn calls(&self, callee: u64) -> Vec<u64> {
        let calls = self.instructions().filter(|it| it.is_emulated && it.target == Some(callee));
        calls.map(|it| it.address).collect()
    }

    /// Probes follow pointers into the VM's heap and tables, so only two kinds of store are sure
    /// to go unseen: to the function's own frame, and to a static variable that is not read.
    fn is_unseen(&self, store: &Store, known: &HashMap<u16, u64>, operands: &[Operand]) -> bool {
        let mut loads = operands.iter().filter(|it| it.loads > 0);
        let [stack, frame] =
            [self.arch.stack_pointer(), self.arch.frame_pointer()].map(|it| it.register);
        let base = match store.base {
            Some(base) if base == stack => {
                return loads.all(|it| it.register != stack && it.register != frame);
            }
            Some(base) => known.get(&base),
            None => Some(&0),
        };
        base.map(|base| base.wrapping_add(store.offset)).is_some_and(|start| {
            let overlaps =
                |word: u64| word.wrapping_sub(start) < store.bytes || start.wrapping_sub(word) < 8;
            !loads.any(|it| it.register == Operand::NO_REGISTER && overlaps(it.constant))
        })
    }

    fn instructions(&self) -> Box<dyn Iterator<Item = Instruction> + '_> {
        match self.arch {
            Arch::X86_64 => Box::new(x86_64::decode(self.code, self.start)),
            Arch::Aarch64 => Box::new(aarch64::decode(self.code, self.start)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 0x1000;
    /// `lea rax, [rip]`, `cmp byte [rax], 0`, `je`
    const FLAG_TEST: &[u8] = b"\x48\x8d\x05\0\0\0\0\x80\x38\0\x74\x10";
    /// `mov ecx, 1`, `lea rsi, [rip + 0xf4]`, `lock cmpxchg [rsi], ecx`, `je`
    const ONCE_ONLY: &[u8] = b"\xb9\x01\0\0\0\x48\x8d\x35\xf4\0\0\0\xf0\x0f\xb1\x0e\x74\x10";

    fn function(code: &[u8]) -> Function<'_> {
        Function { arch: Arch::X86_64, start: START, code }
    }

    fn distance(code: &[u8], operand: Operand) -> Option<u64> {
        function(code).probe_site(START, &[operand]).map(|site| site - START)
    }

    fn argument(index: usize) -> Operand {
        Arch::X86_64.argument(index)
    }

    #[test]
    fn only_what_every_kernel_emulates_is_probed() {
        // Pushes, `nop`, jumps and calls.
        let emulated: [&[u8]; 8] = [
            b"\x55",
            b"\x41\x57",
            b"\x90",
            b"\x74\x10",
            b"\x0f\x85\0\x01\0\0",
            b"\xe9\0\x01\0\0",
            b"\xe8\0\x01\0\0",
            b"\x67\xe8\0\x01\0\0",
        ];
        assert!(emulated.iter().all(|code| function(code).starts_emulated()));
        // The `nop`s of 5 and 10 bytes, for which new kernels map `[uprobes-trampoline]`;
        // `endbr64`, `ret`, `jmp rax`, `jrcxz`, `push 1`, and a `push` with a needless prefix.
        let others: [&[u8]; 9] = [
            b"\x0f\x1f\x44\0\0",
            b"\x66\x2e\x0f\x1f\x84\0\0\0\0\0",
            b"\xf3\x0f\x1e\xfa",
            b"\xc3",
            b"\xff\xe0",
            b"\xe3\x10",
            b"\x6a\x01",
            b"\x40\x55",
            b"",
        ];
        others.iter().for_each(|code| assert!(!function(code).starts_emulated(), "{code:x?}"));
    }

    #[test]
    fn a_probe_moves_only_past_what_leaves_its_operands_alone() {
        let cases: [(&[u8], Operand, Option<u64>); 13] = [
            (b"\x55\x55", argument(0), Some(0)),
            (b"\xf3\x0f\x1e\xfa\x55", argument(0), Some(4)),
            (b"\x0f\x1f\x44\0\0\x55", argument(0), Some(5)),
            (FLAG_TEST, argument(0), Some(10)),
            (FLAG_TEST, Arch::X86_64.register("eax").unwrap(), None),
            (ONCE_ONLY, argument(0), Some(16)),
            (ONCE_ONLY, argument(1), None),
            (ONCE_ONLY, Operand::word(START + 0x104), Some(16)),
            (ONCE_ONLY, Operand::word(START + 0x103), None),
            (ONCE_ONLY, Operand::word(START + 0xf9), None),
            // `mov [rsp - 8], rdi`, and `mov [rdi], rax`
            (b"\x48\x89\x7c\x24\xf8\x55", argument(0).load(0), Some(5)),
            (b"\x48\x89\x7c\x24\xf8\x55", Arch::X86_64.register("rsp").unwrap().load(8), None),
            (b"\x48\x89\x07\x55", Operand::word(8), None),
        ];
        for (code, operand, expected) in cases {
            assert_eq!(distance(code, operand), expected, "{code:x?} with {operand:?}");
        }
    }

    #[test]
    fn a_probe_moves_only_to_what_runs_as_often() {
        // After `xor eax, eax`: a loop, a loop whose end is far, a return, and code that is cut short.
        let cases: [&[u8]; 4] = [
            b"\x31\xc0\x80\x38\0\x74\xfb",
            b"\x31\xc0\x74\x01\x90\xeb\xfb",
            b"\x31\xc0\xc3\x55",
            b"\x31\xc0\x74",
        ];
        cases.iter().for_each(|code| assert_eq!(distance(code, argument(0)), None, "{code:x?}"));
    }

    #[test]
    fn calls_are_found_among_whole_instructions() {
        // A constant that looks like the call, the call, another call, and a tail call.
        let code = b"\x48\xb8\xe8\xf9\0\0\0\0\0\0\xe8\xf1\0\0\0\xe8\0\0\0\0\xe9\xe7\0\0\0";
        assert_eq!(function(code).calls(START + 0x100), [START + 10, START + 20]);
    }
}
