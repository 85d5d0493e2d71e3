//! What a format is given to write.

use super::{Time, after};
use model::{Collection, Cycle, Event, Pause, Phase, Tally};

#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// These two enclose a pause's steps. Both have the time of its begin.
    Stopped(Time, &'a Pause),
    Resumed(Time, &'a Pause),
    Step(Step<'a>),
    /// Only of a cycle whose begin was seen. The collection is its first, if it has any.
    CycleBegin {
        id: u32,
        time: Time,
        first: Option<&'a Collection>,
    },
    CycleEnd {
        id: u32,
        begin: Time,
        cycle: &'a Cycle,
        pauses: Tally,
    },
    Note(Time, &'a str),
    Other(&'a Event),
}

/// A collection, or a phase of one.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub id: u32,
    /// As if a pause's collections followed one another at once.
    pub begin: Time,
    pub pause: &'a Pause,
    pub collection: &'a Collection,
    pub phase: Option<Phase>,
    pub is_of_cycle: bool,
}

impl Step<'_> {
    pub fn end(&self) -> Time {
        after(self.begin, self.collection.duration_ns)
    }
}

/// Of the name of one of generational ZGC's MXBeans.
pub fn is_minor(collector: &str) -> bool {
    collector.contains("Minor")
}
