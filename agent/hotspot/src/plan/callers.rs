//! The probes that take the Java stack at `System.gc()`, and at a fatal error.

use super::planner::{Action::Count, Planner};
use agent_ebpf::{Operand, errors::call};
use anyhow::Result;
use probe::{Probe, Program, Registers};
use process::Arch;

/// The first of these is what the others call, from JDK 9 on.
const FATAL_ERROR: &str = "_ZN7VMError14report_and_dieEiPKc|_ZN7VMError14report_and_dieEv";

/// They come and go together, apart from the JVM's other probes.
pub fn plan(planner: &mut Planner) -> Result<Vec<Probe>> {
    let (before, is_ignored) =
        (planner.probes.len(), planner.jvm.flags.is_on("DisableExplicitGC")?);
    let mut at = |name, symbol, call| {
        let none = Operand::constant(0);
        let operands = vec![none, Arch::NATIVE.stack_pointer(), Operand::constant(call), none];
        planner.at_function(name, symbol, Count(Program::Caller), operands)
    };
    if !is_ignored {
        at("JVM_GC", "JVM_GC", call::EXPLICIT_GC)?;
    }
    // Without it, a crash is still known by its signal.
    let _ = at("VMError::report_and_die", FATAL_ERROR, call::FATAL_ERROR);
    Ok(planner.split_off(before))
}
