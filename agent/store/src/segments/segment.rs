//! What happened in one stretch of time.

use super::{dictionary::Dictionary, stops::Stops, table::Table};
use crate::row::{Row, Topic};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// The most rows of one topic in a second. A longer segment has this many times more.
const ROWS_PER_SECOND: usize = 512;
const LONG_FACTOR: usize = 4;
/// No table is thinned further. That leaves room for the leak suspects.
const LEAST_ROWS: usize = 10;

#[derive(Clone, Default)]
pub struct Segment {
    /// Both in seconds. Its start is a multiple of its length.
    pub start: i64,
    pub length: i64,
    pub stops: Stops,
    pub counts: Counts,
    /// These two, and the tables of states, are as at its end; `None` if it has no news of them.
    pub suspect_count: Option<usize>,
    pub bytes_by_age: Option<Arc<[u64]>>,
    tables: [Table; Topic::COUNT],
    /// About the memory that it took when it was last sealed.
    pub bytes: usize,
}

/// The growth of totals.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub allocated_bytes: u64,
    pub lost_pauses: u64,
    pub lost_samples: u64,
}

impl Counts {
    pub fn add(&mut self, more: Self) {
        self.allocated_bytes = self.allocated_bytes.saturating_add(more.allocated_bytes);
        self.lost_pauses = self.lost_pauses.saturating_add(more.lost_pauses);
        self.lost_samples = self.lost_samples.saturating_add(more.lost_samples);
    }
}

impl Segment {
    pub fn new(start: i64, length: i64) -> Self {
        Self { start, length, ..Self::default() }
    }

    pub fn end(&self) -> i64 {
        self.start + self.length
    }

    pub fn rows(&self, topic: Topic, dictionary: &Dictionary) -> Vec<Row> {
        self.tables[topic as usize].rows(dictionary)
    }

    pub fn add(&mut self, row: Row, dictionary: &mut Dictionary) {
        let (limit, seed) = (self.row_limit(), self.seed());
        let table = &mut self.tables[row.topic() as usize];
        table.loose.push(row);
        if table.loose.len() > 4 * limit {
            table.seal(limit, seed, dictionary);
        }
    }

    /// Before the rows of a newer state are added.
    pub fn begin_state(&mut self, suspect_count: usize, dictionary: &mut Dictionary) {
        self.suspect_count = Some(suspect_count);
        Topic::STATES.iter().for_each(|&topic| drop(self.tables[topic as usize].take(dictionary)));
    }

    /// Takes in a later segment.
    pub fn absorb(&mut self, mut later: Self, dictionary: &mut Dictionary) {
        self.stops.merge(&later.stops);
        self.counts.add(later.counts);
        self.bytes_by_age = later.bytes_by_age.or(self.bytes_by_age.take());
        for topic in Topic::FLOWS {
            for row in later.tables[topic as usize].take(dictionary) {
                self.add(row, dictionary);
            }
        }
        if let Some(count) = later.suspect_count {
            self.begin_state(count, dictionary);
            for topic in Topic::STATES.map(|topic| topic as usize) {
                std::mem::swap(&mut self.tables[topic], &mut later.tables[topic]);
            }
        }
    }

    pub fn seal(&mut self, dictionary: &mut Dictionary) {
        self.seal_to(self.row_limit(), dictionary);
    }

    /// How much it would lose by being thinned, the more the less. `None` if it cannot be.
    pub fn excess(&self) -> Option<usize> {
        let rows = self.most_rows();
        (rows > LEAST_ROWS).then(|| rows * LONG_FACTOR * ROWS_PER_SECOND / self.row_limit())
    }

    pub fn halve(&mut self, dictionary: &mut Dictionary) {
        self.seal_to(LEAST_ROWS.max(self.most_rows() / 2), dictionary);
    }

    pub fn discard(mut self, dictionary: &mut Dictionary) {
        self.tables.iter_mut().for_each(|table| drop(table.take(dictionary)));
    }

    fn seal_to(&mut self, limit: usize, dictionary: &mut Dictionary) {
        let seed = self.seed().rotate_left(limit.ilog2());
        self.tables.iter_mut().for_each(|table| table.seal(limit, seed, dictionary));
        let ages = self.bytes_by_age.as_deref().map_or(0, size_of_val);
        let tables = self.tables.iter().map(Table::sealed_bytes).sum::<usize>();
        self.bytes = size_of::<Self>() + self.stops.seal() + ages + tables;
    }

    fn most_rows(&self) -> usize {
        self.tables.iter().map(Table::len).max().unwrap_or(0)
    }

    fn row_limit(&self) -> usize {
        ROWS_PER_SECOND * if self.length > 1 { LONG_FACTOR } else { 1 }
    }

    /// Not random, so that a recording gives the same answers each time.
    fn seed(&self) -> u64 {
        xxh3_64(bytemuck::cast_slice(&[self.start, self.length, self.most_rows() as i64]))
    }
}
