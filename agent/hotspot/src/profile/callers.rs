//! Sums the kernel's samples of the Java code that calls the VM, by stack.

use model::{Caller, Frame, Stack, text::Name};
use std::{mem, sync::Arc};

/// In a second. Further ones are told apart only by their kind.
const MAX_STACKS: usize = 16;
const MAX_FRAMES: usize = 32;

/// In the order in which they were first met, each with its stack's id.
pub struct Callers<K>(Vec<(u64, K, Caller)>);

impl<K> Default for Callers<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Copy + PartialEq> Callers<K> {
    /// `frames` are the part of the stack that matters.
    pub fn add(&mut self, kind: K, stack: &Stack, frames: &[Arc<Frame>], thread: Name) {
        let find = |id| self.0.iter().position(|it| (it.0, it.1) == (id, kind));
        let has_room = self.0.len() < MAX_STACKS || find(stack.id).is_some();
        let (id, frames) = if has_room { (stack.id, frames) } else { (0, &[][..]) };
        if let Some(known) = find(id) {
            return self.0[known].2.count += 1;
        }
        let name = |frame: &Arc<Frame>| Name::from(frame.to_string());
        let site = Stack::new(frames.into()).own_frame().map(name);
        let stack = frames.iter().take(MAX_FRAMES).map(name).collect();
        self.0.push((id, kind, Caller { count: 1, site, thread, stack }));
    }

    /// Those since the last call.
    pub fn take(&mut self) -> impl Iterator<Item = (K, Caller)> + use<K> {
        mem::take(&mut self.0).into_iter().map(|(_, kind, caller)| (kind, caller))
    }
}

pub fn is_way_to_gc(Frame { method, .. }: &Frame) -> bool {
    let is_of_jdk = matches!(&*method.class, "java.lang.Runtime" | "java.lang.System");
    method.is_mark() || is_of_jdk && &*method.name == "gc"
}
