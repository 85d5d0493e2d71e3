//! Profiles in the formats that other tools read.

mod files;
mod folded;
mod pprof;

pub use files::{check_folder, save_observed};

use jiff::Timestamp;
use std::io::{self, Write};
use store::{CallStacks, History, Measure};

#[derive(Clone, Copy)]
pub enum Format {
    Pprof,
    /// Past `max_bytes`, the lightest stacks are counted together as `[other]`.
    Folded {
        max_bytes: Option<usize>,
    },
}

/// A copy of one profile, which can be encoded while events go on.
pub struct Export {
    measure: Measure,
    stacks: CallStacks,
    since: Timestamp,
    observed_ns: u64,
}

impl Format {
    pub const ALL: [Self; 2] = [Self::Pprof, Self::Folded { max_bytes: None }];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Pprof => "pprof",
            Self::Folded { .. } => "folded",
        }
    }
}

impl Export {
    /// Else the reason why it is unavailable.
    pub fn new(history: &History, measure: Measure) -> Result<Self, &str> {
        if let Some(why) = history.vm().unavailable.get(&measure.figure()) {
            return Err(why);
        }
        let (since, observed_ns) = history.observed();
        Ok(Self { measure, stacks: history.profile().stacks(measure), since, observed_ns })
    }

    /// Holds little more than one stack's worth of the output at a time.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Pprof => pprof::write(self, out),
            Format::Folded { max_bytes } => folded::write(&self.stacks, max_bytes, out),
        }
    }
}
