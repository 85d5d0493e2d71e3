//! Profiles in the formats that other tools read.

mod files;
mod folded;
mod pprof;

pub use files::{check_folder, save, write_new};

use std::io::{self, Write};
use store::{CallStacks, Coverage, Measure, Period};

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
    pub window: Coverage,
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
    pub fn new<'a>(period: &Period<'a>, measure: Measure) -> Result<Self, &'a str> {
        if let Some(why) = period.history.vm().unavailable.get(&measure.figure()) {
            return Err(why);
        }
        Ok(Self { measure, stacks: period.stacks(measure), window: period.coverage() })
    }

    /// Holds little more than one stack's worth of the output at a time.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Pprof => pprof::write(self, out),
            Format::Folded { max_bytes } => folded::write(&self.stacks, max_bytes, out),
        }
    }
}
