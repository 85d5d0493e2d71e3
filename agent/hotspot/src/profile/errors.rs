//! Makes the kernel's samples of `OutOfMemoryError`s into ones with a kind and a line.

use super::callers::Callers;
use crate::{Classes, Jvm, ObjectLayout, Remote, threads::ThreadList};
use agent_ebpf::errors::{ErrorLayout, Threads};
use anyhow::{Context, Result};
use model::{Frame, OutOfMemory, Shortage, Stack, text::Name};
use process::Memory;
use std::sync::Arc;

/// The start of the VM's table of the classes that it knows, in which this error comes early.
const KNOWN_CLASSES: &str = "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]|\
    SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]";
const MAX_KNOWN_CLASSES: u64 = 64;

/// Below `Object`, `Throwable`, `Error` and `VirtualMachineError`.
const DEPTH: u64 = 4;

#[derive(Default)]
pub struct Errors(Callers<Shortage>);

/// Where an error comes from.
pub enum Origin {
    /// With its message.
    Vm(Option<Name>),
    /// With its class.
    Constructor(Option<Name>),
}

pub fn layout(jvm: &Jvm, classes: &mut Classes) -> Result<ErrorLayout> {
    let field = |names| jvm.structs.field(names);
    let table = field(KNOWN_CLASSES)?;
    let mut known = (0..MAX_KNOWN_CLASSES).filter_map(|at| jvm.memory.field(table, 8 * at).ok());
    let class = known.find(|&class| {
        let name = classes.current_class(Remote(&jvm.memory), class);
        name.as_deref() == Some("java.lang.OutOfMemoryError")
    });
    Ok(ErrorLayout {
        header: ObjectLayout::new(jvm)?.class_bits(),
        class: class.context("the JVM's class for them cannot be found")?,
        ancestor: field("Klass::_primary_supers[0]")?.wrapping_add(8 * DEPTH),
        ..thread_search(jvm)?
    })
}

/// Only what it takes to find the thread that makes a call.
pub fn thread_search(jvm: &Jvm) -> Result<ErrorLayout> {
    let field = |names| jvm.structs.field(names);
    Ok(ErrorLayout {
        threads: match ThreadList::new(jvm)? {
            ThreadList::Array { list, length, threads } => {
                Threads { root: list, length, entries: threads, next: 0 }
            }
            ThreadList::Linked { first, next } => {
                Threads { root: first, next, ..Threads::default() }
            }
        },
        stack_base: field("Thread::_stack_base|JavaThread::_stack_base")?,
        stack_size: field("Thread::_stack_size|JavaThread::_stack_size")?,
        ..ErrorLayout::default()
    })
}

impl Errors {
    pub fn add(&mut self, origin: Origin, stack: &Stack, thread: Name) {
        let (kind, frames) = match &origin {
            Origin::Vm(message) => (by_message(message.as_deref()), &stack.frames[..]),
            Origin::Constructor(class) => {
                let class = class.as_deref().unwrap_or_default();
                let making = stack.frames.iter().take_while(|frame| is_making(frame, class));
                let frames = &stack.frames[making.count()..];
                let Some(kind) = by_maker(class, frames) else { return };
                (kind, frames)
            }
        };
        self.0.add(kind, stack, frames, thread);
    }

    /// Those since the last call.
    pub fn take(&mut self) -> impl Iterator<Item = OutOfMemory> + use<> {
        self.0.take().map(|(kind, caller)| OutOfMemory { kind, caller })
    }
}

fn by_message(message: Option<&str>) -> Shortage {
    match message.unwrap_or_default() {
        "Java heap space" => Shortage::HeapSpace,
        "GC overhead limit exceeded" => Shortage::GcOverhead,
        "Metaspace" => Shortage::Metaspace,
        "Compressed class space" => Shortage::ClassSpace,
        "Requested array size exceeds VM limit" => Shortage::ArraySize,
        _ => Shortage::Other,
    }
}

/// The error's own message is the contents of an object, and so is not read.
/// `None` for one that a class makes in advance, to have it ready.
fn by_maker(class: &str, frames: &[Arc<Frame>]) -> Option<Shortage> {
    let Some(maker) = frames.first().map(|frame| &frame.method) else {
        return Some(Shortage::Other);
    };
    Some(match (maker.class.rsplit('.').next().unwrap_or_default(), &*maker.name) {
        (_, "<clinit>") => return None,
        _ if class.contains("DirectMemory") => Shortage::DirectBuffer,
        ("Bits", "reserveMemory") => Shortage::DirectBuffer,
        ("Thread", "start0") => Shortage::NativeThread,
        ("Unsafe", "allocateMemory" | "reallocateMemory") => Shortage::NativeMemory,
        (_, "hugeLength" | "hugeCapacity") => Shortage::ArraySize,
        _ => Shortage::Other,
    })
}

fn is_making(frame: &Frame, class: &str) -> bool {
    let method = &frame.method;
    let is_error = &*method.class == class || method.class.ends_with("Error");
    &*method.class == "java.lang.Throwable" || is_error && &*method.name == "<init>"
}
