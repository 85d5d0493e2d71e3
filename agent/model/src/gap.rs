//! What a damaged or missing part of a recording leaves unknown.

use jiff::Timestamp;
use serde::Serialize;
use std::fmt;

/// Nothing of this stretch is in any figure: totals do not grow across it, and it is not observed time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub since: Timestamp,
    /// `None` if nothing after it could be read.
    pub until: Option<Timestamp>,
    /// How many were in it, if that is known.
    pub pauses: Option<u64>,
}

impl Gap {
    /// 0 if its end is not known.
    pub fn duration_ns(&self) -> u64 {
        let ns = self.until.map_or(0, |until| until.duration_since(self.since).as_nanos());
        ns.try_into().unwrap_or(0)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pauses = match self.pauses {
            None => "an unknown number of pauses".into(),
            Some(1) => "1 pause".into(),
            Some(count) => format!("{count} pauses"),
        };
        let stretch = match self.until {
            Some(_) => format!("{:.1} s from", self.duration_ns() as f64 / 1e9),
            None => "whatever came after".into(),
        };
        write!(out, "the recording lacks {stretch} {:.0}, with {pauses}", self.since)
    }
}
