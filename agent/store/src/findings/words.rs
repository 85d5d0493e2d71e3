//! Figures as they read in a sentence.

use crate::share;
use jiff::Timestamp;
use model::Tally;

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MILLISECOND;

/// In nanoseconds; 0 if they are the wrong way round.
pub fn between(first: Timestamp, last: Timestamp) -> u64 {
    last.duration_since(first).as_nanos().try_into().unwrap_or(0)
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

pub fn time(ns: u64) -> String {
    let ms = ns as f64 / 1e6;
    match ms {
        ..10.0 => format!("{ms:.2} ms"),
        ..1e3 => format!("{ms:.0} ms"),
        ..120e3 => format!("{:.1} s", ms / 1e3),
        ..7200e3 => format!("{:.0} min", ms / 60e3),
        _ => format!("{:.1} h", ms / 3600e3),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole))
}

/// `noun` takes a plain s.
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn total(tally: Tally) -> String {
    match tally.count {
        1 => time(tally.total_ns),
        _ => format!("{} in all, and {} at the longest", time(tally.total_ns), time(tally.max_ns)),
    }
}

/// `a, b and c`
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    match &Vec::from_iter(items)[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        few => few.concat(),
    }
}

/// Those that apply.
pub fn sentences<const N: usize>(all: [Option<String>; N]) -> Vec<String> {
    all.into_iter().flatten().collect()
}

pub fn say(sentence: &str) -> Option<String> {
    Some(sentence.into())
}

pub fn say_if(applies: bool, sentence: &str) -> Option<String> {
    applies.then(|| sentence.into())
}
