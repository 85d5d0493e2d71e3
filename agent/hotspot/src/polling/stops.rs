//! Puts collections into the operations that they ran in, and squares these with the VM's counts.
//!
//! The log of operations and the records of collections have clocks that start a moment apart.

mod missed;

use super::operations::{News, Operation};
use crate::heap_state::HeapState;
use model::text::Name;

/// By so much a collection may seem to lie outside its operation.
const SLACK_NS: u64 = 1_000_000;
/// Real pauses hold at most a handful.
const MAX_IN_ONE_STOP: u64 = 8;
/// Of those with no operation, in one reading.
const MAX_CLEANUPS: u64 = 16;

#[derive(Clone, Debug, Default)]
pub struct Work {
    pub manager: Name,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub before: HeapState,
    pub after: HeapState,
    pub cause: Option<Name>,
    /// How many of this manager's ended unseen just before it.
    pub missed: u64,
    /// It is a step of a cycle.
    pub is_phase: bool,
    /// CMS books its cycles and its full collections alike.
    pub may_be_concurrent: bool,
    /// G1's count of them before and after, where that is known.
    pub old_regions: Option<[u64; 2]>,
}

/// All its times are on the log's clock.
#[derive(Debug, Default)]
pub struct Stop {
    pub operation: Operation,
    pub to_safepoint_ns: Option<u64>,
    pub works: Vec<Work>,
}

/// The VM's totals of safepoints. One counts from its begin, and its time from its end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub count: u64,
    pub to_safepoint_ns: u64,
    pub stopped_ns: u64,
}

#[derive(Default)]
pub struct Stops {
    /// The log's time when the records' clock read 0, or a little after.
    offset_ns: Option<u64>,
    /// Its operation had not ended.
    open: Option<Stop>,
    /// The totals when no operation was running last, and the stops that were told of since.
    squared: Option<Totals>,
    told: Totals,
    has_gap: bool,
    pub lost: u64,
}

impl Stop {
    pub fn is_phase(&self) -> bool {
        model::Operation::named(&self.operation.name).is_of_concurrent_collector()
    }
}

impl Work {
    fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.begin_ns)
    }

    fn fits(&self, operation: &Operation) -> bool {
        operation.end_ns.saturating_sub(operation.begin_ns) >= self.duration_ns()
    }
}

impl Stops {
    /// From the records' clock to the log's.
    pub fn on_logs_clock(&self, time_ns: u64) -> u64 {
        time_ns.saturating_add(self.offset_ns.unwrap_or(0))
    }

    /// Whether the VM has counted a stop that has not been told of.
    pub fn is_behind(&self, totals: Option<Totals>) -> bool {
        self.squared != totals
    }

    /// The stops that have ended, in order. All arguments are of one moment.
    pub fn take(
        &mut self,
        news: &News,
        mut works: Vec<Work>,
        totals: Option<Totals>,
        now_ns: u64,
    ) -> Vec<Stop> {
        let running = news.place.running.as_ref();
        works.sort_by_key(|it| it.end_ns);
        if running.is_none() {
            works.iter().for_each(|work| self.learn_offset(work, &news.ended));
        }
        let operations = news.ended.iter().chain(running).cloned();
        let mut stops =
            Vec::from_iter(operations.map(|operation| Stop { operation, ..Stop::default() }));
        if let Some(mut open) = self.open.take() {
            match stops.iter_mut().find(|it| it.operation.begin_ns == open.operation.begin_ns) {
                Some(same) => same.works = open.works,
                // The log has lost its end, so it ends with its last collection.
                None => stops.extend(open.works.last().map(|it| it.end_ns).map(|end_ns| {
                    open.operation.end_ns = end_ns;
                    open
                })),
            }
        }
        for work in works {
            self.place(work, &mut stops, news);
        }
        stops.sort_by_key(|it| (it.operation.end_ns == u64::MAX, it.operation.begin_ns));
        for index in (0..stops.len()).rev() {
            missed::add(&mut stops[..=index], news.has_gap);
        }
        self.open = stops.pop_if(|_| running.is_some());
        self.has_gap |= news.has_gap;
        for Stop { operation, .. } in &stops {
            let ns = operation.end_ns.saturating_sub(operation.begin_ns);
            self.told.count += 1;
            self.told.stopped_ns = self.told.stopped_ns.saturating_add(ns);
        }
        match totals {
            Some(totals) if running.is_none() => self.square(totals, &mut stops, now_ns),
            Some(_) => {}
            // How many is not known.
            None => self.lost += u64::from(news.has_gap),
        }
        stops
    }

