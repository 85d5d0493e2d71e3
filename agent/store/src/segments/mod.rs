//! The time axis: a segment for each second, merged into longer ones as they age, in fixed memory.
//!
//! A reader's copy shares the segments. The writer never changes one that a reader holds.

mod dictionary;
mod segment;
mod stops;
mod table;
mod thinning;

pub use segment::{Counts, Segment};

use crate::row::{Row, Topic};
use dictionary::Dictionary;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

/// The lengths of older segments, in seconds. Each divides the next.
const STEPS: [i64; 2] = [60, 600];
/// A second's last samples come within the next.
const OPEN_SECONDS: i64 = 1;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The age in seconds from which segments have each of the longer lengths.
    pub ages: [i64; STEPS.len()],
    pub horizon: i64,
    /// Past this, the fullest segments are thinned.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct Segments {
    limits: Limits,
    by_start: BTreeMap<i64, Arc<Segment>>,
    dictionary: Arc<Dictionary>,
    /// Those that have changed since they were sealed.
    open: BTreeSet<i64>,
    /// Before each of these, segments have that step's length, or a longer one.
    merged_until: [i64; STEPS.len()],
    /// What came before has been let go.
    pub kept_since: i64,
    now: i64,
    bytes: usize,
}

impl Segments {
    pub fn new(limits: Limits, start: i64) -> Self {
        Self {
            limits,
            by_start: BTreeMap::new(),
            dictionary: Arc::default(),
            open: BTreeSet::new(),
            merged_until: [i64::MIN; STEPS.len()],
            kept_since: start,
            now: start,
            bytes: 0,
        }
    }

    /// The seconds of the segment that has this one.
    pub fn span_of(&self, second: i64) -> Range<i64> {
        let steps = STEPS.into_iter().zip(self.merged_until).rev();
        let length = steps.into_iter().find(|&(_, until)| second < until).map_or(1, |it| it.0);
        let start = second - second.rem_euclid(length);
        start..start + length
    }

    pub fn starting_in(&self, seconds: Range<i64>) -> impl DoubleEndedIterator<Item = &Segment> {
        self.by_start.range(seconds).map(|(_, segment)| &**segment)
    }

    pub fn rows(&self, segment: &Segment, topic: Topic) -> Vec<Row> {
        segment.rows(topic, &self.dictionary)
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.dictionary.bytes()
    }

    /// For what happened in this second. A long pause is told of after its segment was sealed.
    pub fn at(&mut self, second: i64) -> &mut Segment {
        self.reopen(second).0
    }

    pub fn add(&mut self, second: i64, rows: impl IntoIterator<Item = Row>) {
        let (segment, dictionary) = self.reopen(second);
        let dictionary = Arc::make_mut(dictionary);
        rows.into_iter().for_each(|row| segment.add(row, dictionary));
    }

    /// `rows` are all that is live, and the likeliest of `suspect_count` suspects.
    pub fn set_state(&mut self, second: i64, rows: Vec<Row>, suspect_count: usize) {
        let (segment, dictionary) = self.reopen(second);
        segment.begin_state(suspect_count, Arc::make_mut(dictionary));
        self.add(second, rows);
    }

    /// Seals, merges and thins what is due. The clock may have been set back.
    pub fn advance(&mut self, now: i64) {
        if std::mem::replace(&mut self.now, now) == now {
            return;
        }
        for tier in 0..STEPS.len() {
            self.merge_until(self.merge_mark(now, tier), tier);
        }
        let current = self.span_of(now - OPEN_SECONDS).start..=now;
        for start in Vec::from_iter(self.open.extract_if(.., |start| !current.contains(start))) {
            self.change(start, Segment::seal);
        }
        let horizon = now.saturating_sub(self.limits.horizon);
        while self.by_start.values().next().is_some_and(|oldest| oldest.end() <= horizon) {
            self.let_oldest_go();
        }
        while self.bytes() > self.limits.bytes {
            let all = self.by_start.values().filter(|it| !self.open.contains(&it.start));
            match all.filter_map(|it| Some((it.excess()?, -it.start))).max() {
                Some((_, start)) => self.change(-start, Segment::halve),
                None => self.let_oldest_go(),
            }
        }
    }

    /// Whether [`advance`](Self::advance) has a minute's worth of work to do.
    pub fn is_merge_due(&self, now: i64) -> bool {
        let due = self.merged_until[0]..self.merge_mark(now, 0);
        !due.is_empty() && self.starting_in(due).nth(1).is_some()
    }

    fn merge_mark(&self, now: i64, tier: usize) -> i64 {
        let due = now - self.limits.ages[tier];
        due - due.rem_euclid(STEPS[tier])
    }

    fn reopen(&mut self, second: i64) -> (&mut Segment, &mut Arc<Dictionary>) {
        let Range { start, end } = self.span_of(second.max(self.kept_since));
        self.open.insert(start);
        let new = || Segment::new(start, end - start).into();
        (Arc::make_mut(self.by_start.entry(start).or_insert_with(new)), &mut self.dictionary)
    }

    fn merge_until(&mut self, until: i64, tier: usize) {
        let since = self.merged_until[tier];
        if until <= since {
            return;
        }
        self.merged_until[tier] = until;
        let mut due = Vec::from_iter(self.by_start.range(since..until).map(|(&start, _)| start));
        let step = STEPS[tier];
        for starts in due.chunk_by_mut(|a, b| a.div_euclid(step) == b.div_euclid(step)) {
            let start = starts[0] - starts[0].rem_euclid(step);
            let mut merged = Segment::new(start, step);
            for &mut part in starts {
                merged.absorb(self.remove(part), Arc::make_mut(&mut self.dictionary));
            }
            self.by_start.insert(start, merged.into());
            self.change(start, Segment::seal);
        }
    }

    fn change(&mut self, start: i64, change: fn(&mut Segment, &mut Dictionary)) {
        let Some(segment) = self.by_start.get_mut(&start).map(Arc::make_mut) else { return };
        self.bytes -= segment.bytes;
        change(segment, Arc::make_mut(&mut self.dictionary));
        self.bytes += segment.bytes;
    }

    fn let_oldest_go(&mut self) {
        let Some(&start) = self.by_start.keys().next() else { return };
        let oldest = self.remove(start);
        self.kept_since = self.kept_since.max(oldest.end());
        oldest.discard(Arc::make_mut(&mut self.dictionary));
    }

    fn remove(&mut self, start: i64) -> Segment {
        self.open.remove(&start);
        let segment = Arc::unwrap_or_clone(self.by_start.remove(&start).unwrap_or_default());
        self.bytes -= segment.bytes;
        segment
    }
}
