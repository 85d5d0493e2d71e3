//! The probes at `OutOfMemoryError`s: one for those of the VM, and one for those of Java code.

use super::planner::{Action::Count, Planner};
use crate::{Profiler, names::mangled};
use agent_ebpf::Operand;
use anyhow::Result;
use probe::{Probe, Program, Registers, argument};
use process::{Arch, Memory};

pub struct ErrorPlan {
    /// The second is hit by every exception, so each has to be able to come off by itself.
    pub probes: Vec<Probe>,
    /// The VM's counts, which call most kinds `java_heap`.
    counts: Vec<u64>,
}

impl ErrorPlan {
    pub(super) fn new(planner: &mut Planner, profiler: &mut Profiler) -> Result<Self> {
        let stack_pointer = Arch::NATIVE.stack_pointer();
        let none = Operand::constant(0);
        let (jvm, before) = (planner.jvm, planner.probes.len());
        let mut at = |name, symbol, message, exception| {
            let operands = vec![none, stack_pointer, message, exception];
            planner.at_function(name, symbol, Count(Program::Caller), operands)
        };
        // It comes ahead of the heap dump or exit that a flag may ask for.
        at("report_java_out_of_memory", "_Z25report_java_out_of_memoryPKc", argument(0), none)?;
        at("JVM_FillInStackTrace", "JVM_FillInStackTrace", none, argument(1).load(0))?;
        let probes = planner.split_off(before);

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
