//! Profiles in the formats that other tools read.

mod files;
mod folded;
mod pprof;

pub use files::{check_folder, save, save_observed};

use crate::analysis::{CallStacks, History, Measure};
use jiff::Timestamp;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Pprof,
    Folded,
}

/// A copy of one profile, which can be encoded while events go on.
pub struct Export {
    measure: Measure,
    stacks: CallStacks,
    since: Timestamp,
    observed_ns: u64,
}

impl Format {
    pub const ALL: [Self; 2] = [Self::Pprof, Self::Folded];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Pprof => "pprof",
            Self::Folded => "folded",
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

    pub fn encode(&self, format: Format) -> Vec<u8> {
        match format {
            Format::Pprof => pprof::encode(self),
            Format::Folded => folded::encode(&self.stacks).into_bytes(),
        }
    }
}