    /// Its own operation ended no sooner than it did, and the last that it fits no sooner than that.
    fn learn_offset(&mut self, work: &Work, ended: &[Operation]) {
        let host = ended.iter().rfind(|it| work.fits(it) && !work.may_be_concurrent);
        let most = host.and_then(|it| it.end_ns.checked_sub(work.end_ns));
        self.offset_ns = self.offset_ns.into_iter().chain(most).min();
    }

    fn place(&self, work: Work, stops: &mut Vec<Stop>, news: &News) {
        let [begin_ns, end_ns] = [work.begin_ns, work.end_ns].map(|it| self.on_logs_clock(it));
        let middle = begin_ns.midpoint(end_ns);
        // The log loses its oldest records first.
        let first = news.ended.first().or(news.place.running.as_ref());
        let is_lost =
            news.has_gap && first.is_some_and(|it| it.begin_ns > middle.saturating_add(SLACK_NS));
        let limit = if is_lost || work.may_be_concurrent { SLACK_NS } else { u64::MAX };
        let distance = |Stop { operation, .. }: &Stop| {
            operation.begin_ns.saturating_sub(middle).max(middle.saturating_sub(operation.end_ns))
        };
        let hosts = stops.iter_mut().filter(|it| work.fits(&it.operation) && distance(it) <= limit);
        match hosts.min_by_key(|it| distance(it)) {
            Some(Stop { operation, works, .. }) => {
                // Whatever the offset is off by, it lies within the stop.
                let ns = work.duration_ns();
                let begin_ns = begin_ns.min(operation.end_ns - ns).max(operation.begin_ns);
                works.push(Work { begin_ns, end_ns: begin_ns.saturating_add(ns), ..work });
            }
            None if work.may_be_concurrent => {}
            None => stops.push(Stop {
                operation: Operation { name: "unknown".into(), cause: None, begin_ns, end_ns },
                to_safepoint_ns: None,
                works: vec![Work { begin_ns, end_ns, ..work }],
            }),
        }
    }

    fn square(&mut self, totals: Totals, stops: &mut Vec<Stop>, now_ns: u64) {
        let before = *self.squared.get_or_insert(totals);
        let count = totals.count.saturating_sub(before.count);
        let stopped_ns = totals.stopped_ns.saturating_sub(before.stopped_ns);
        let untold = count.saturating_sub(self.told.count);
        if untold > 0 && stopped_ns == 0 {
            // One with no operation is in progress.
            return;
        }
        // JDK 8 and 11 stop without an operation for the housekeeping that later ones call so.
        let cleanups = if self.has_gap { 0 } else { untold.min(MAX_CLEANUPS) };
        let each_ns = stopped_ns.saturating_sub(self.told.stopped_ns) / untold.max(1);
        stops.extend((0..cleanups).map(|_| {
            let begin_ns = now_ns.saturating_sub(each_ns);
            let operation =
                Operation { name: "Cleanup".into(), cause: None, begin_ns, end_ns: now_ns };
            Stop { operation, ..Stop::default() }
        }));
        self.lost = self.lost.saturating_add(untold - cleanups);
        if let ([only], 1) = (&mut stops[..], count) {
            only.to_safepoint_ns = totals.to_safepoint_ns.checked_sub(before.to_safepoint_ns);
        }
        (self.squared, self.told, self.has_gap) = (Some(totals), Totals::default(), false);
    }
}

#[cfg(test)]
mod tests;
