//! Tells the kernel's stack walker where this VM keeps things.

use crate::{
    Jvm,
    metadata::layout::{code, metadata},
};
use agent_ebpf::walk::StackLayout;
use anyhow::{Result, ensure};
use process::Arch;

// `JavaThreadState` has had these values in every release.
const IN_VM: u32 = 6;
const IN_JAVA: u32 = 8;

pub fn stack(jvm: &Jvm) -> Result<StackLayout> {
    let field = |names| jvm.structs.field(names);
    let anchor = |name| jvm.structs.field(&format!("JavaFrameAnchor::_last_Java_{name}"));
    ensure!([anchor("sp")?, anchor("pc")?, anchor("fp")?] == [0, 8, 16], "unknown frame anchors");
    Ok(StackLayout {
        code: code(jvm)?,
        metadata: metadata(jvm)?,
        call_stub_return: jvm.static_word("StubRoutines::_call_stub_return_address")?,
        bytecode_pointer: 8 * jvm.release.bytecode_slot(Arch::NATIVE)?,
        wrapper_anchor: field("JavaCallWrapper::_anchor")?,
        anchor: field("JavaThread::_anchor")?,
        state: field("JavaThread::_thread_state")?,
        deoptimising: field("JavaThread::_vframe_array_head")?,
        os_thread: field("Thread::_osthread|JavaThread::_osthread")?,
        id: field("OSThread::_thread_id")?,
        in_java: IN_JAVA,
        in_vm: IN_VM,
    })
}
