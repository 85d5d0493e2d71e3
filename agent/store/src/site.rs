//! A place that allocates one class for one caller, and a bounded table of such places.

use super::bounded::make_room;
use model::{AllocationSample, Frame, Mark, Method, Stack, text::Name};
use serde::{Serialize, Serializer};
use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
    sync::Arc,
};

/// Past this many, the lightest are counted together as `[other]`.
pub const MAX_SITES: usize = 14_000;

#[derive(Clone, Debug)]
pub struct Site {
    pub frame: Arc<Frame>,
    /// For a frame in the JDK: the first line outside it.
    pub caller: Option<Arc<Frame>>,
    /// Of the objects.
    pub class: Name,
}

/// What a table keeps for each site.
pub(super) trait Sum: Default {
    fn weight(&self) -> u64;
    fn add(&mut self, more: &Self);
}

impl Site {
    pub fn of(sample: &AllocationSample) -> Self {
        Self::new(&sample.stack, &sample.class)
    }

    pub fn new(stack: &Stack, class: &Name) -> Self {
        Self { frame: stack.top().clone(), caller: stack.caller().cloned(), class: class.clone() }
    }

    /// The line that the application's authors can change, as far as one is known.
    pub fn own_line(&self) -> &Frame {
        self.caller.as_ref().unwrap_or(&self.frame)
    }

    fn key(&self) -> (u64, u64, &Name) {
        (self.frame.id, self.own_line().id, &self.class)
    }

    pub fn other() -> Self {
        let frame = Mark::Other.frame();
        Self { class: frame.method.name.clone(), frame, caller: None }
    }

    pub(super) fn entry<T: Sum>(self, table: &mut HashMap<Self, T>) -> &mut T {
        for light in make_room(table, MAX_SITES, &self, T::weight) {
            table.entry(Self::other()).or_default().add(&light);
        }
        table.entry(self).or_default()
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Serialize for Site {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            id: String,
            site: String,
            caller: Option<String>,
            class: &'a str,
            method: Option<&'a Method>,
            bytecode_index: Option<u16>,
            line: Option<u16>,
        }
        let frame = &*self.frame;
        Fields {
            id: format!("{:016x}", frame.site_id()),
            site: frame.to_string(),
            caller: self.caller.as_ref().map(|caller| caller.to_string()),
            class: &self.class,
            method: Some(&*frame.method).filter(|method| !method.is_mark()),
            bytecode_index: frame.bytecode_index,
            line: frame.line,
        }
        .serialize(serializer)
    }
}
