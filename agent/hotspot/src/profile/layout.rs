//! Tells the kernel's stack walker where this VM keeps things.

use crate::{
    Jvm, References,
    metadata::layout::{code, metadata},
    names::mangled,
};
use agent_ebpf::{parked::ParkedLayout, walk::StackLayout};
use anyhow::{Result, ensure};
use process::{Arch, Memory};

/// The slots of frames that the kernel's walker has built in.
const SLOTS: [(&str, i32); 3] = [
    ("frame::interpreter_frame_sender_sp_offset", -1),
    ("frame::interpreter_frame_last_sp_offset", -2),
    ("frame::entry_frame_call_wrapper_offset", if cfg!(target_arch = "aarch64") { -8 } else { -6 }),
];

pub fn stack(jvm: &Jvm) -> Result<StackLayout> {
    jvm.release.vouch_for("its stack frames")?;
    jvm.confirm(&SLOTS)?;
    let field = |names| jvm.structs.field(names);
    let anchor = |name| jvm.structs.field(&format!("JavaFrameAnchor::_last_Java_{name}"));
    ensure!([anchor("sp")?, anchor("pc")?, anchor("fp")?] == [0, 8, 16], "unknown frame anchors");
    let layout = StackLayout {
        code: code(jvm)?,
        metadata: metadata(jvm)?,
        parked: ParkedLayout::default(),
        call_stub_return: jvm.static_word("StubRoutines::_call_stub_return_address")?,
        bytecode_pointer: 8 * jvm.release.bytecode_slot(Arch::NATIVE)?,
        wrapper_anchor: field("JavaCallWrapper::_anchor")?,
        anchor: field("JavaThread::_anchor")?,
        state: field("JavaThread::_thread_state")?,
        deoptimising: field("JavaThread::_vframe_array_head")?,
        os_thread: field("Thread::_osthread|JavaThread::_osthread")?,
        id: field("OSThread::_thread_id")?,
        in_java: jvm.structs.constant("_thread_in_Java")? as u32,
        in_vm: jvm.structs.constant("_thread_in_vm")? as u32,
    };
    super::check::interpreted_frames(jvm, &layout).map(|()| layout)
}

/// An error if the VM has no virtual threads, or lacks the symbols.
pub fn parked(jvm: &Jvm) -> Result<ParkedLayout> {
    let setting = |name: &str, bytes| jvm.memory.number(jvm.symbol(&mangled(name))?, bytes);
    let of_chunk = |field| setting(&format!("jdk_internal_vm_StackChunk::_{field}_offset"), 4);
    Ok(ParkedLayout {
        return_barrier: setting("StubRoutines::_cont_returnBarrier", 8)?,
        entry_return: jvm.symbol(&mangled("ContinuationEntry::_return_pc"))?,
        tail: setting("jdk_internal_vm_Continuation::_tail_offset", 4)?,
        parent: of_chunk("parent")?,
        pc: of_chunk("pc")?,
        sp: of_chunk("sp")?,
        bottom: of_chunk("bottom")?,
        frames: setting("InstanceStackChunkKlass::_offset_of_stack", 4)?,
        references: References::uncoloured(jvm)?.bits(jvm),
    })
}
