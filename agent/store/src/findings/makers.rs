//! The lines that make objects of some kind, known by what their constructors allocate.

use super::heavy_hitters::{HeavyHitter, HeavyHitters};
use model::{AllocationSample, Frame, Stack};
use std::sync::Arc;

/// The class of each is that of the object that it makes.
#[derive(Default)]
pub struct Makers(HeavyHitters);

impl Makers {
    /// Counts the samples that were taken within this method, which such objects' constructors call.
    pub fn add(&mut self, samples: &[Arc<AllocationSample>], class: &str, name: &str) {
        let is = |frame: &Frame| (&*frame.method.class, &*frame.method.name) == (class, name);
        for AllocationSample { stack, weight_bytes, .. } in samples.iter().map(Arc::as_ref) {
            let Some(inner) = stack.frames.iter().position(|frame| is(frame)) else { continue };
            let outer = &stack.frames[inner + 1..];
            let is_within = |it: &Frame| &*it.method.name == "<init>" || it.method.is_mark();
            let (within, callers) =
                outer.split_at(outer.iter().take_while(|it| is_within(it)).count());
            let made = within.iter().rfind(|it| !it.method.is_mark()).map(|it| &it.method.class);
            if let Some(frame) = Stack::new(callers.into()).own_frame() {
                self.0.add(frame, made, *weight_bytes, 0);
            }
        }
    }

    pub fn chief(&self) -> Option<&HeavyHitter> {
        self.0.heaviest()
    }

    pub fn chief_of(&self, class: &str) -> Option<&HeavyHitter> {
        self.0.iter().filter(|it| it.class() == class).max_by_key(|it| it.weight)
    }
}
