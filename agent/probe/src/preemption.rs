//! Refuses any program that could be preempted while it is on a CPU's private stack.
//!
//! agent-ebpf/src/programs/entry.rs has the danger, and the tail call that averts it.

use anyhow::{Result, ensure};
use aya_obj::{
    Object, ProgramSection,
    generated::{BPF_CALL, BPF_JMP, bpf_func_id::BPF_FUNC_tail_call, bpf_insn},
};

pub fn check(object: &Object) -> Result<()> {
    for (name, program) in &object.programs {
        let code = &object.functions[&program.function_key()].instructions;
        ensure!(
            matches!(program.section, ProgramSection::PerfEvent | ProgramSection::RawTracePoint)
                || code.iter().any(is_tail_call),
            "the program {name} could corrupt the kernel's memory; declare it with `uprobe!`"
        );
    }
    Ok(())
}

fn is_tail_call(instruction: &bpf_insn) -> bool {
    u32::from(instruction.code) == BPF_JMP | BPF_CALL
        && instruction.src_reg() == 0
        && instruction.imm == BPF_FUNC_tail_call as i32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects;
    use agent_ebpf::edition::Edition;

    #[test]
    fn the_programs_pass_and_each_on_a_uprobe_fails_without_its_tail_call() {
        needs_its_tail_calls(Edition::Full);
        if cfg!(target_arch = "x86_64") {
            needs_its_tail_calls(Edition::Basic);
        }
    }

    fn needs_its_tail_calls(edition: Edition) {
        let object = Object::parse(objects::bytes(edition)).unwrap();
        check(&object).unwrap();
        assert!(object.programs.len() > 1);
        let is_on_uprobe = |it: &ProgramSection| matches!(it, ProgramSection::UProbe { .. });
        for (name, program) in object.programs.iter().filter(|(_, it)| is_on_uprobe(&it.section)) {
            let mut bare = object.clone();
            let function = bare.functions.get_mut(&program.function_key()).unwrap();
            function.instructions.retain(|it| !is_tail_call(it));
            assert!(check(&bare).unwrap_err().to_string().contains(&format!(" {name} ")));
        }
    }
}
