//! A stretch of time as it is asked for, and as it is answered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{ops::Range, str::FromStr, time::Duration};

/// An end of a window.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Instant {
    At(Timestamp),
    /// Before the latest event.
    Ago(Duration),
}

/// An end that is not given is open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Window {
    pub since: Option<Instant>,
    pub until: Option<Instant>,
}

/// What an answer really covers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Coverage {
    pub since: Timestamp,
    pub until: Timestamp,
    /// Without a recording's gaps.
    pub observed_ns: u64,
    pub lost_pauses: u64,
    pub lost_samples: u64,
}

/// Why a window has no answer.
#[derive(Debug)]
pub enum Uncovered {
    Backwards,
    /// It lies outside of this.
    Outside(Range<Timestamp>),
    InGap,
}

impl FromStr for Instant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let age = || humantime::parse_duration(text).map(Self::Ago);
        let advice = "give a time such as 2030-01-31T12:00:00Z, or an age such as 5m";
        text.parse().map(Self::At).or_else(|_| age()).map_err(|_| advice)
    }
}

impl TryFrom<String> for Instant {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Window {
    pub const WHOLE: Self = Self { since: None, until: None };

    pub fn between(since: Timestamp, until: Timestamp) -> Self {
        Self { since: Some(Instant::At(since)), until: Some(Instant::At(until)) }
    }

    pub fn has_age(&self) -> bool {
        [self.since, self.until].iter().any(|end| matches!(end, Some(Instant::Ago(_))))
    }

    pub fn range(&self, latest: Timestamp) -> Range<Timestamp> {
        let time = |end| match end {
            Instant::At(time) => time,
            Instant::Ago(age) => latest.checked_sub(age).unwrap_or(Timestamp::MIN),
        };
        self.since.map_or(Timestamp::MIN, time)..self.until.map_or(Timestamp::MAX, time)
    }
}

impl std::error::Error for Uncovered {}

impl std::fmt::Display for Uncovered {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Backwards => write!(
                out,
                "the window does not end after it begins; with ages, give the greater one first"
            ),
            Self::Outside(Range { start, end }) => {
                write!(
                    out,
                    "nothing is known of that window; choose one from {start:.0} to {end:.0}"
                )
            }
            Self::InGap => write!(out, "the recording lacks all of that window; choose another"),
        }
    }
}

pub(crate) fn nanoseconds(Range { start, end }: Range<Timestamp>) -> u64 {
    end.duration_since(start).as_nanos().clamp(0, u64::MAX.into()) as u64
}
