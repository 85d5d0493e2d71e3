//! Finds the functions that compiled code calls when an object does not fit its TLAB, with no symbol.
//!
//! Each is called from a stub that the VM has generated and named. The stub also shows which argument is the thread.

use crate::{Jvm, pools::code_heaps, tiles::code_cache::CodeHeap};
use anyhow::{Result, ensure};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};
use process::{Arch, Memory, PageCache};
use std::ops::Range;

/// The stubs are made as the compilers start, and so come early.
const MAX_BLOCKS: usize = 4096;
const MAX_STUB_BYTES: u64 = 2048;
const ARGUMENTS: [Register; 3] = [Register::RDI, Register::RSI, Register::RDX];

/// With the numbers of its arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlowPath {
    /// That of its function in HotSpot's source.
    pub name: &'static str,
    pub address: u64,
    pub thread: usize,
    pub class: usize,
    /// `None` unless it makes arrays.
    pub length: Option<usize>,
}

/// What a stub's name has, the argument that is the thread, and the function that it then calls.
const KNOWN: [(&str, usize, &str); 6] = [
    ("new_instance", 0, "Runtime1::new_instance"),
    ("new_type_array", 0, "Runtime1::new_type_array"),
    ("new_object_array", 0, "Runtime1::new_object_array"),
    ("new_instance", 1, "OptoRuntime::new_instance_C"),
    ("new_array_nozero", 2, "OptoRuntime::new_array_nozero_C"),
    ("new_array", 2, "OptoRuntime::new_array_C"),
];

/// Whether a compiler that will run has yet to make its stubs.
pub fn are_to_come(jvm: &Jvm) -> bool {
    stubs(jvm).is_ok_and(|found| lacks_any(jvm, &found).is_ok_and(|lacks| lacks))
}

pub fn find(jvm: &Jvm) -> Result<Vec<SlowPath>> {
    let found = stubs(jvm)?;
    let is_whole = !found.is_empty() && !lacks_any(jvm, &found)?;
    ensure!(
        is_whole && !jvm.flags.is_on("UseJVMCICompiler")?,
        "its compilers' stubs were not found"
    );
    Ok(found)
}

fn lacks_any(jvm: &Jvm, found: &[SlowPath]) -> Result<bool> {
    let is_on = |flag| jvm.flags.is_on(flag);
    let has_c1 = is_on("TieredCompilation")?;
    let stops_at_c1 = jvm.flags.small_number("TieredStopAtLevel")? < 4;
    let is_client = has_c1 && stops_at_c1 || is_on("NeverActAsServerClassMachine")?;
    let has_c2 = !is_client && !is_on("UseJVMCICompiler")?;
    let count = |class| found.iter().filter(|it| it.name.starts_with(class)).count();
    Ok(is_on("UseCompiler")? && (has_c1 && count("Runtime1") < 3 || has_c2 && count("Opto") < 3))
}

fn stubs(jvm: &Jvm) -> Result<Vec<SlowPath>> {
    ensure!(Arch::NATIVE == Arch::X86_64, "its compilers' stubs are read only on x86-64");
    let (layout, memory) = (crate::metadata::layout::code(jvm)?, PageCache::new(&jvm.memory));
    let name = jvm.structs.field("CodeBlob::_name")?;
    let path = |block: Range<u64>| {
        let blob = block.start.wrapping_add(layout.block_header_bytes);
        let name = jvm.image.string(memory.field(blob, name).ok()?)?;
        (name.contains("new_") && !name.contains("fast")).then_some(())?;
        let start = layout.code.find(&crate::Remote(&memory), blob, blob)?;
        let mut code = vec![0; block.end.checked_sub(start)?.min(MAX_STUB_BYTES) as usize];
        memory.read(start, &mut code).ok()?;
        slow_path(&name, &code, start, |it| jvm.image.code_offset(it).is_some())
    };
    let mut found = Vec::<SlowPath>::new();
    for (_, heap) in code_heaps(jvm)?.into_iter().filter(|it| !it.0.contains("profiled")) {
        let heap = CodeHeap::new(jvm, heap)?;
        heap.walk(&memory, heap.committed(&memory).unwrap_or_default(), MAX_BLOCKS, |block| {
            found.extend(path(block).filter(|new| found.iter().all(|it| it.name != new.name)));
            found.len() < KNOWN.len()
        });
    }
    Ok(found)
}

/// The first call into the library, if the thread is passed as it is to one of the known functions.
fn slow_path(
    name: &str,
    code: &[u8],
    start: u64,
    is_own: impl Fn(u64) -> bool,
) -> Option<SlowPath> {
    let (mut thread, mut loaded) = (None, None);
    let mut instructions = Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter();
    let address = instructions.find_map(|it| {
        let target = match (it.flow_control(), it.op1_kind()) {
            (FlowControl::Call, _) => it.near_branch_target(),
            (FlowControl::IndirectCall, _) => loaded.filter(|&(to, _)| to == it.op0_register())?.1,
            _ if it.mnemonic() != Mnemonic::Mov => return None,
            (_, OpKind::Immediate64) => {
                loaded = Some((it.op0_register(), it.immediate64()));
                return None;
            }
            _ => {
                let argument = ARGUMENTS.iter().position(|&to| to == it.op0_register());
                thread = argument.filter(|_| it.op1_register() == Register::R15).or(thread);
                return None;
            }
        };
        is_own(target).then_some(target)
    })?;
    let &(_, thread, name) = KNOWN.iter().find(|it| name.contains(it.0) && Some(it.1) == thread)?;
    let class = usize::from(thread == 0);
    Some(SlowPath {
        name,
        address,
        thread,
        class,
        length: name.contains("array").then_some(class + 1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_counts_only_if_it_passes_the_thread_as_its_function_takes_it() {
        // mov rdx, r15 | mov rsi, r15; then mov r10, 0x7000; call r10
        let stub = |to: u8| {
            [&[0x49, 0x8b, to, 0x49, 0xba, 0, 0x70][..], &[0; 6], b"\x41\xff\xd2"].concat()
        };
        let find = |name, to, own| slow_path(name, &stub(to), 0, |it| it == own);
        let path = find("_new_array_Java", 0xd7, 0x7000).unwrap();
        assert_eq!(
            (path.name, path.address, path.length),
            ("OptoRuntime::new_array_C", 0x7000, Some(1))
        );
        assert_eq!(find("_new_array_Java", 0xf7, 0x7000), None);
        assert_eq!(find("_new_array_Java", 0xd7, 0x8000), None);
        assert_eq!(find("_multianewarray2_Java", 0xd7, 0x7000), None);
    }
}
