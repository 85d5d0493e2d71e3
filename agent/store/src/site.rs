//! A place that allocates one class, and a bounded table of such places.

use super::bounded::make_room;
use model::{AllocationSample, Frame, Mark, Method, text::Name};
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
        Self { frame: sample.stack.top().clone(), class: sample.class.clone() }
    }

    pub fn other() -> Self {
        let frame = Mark::Other.frame();
        Self { class: frame.method.name.clone(), frame }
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
        (self.frame.id, &self.class) == (other.frame.id, &other.class)
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.frame.id, &self.class).hash(state);
    }
}

impl Serialize for Site {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            id: String,
            site: String,
            class: &'a str,
            method: Option<&'a Method>,
            bytecode_index: Option<u16>,
            line: Option<u16>,
        }
        let frame = &*self.frame;
        Fields {
            id: format!("{:016x}", frame.site_id()),
            site: frame.to_string(),
            class: &self.class,
            method: Some(&*frame.method).filter(|method| !method.is_mark()),
            bytecode_index: frame.bytecode_index,
            line: frame.line,
        }
        .serialize(serializer)
    }
}
