//! Finds a time in a recording's files by bisection, so that what comes before it is never read.

use super::{
    blocks::Blocks,
    header::Header,
    parts::Part,
    records::{Plain, Record},
};
use jiff::Timestamp;
use std::io::{self, BufReader, Seek, SeekFrom};

/// So near, reading on is as quick as looking again.
const NEAR_BYTES: u64 = 16 << 10;

/// Leaves out the files and sections that end before `time`. Returns whether anything was left out.
pub fn skip_to(parts: &mut Vec<Part>, time: Timestamp) -> io::Result<bool> {
    let is_early = |part: &Part, offset| section_from(part, offset).filter(|&(_, it)| it < time);
    let first =
        parts.iter().rposition(|it| is_early(it, Header::BYTES as u64).is_some()).unwrap_or(0);
    parts.drain(..first);
    let Some(part) = parts.first_mut() else { return Ok(false) };
    let (mut early, mut late) = (part.start, part.file.metadata()?.len());
    while late.saturating_sub(early) > NEAR_BYTES {
        let middle = early.midpoint(late);
        match is_early(part, middle) {
            Some((start, _)) => early = start,
            None => late = middle,
        }
    }
    part.start = early;
    Ok(first > 0 || early > Header::BYTES as u64)
}

/// Where the first section from `offset` on begins, and the time of the latest event before it.
fn section_from(part: &Part, offset: u64) -> Option<(u64, Timestamp)> {
    (&part.file).seek(SeekFrom::Start(offset)).ok()?;
    let mut blocks = Blocks::new(BufReader::new(&part.file), part.header.run, offset);
    let start = blocks.find_section().then_some(blocks.whole.start)?;
    match Record::read(&mut blocks.unpacked().ok()?, false).ok()?? {
        Record::Plain(Plain::Resumption(resumption)) => Some((start, resumption.time)),
        Record::Plain(Plain::Event(event)) => Some((start, event.time)),
        _ => None,
    }
}
