//! Works out what one of the VM's small functions would return, without running it.
//!
//! Some things are in no table: the names of GC causes, the type of a VM operation, where
//! metaspace keeps its counters. Each has a getter, though. Following the getter's few
//! instructions here gives the right answer for any build, with no per-version constants. An
//! instruction that is not understood, or that would write to the VM, gives no answer at all.

mod aarch64;
mod x86_64;

use super::formula::Formula;
use process::{Arch, Memory};
use std::{collections::HashMap, ops::Range};

const MAX_STEPS: usize = 512;
/// The stack exists only here, at addresses that no process can map.
const STACK_TOP: u64 = 1 << 63;
/// Where a struct is returned: in the caller's frame.
const RESULT: u64 = STACK_TOP;
const STACK: Range<u64> = STACK_TOP - 4096..RESULT + 64;
const CALLER: u64 = u64::MAX;

type Stack = HashMap<u64, Value>;

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub now: u64,
    /// How to get it again later, provided that the pointers and branches on the way stay the same.
    pub formula: Formula,
}

impl Value {
    fn fixed(now: u64) -> Self {
        Self { now, formula: Formula::constant(now) }
    }

    fn plus(self, other: Self) -> Self {
        Self { now: self.now.wrapping_add(other.now), formula: self.formula + other.formula }
    }

    fn minus(self, other: Self) -> Self {
        Self { now: self.now.wrapping_sub(other.now), formula: self.formula - other.formula }
    }

    fn shifted_left(self, bits: u64) -> Self {
        Self { now: self.now << (bits & 63), formula: self.formula * (1 << (bits & 63)) }
    }

    fn narrowed(self, bytes: usize) -> Self {
        if (1..8).contains(&bytes) {
            Self::fixed(self.now & ((1 << (8 * bytes)) - 1))
        } else {
            self
        }
    }
}

/// The result of the function at `address`, given its first argument (`this`, if any).
pub fn call(memory: &impl Memory, address: u64, argument: u64) -> Option<Value> {
    call_on(Arch::NATIVE, memory, address, argument)
}

/// As [`call`], for any processor's code.
pub fn call_on(arch: Arch, memory: &impl Memory, address: u64, argument: u64) -> Option<Value> {
    Some(run(arch, memory, address, argument, false)?.0)
}

/// The fields of the struct that the method at `address` returns.
pub fn call_for_struct<const N: usize>(
    memory: &impl Memory,
    address: u64,
    this: u64,
) -> Option<[Value; N]> {
    let (_, mut stack) = run(Arch::NATIVE, memory, address, this, true)?;
    let fields = (0..N as u64).map(|index| stack.remove(&(RESULT + 8 * index)));
    fields.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn run(
    arch: Arch,
    memory: &impl Memory,
    address: u64,
    argument: u64,
    returns_struct: bool,
) -> Option<(Value, Stack)> {
    match arch {
        Arch::X86_64 => x86_64::call(memory, address, argument, returns_struct),
        Arch::Aarch64 => aarch64::call(memory, address, argument),
    }
}

/// A number from the stack, or else from the VM.
fn load(memory: &impl Memory, stack: &Stack, address: u64, bytes: usize) -> Option<Value> {
    if let Some(saved) = stack.get(&address) {
        return Some(saved.clone().narrowed(bytes));
    }
    let now = memory.number(address, bytes).ok()?;
    Some(Value { now, formula: Formula::word(address) }.narrowed(bytes))
}
