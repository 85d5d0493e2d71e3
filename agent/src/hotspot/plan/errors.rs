//! The probes at `OutOfMemoryError`s: one for those of the VM, and one for those of Java code.

use crate::{
    hotspot::{Jvm, Profiler, memory::Memory, names::mangled},
    probe::{Arch, Probe, Program, registers::argument},
};
use agent_ebpf::Operand;
use anyhow::{Context, Result};

pub struct ErrorPlan {
    /// The second is hit by every exception, so each has to be able to come off by itself.
    pub probes: [Probe; 2],
    /// The VM's counts, which call most kinds `java_heap`.
    counts: Vec<u64>,
}

impl ErrorPlan {
    pub(super) fn new(jvm: &Jvm, profiler: &mut Profiler) -> Result<Self> {
        let stack_pointer =
            Arch::NATIVE.register(if Arch::NATIVE == Arch::X86_64 { "rsp" } else { "sp" });
        let stack_pointer = stack_pointer.context("no stack pointer")?;
        let none = Operand::constant(0);
        let probe = |name: &str, symbol, message, exception| {
            anyhow::Ok(Probe {
                name: format!("uprobe:{name}"),
                address: jvm.symbol(symbol)?,
                program: Program::OutOfMemory,
                operands: vec![none, stack_pointer, message, exception],
            })
        };
        // It comes ahead of the heap dump or exit that a flag may ask for.
        let report = "_Z25report_java_out_of_memoryPKc";
        let probes = [
            probe("report_java_out_of_memory", report, argument(0), none)?,
            probe("JVM_FillInStackTrace", "JVM_FillInStackTrace", none, argument(1).load(0))?,
        ];
        let counts = ["java_heap", "metaspace", "class_metaspace"].map(|kind| {
            jvm.symbol(&mangled(&format!("Exceptions::_out_of_memory_error_{kind}_errors")))
        });
        profiler.look_for_errors(jvm)?;
        Ok(Self { probes, counts: counts.into_iter().collect::<Result<_>>()? })
    }

    /// How many the VM itself has thrown since it started.
    pub fn thrown(&self, memory: &impl Memory) -> Result<u64> {
        self.counts.iter().map(|&count| memory.number(count, 4)).sum()
    }
}
