//! Where this VM keeps its methods and their code, for the kernel and for the agent alike.

use crate::Jvm;
use agent_ebpf::{
    code::{CodeHeap, CodeLayout, MAX_CODE_HEAPS, Place, Span},
    metadata::MetadataLayout,
};
use anyhow::{Result, ensure};
use process::Memory;

pub fn metadata(jvm: &Jvm) -> Result<MetadataLayout> {
    let field = |names| jvm.structs.field(names);
    // The low half, where the count shares a word with the hash.
    let reference_count = field("Symbol::_refcount|Symbol::_hash_and_refcount")?;
    // No table has it, but it follows the length in every release.
    let pool_version = field("ConstantPool::_length")?.wrapping_add(4);
    ensure!(
        jvm.structs.has_room("ConstantPool", pool_version),
        "this build's constant pools are laid out in a way that is not known"
    );
    Ok(MetadataLayout {
        const_method: field("Method::_constMethod")?,
        constants: field("ConstMethod::_constants")?,
        name_index: field("ConstMethod::_name_index")?,
        bytecode: jvm.structs.size_of("ConstMethod")?,
        holder: field("ConstantPool::_pool_holder")?,
        pool_version,
        class_name: field("Klass::_name")?,
        symbol_mask: !(0xffff << (8 * reference_count.min(6))),
    })
}

/// One of the few classes that vmStructs names, such as `Object`.
pub fn known_class(jvm: &Jvm, name: &str) -> Result<u64> {
    jvm.static_word(&format!(
        "vmClasses::_klasses[static_cast<int>(vmClassID::{name}_klass_knum)]|\
         SystemDictionary::_well_known_klasses[SystemDictionary::{name}_klass_knum]"
    ))
}

pub fn code(jvm: &Jvm) -> Result<CodeLayout> {
    let field = |names| jvm.structs.field(names);
    let half_word = |object, name| jvm.memory.number(jvm.member(object, name)?, 4);
    let found = match field("CodeCache::_heaps") {
        Ok(list) => jvm.short_list(list)?,
        Err(_) => vec![jvm.static_word("CodeCache::_heap")?],
    };
    ensure!((1..=MAX_CODE_HEAPS).contains(&found.len()), "the JVM has {} code heaps", found.len());
    let mut heaps = [CodeHeap::default(); MAX_CODE_HEAPS];
    for (heap, &address) in heaps.iter_mut().zip(&found) {
        let bound = |space, bound| jvm.follow(jvm.member(address, space)?, bound);
        let start = bound("CodeHeap::_memory", "VirtualSpace::_low_boundary")?;
        let end = bound("CodeHeap::_memory", "VirtualSpace::_high_boundary")?;
        *heap = CodeHeap {
            span: Span { start, length: end.saturating_sub(start) },
            segment_map: bound("CodeHeap::_segmap", "VirtualSpace::_low_boundary")?,
        };
    }
    let interpreter = jvm.static_word("AbstractInterpreter::_code")?;
    Ok(CodeLayout {
        interpreter: Span {
            start: jvm.follow(interpreter, "StubQueue::_stub_buffer")?,
            length: half_word(interpreter, "StubQueue::_buffer_limit")?,
        },
        heaps,
        log2_segment: half_word(found[0], "CodeHeap::_log2_segment_size")?,
        block_header_bytes: jvm.structs.size_of("HeapBlock")?,
        nmethod_bytes: jvm.structs.size_of("nmethod")?,
        header_size: field("CodeBlob::_header_size")?,
        frame_words: field("CodeBlob::_frame_size")?,
        frame_complete: field("CodeBlob::_frame_complete_offset")?,
        compile_id: field("nmethod::_compile_id")?,
        stubs: field("nmethod::_stub_offset")?,
        original_pc: field("nmethod::_orig_pc_offset")?,
        code: place(jvm, &[("CodeBlob::_code_begin", 8), ("CodeBlob::_code_offset", 4)])?,
        verified_entry: place(
            jvm,
            &[("nmethod::_verified_entry_point", 8), ("nmethod::_verified_entry_offset", 2)],
        )?,
    })
}

/// The first of these fields, each with its width, that this JDK has.
pub fn place(jvm: &Jvm, choices: &[(&str, u64)]) -> Result<Place> {
    let found =
        choices.iter().map(|&(name, bytes)| Ok(Place { field: jvm.structs.field(name)?, bytes }));
    found.reduce(Result::or).expect("there is a choice")
}
