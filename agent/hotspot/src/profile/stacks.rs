//! Names the frames that the kernel walked.

use crate::{
    Jvm, Remote,
    metadata::{Cache, Classes, Compiled},
};
use agent_ebpf::{
    sample::{Sample, record_kind, stack_slot},
    shape::ShapeLayout,
    walk::{RawFrame, StackLayout, ending, running},
};
use anyhow::Result;
use model::{Frame, Mark, Method, Stack};
use std::{collections::HashMap, sync::Arc};

/// With inlined frames. Past it, the outer ones are cut.
const MAX_DEPTH: usize = 512;

/// They allocate for their caller, and vanish when it is compiled. The caller is the site.
const ALLOCATORS: &[(&str, &[&str])] = &[
    ("java.lang.Object", &["clone"]),
    ("java.lang.reflect.Array", &["newArray", "multiNewArray", "newInstance"]),
    ("java.lang.invoke.DirectMethodHandle", &["allocateInstance"]),
    ("sun.misc.Unsafe", &["allocateInstance"]),
    (
        "jdk.internal.misc.Unsafe",
        &["allocateInstance", "allocateUninitializedArray", "allocateUninitializedArray0"],
    ),
];

pub struct Stacks {
    pub classes: Classes,
    compiled: Compiled,
    shapes: ShapeLayout,
    frames: Cache<RawFrame, Arc<[Arc<Frame>]>>,
    /// The agent's side of the kernel's slots: each one's hash and stack.
    sent: HashMap<u32, (u64, Option<Arc<Stack>>)>,
}

impl Stacks {
    pub fn new(jvm: &Jvm, layout: &StackLayout, shapes: ShapeLayout) -> Result<Self> {
        Ok(Self {
            classes: Classes::new(jvm)?,
            compiled: Compiled::new(jvm, layout.code)?,
            shapes,
            frames: Cache::default(),
            sent: HashMap::new(),
        })
    }

    /// Has to see every sample, because later ones leave out a stack that an earlier one brought.
    /// `None` if those frames are lost, or for a glimpse of code that was making no object.
    pub fn stack(
        &mut self,
        memory: Remote,
        sample: &Sample,
        raw: &[RawFrame],
    ) -> Option<Arc<Stack>> {
        let (hash, slot) = (sample.walk.hash, stack_slot(sample.walk.hash));
        if let Some((_, stack)) = self.sent.get(&slot).filter(|(sent, _)| *sent == hash) {
            return stack.clone();
        }
        // Another CPU took the slot between the kernel's look at it and its sending.
        (raw.len() == sample.walk.count as usize).then_some(())?;
        let stack = match sample.header.stamp.kind {
            record_kind::GLIMPSE => self.glimpsed(memory, sample, raw),
            _ => Some(self.name(memory, sample, raw)),
        };
        self.sent.insert(slot, (hash, stack.clone()));
        stack
    }

    fn glimpsed(
        &mut self,
        memory: Remote,
        sample: &Sample,
        raw: &[RawFrame],
    ) -> Option<Arc<Stack>> {
        let (&top, callers) = raw.split_first().filter(|_| sample.walk.running == running::JAVA)?;
        let top = self.compiled.allocating(memory, &self.shapes, top)?;
        self.expand(memory, top)?;
        Some(self.name(memory, sample, &[&[top], callers].concat()))
    }

    fn name(&mut self, memory: Remote, sample: &Sample, raw: &[RawFrame]) -> Arc<Stack> {
        let mut frames = match sample.walk.running {
            running::VM => vec![Mark::Vm.frame()],
            running::STUB => vec![Mark::Stub.frame()],
            _ => Vec::new(),
        };
        for &raw in raw {
            if frames.len() > MAX_DEPTH {
                break;
            }
            match self.expand(memory, raw) {
                Some(named) => frames.extend(named.iter().cloned()),
                None => frames.push(Mark::Unknown.frame()),
            }
        }
        let is_too_deep = sample.walk.ending == ending::TOO_DEEP || frames.len() > MAX_DEPTH;
        if matches!(sample.header.stamp.kind, record_kind::ALLOCATION | record_kind::GLIMPSE) {
            frames.drain(..frames.iter().take_while(|frame| is_allocator(&frame.method)).count());
        }
        if is_too_deep {
            frames.truncate(MAX_DEPTH);
            frames.push(Mark::Truncated.frame());
        } else if sample.walk.ending == ending::BROKEN {
            frames.push(Mark::Unknown.frame());
        } else if frames.is_empty() {
            frames.push(Mark::Vm.frame());
        }
        Stack::new(frames)
    }

    fn expand(&mut self, memory: Remote, raw: RawFrame) -> Option<Arc<[Arc<Frame>]>> {
        self.frames.get(raw).or_else(|| {
            let mut frames = if raw.position & RawFrame::INTERPRETED == 0 {
                self.compiled.frames(memory, &mut self.classes, raw)?
            } else {
                let method = self.classes.method(memory, raw.owner, raw.stamp)?;
                vec![
                    self.classes.frame(&method, (raw.position & RawFrame::NOWHERE).try_into().ok()),
                ]
            };
            frames.retain(|frame| !is_glue(&frame.method));
            let bytes = size_of_val(&frames[..]);
            Some(self.frames.put(raw, frames.into(), bytes))
        })
    }
}

fn is_allocator(method: &Method) -> bool {
    ALLOCATORS
        .iter()
        .any(|(class, names)| *class == &*method.class && names.contains(&&*method.name))
}

/// What the VM generates for lambdas and method handles. Its own stack traces leave these out too.
fn is_glue(method: &Method) -> bool {
    let in_invoke = method.class.strip_prefix("java.lang.invoke.");
    in_invoke.is_some_and(|class| class.starts_with("LambdaForm$") || class.ends_with("$Holder"))
        || method
            .class
            .trim_end_matches(|c: char| c == '$' || c.is_ascii_digit())
            .ends_with("$$Lambda")
}
