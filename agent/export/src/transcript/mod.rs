//! A JVM's events in the formats of the JDK's own tools, written as they come.

mod entry;
mod journal;
mod notes;

pub(crate) use entry::{Entry, Step, is_minor};

use crate::{gc_log::GcLog, jfr::Jfr};
use jiff::Timestamp;
use journal::Journal;
use model::{Event, Kind, Pool, PoolChange, Role, Usage};
use notes::Notes;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    GcLog,
    Jfr,
}

/// What it appends is whole lines or whole chunks, so a file can end after any call.
pub struct Transcript {
    journal: Journal,
    notes: Notes,
    writer: Box<dyn Writer + Send>,
}

pub(crate) trait Writer {
    fn write(&mut self, entry: Entry, out: &mut Vec<u8>);
    fn begin_file(&mut self, _out: &mut Vec<u8>) {}
    fn finish(&mut self, _out: &mut Vec<u8>) {}
}

/// Nanoseconds since 1970.
pub(crate) type Time = i64;

impl Format {
    /// On the bus, and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::GcLog => "gc-log",
            Self::Jfr => "jfr",
        }
    }

    /// The pools come each second, and so serve as a clock too.
    pub fn kinds(self) -> &'static [Kind] {
        use Kind::*;
        match self {
            Self::GcLog => &[Lifecycle, Pause, Cycle, Pools, Loss],
            Self::Jfr => {
                &[Lifecycle, Pause, Cycle, Pools, Loss, Memory, AllocationSamples, CpuSamples]
            }
        }
    }
}

impl Transcript {
    pub fn new(format: Format) -> Self {
        let writer: Box<dyn Writer + Send> = match format {
            Format::GcLog => Box::<GcLog>::default(),
            Format::Jfr => Box::<Jfr>::default(),
        };
        Self { journal: Journal::default(), notes: Notes::new(format), writer }
    }

    pub fn add(&mut self, event: &Event, out: &mut Vec<u8>) {
        let Self { journal, notes, writer } = self;
        journal.add(event, &mut |entry| notes.pass(entry, &mut |it| writer.write(it, out)));
    }

    /// What a further file has to begin with, to be read by itself.
    pub fn begin_file(&mut self, out: &mut Vec<u8>) {
        self.writer.begin_file(out)
    }

    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let Self { journal, notes, writer } = self;
        journal.release(None, &mut |entry| notes.pass(entry, &mut |it| writer.write(it, out)));
        writer.finish(out)
    }
}

pub(crate) fn time(time: Timestamp) -> Time {
    time.as_nanosecond().clamp(0, Time::MAX.into()) as Time
}

pub(crate) fn after(time: Time, ns: u64) -> Time {
    time.saturating_add_unsigned(ns)
}

/// The sums of some pools before and after; `None` if there is no such pool.
pub(crate) fn sum(
    pools: &[PoolChange],
    is_wanted: impl Fn(&PoolChange) -> bool,
) -> Option<[Usage; 2]> {
    let pools = || pools.iter().filter(|pool| is_wanted(pool));
    pools().next()?;
    Some([pools().map(|it| it.before).sum(), pools().map(|it| it.after).sum()])
}

pub(crate) fn heap(pools: &[PoolChange]) -> Option<[Usage; 2]> {
    sum(pools, |pool| pool.role != Role::NonHeap)
}

pub(crate) fn heap_pools(pools: &[Pool]) -> impl Iterator<Item = &Pool> {
    pools.iter().filter(|pool| pool.role != Role::NonHeap)
}
