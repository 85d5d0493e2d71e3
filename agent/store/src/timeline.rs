//! Pauses, cycles and heap use over time. A long run is thinned out, and keeps its extremes.

use jiff::{SignedDuration, Timestamp};
use model::{CollectionKind, CycleKind, Event, PoolChange, Role, Usage, What, text::Name};
use serde::Serialize;
use std::ops::{Bound, RangeBounds};

/// The most points that one stretch of time is thinned to: a pause of each kind.
const POINTS_PER_STRETCH: usize = 5;

#[derive(Clone, Serialize)]
pub struct Timeline {
    #[serde(skip)]
    capacity: usize,
    pub pauses: Vec<Span<Option<CollectionKind>>>,
    pub cycles: Vec<Span<CycleKind>>,
    pub heap: Vec<HeapUse>,
}

/// The longest of `count` neighbouring pauses or cycles of one kind.
#[derive(Clone, Serialize)]
pub struct Span<K> {
    pub time: Timestamp,
    pub duration_ns: u64,
    pub kind: K,
    /// A pause's operation, or a cycle's collector.
    pub name: Name,
    pub cause: Option<Name>,
    pub count: u64,
    pub total_ns: u64,
    /// The longest one's own. `None` if it collected nothing, or the pools are not known.
    pub heap: Option<HeapChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct HeapChange {
    pub used_before_bytes: u64,
    pub used_after_bytes: u64,
    /// Afterwards.
    pub committed_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct HeapUse {
    pub time: Timestamp,
    #[serde(flatten)]
    pub usage: Usage,
    /// `None` if the heap has no generations.
    pub old_bytes: Option<u64>,
}

pub(crate) trait Point: Clone {
    fn time(&self) -> Timestamp;
    fn end(&self) -> Timestamp {
        self.time()
    }
    /// At most [`POINTS_PER_STRETCH`] that stand for them all.
    fn condense(neighbours: &[Self]) -> Vec<Self>;
}

impl Timeline {
    /// Keeps about `points` of each series.
    pub fn new(points: usize) -> Self {
        Self { capacity: points, pauses: Vec::new(), cycles: Vec::new(), heap: Vec::new() }
    }

    pub fn add(&mut self, event: &Event) {
        let time = event.time;
        match &event.what {
            What::Pause(it) => {
                let span = Span::new(time, it.duration_ns, it.kind, &it.operation, &it.cause);
                let heap = self.add_change(&span, &it.pools);
                keep(&mut self.pauses, Span { heap, ..span }, self.capacity);
            }
            What::Cycle(it) => {
                let span = Span::new(time, it.duration_ns, it.kind, &it.collector, &it.cause);
                let heap = self.add_change(&span, &it.pools);
                keep(&mut self.cycles, Span { heap, ..span }, self.capacity);
            }
            What::Pools { pools } => {
                _ = self.add_use(time, pools.iter().map(|it| (it.role, it.usage)))
            }
            _ => {}
        }
    }

    /// A copy of the points in a range of time, with the pauses and cycles that reach into it.
    pub fn during(&self, range: impl RangeBounds<Timestamp>) -> Self {
        Self {
            capacity: self.capacity,
            pauses: during(&self.pauses, &range),
            cycles: during(&self.cycles, &range),
            heap: during(&self.heap, &range),
        }
    }

    /// In order of time, with at most `limit` points in each series, though never fewer than five.
    pub fn thinned(self, limit: usize) -> Self {
        Self {
            capacity: self.capacity,
            pauses: thin(self.pauses, limit),
            cycles: thin(self.cycles, limit),
            heap: thin(self.heap, limit),
        }
    }

    fn add_change(&mut self, span: &impl Point, pools: &[PoolChange]) -> Option<HeapChange> {
        let before =
            self.add_use(span.time(), pools.iter().map(|pool| (pool.role, pool.before)))?;
        let after = self.add_use(span.end(), pools.iter().map(|pool| (pool.role, pool.after)))?;
        Some(HeapChange {
            used_before_bytes: before.used_bytes,
            used_after_bytes: after.used_bytes,
            committed_bytes: after.committed_bytes,
        })
    }

    /// Returns the heap's, if any pool is a part of it.
    fn add_use(
        &mut self,
        time: Timestamp,
        pools: impl Iterator<Item = (Role, Usage)> + Clone,
    ) -> Option<Usage> {
        let sum = |is_wanted: fn(Role) -> bool| {
            let mut parts = pools.clone().filter(|&(role, _)| is_wanted(role)).peekable();
            parts.peek().is_some().then(|| parts.map(|(_, usage)| usage).sum::<Usage>())
        };
        let usage = sum(|role| role != Role::NonHeap)?;
        let old_bytes = sum(|role| role == Role::Old).map(|old| old.used_bytes);
        keep(&mut self.heap, HeapUse { time, usage, old_bytes }, self.capacity);
        Some(usage)
    }
}

pub(crate) fn during<P: Point>(points: &[P], range: &impl RangeBounds<Timestamp>) -> Vec<P> {
    let reaches = |point: &&P| {
        (Bound::Unbounded, range.end_bound()).contains(&point.time())
            && (range.start_bound(), Bound::Unbounded).contains(&point.end())
    };
    points.iter().filter(reaches).cloned().collect()
}

/// The lowest and the highest.
pub(crate) fn extremes<P: Copy + PartialEq>(points: &[P], height: fn(&P) -> u64) -> Vec<P> {
    let both =
        [points.iter().copied().min_by_key(height), points.iter().copied().max_by_key(height)];
    let mut both = Vec::from_iter(both.into_iter().flatten());
    both.dedup();
    both
}

/// When a series is full, its newer half stays exact and its older half is thinned.
pub(crate) fn keep<P: Point>(series: &mut Vec<P>, point: P, capacity: usize) {
    if series.len() >= capacity {
        let newer = series.split_off(series.len() / 2);
        *series = thin(std::mem::take(series), capacity * 3 / 8);
        series.extend(newer);
    }
    series.push(point);
}

pub(crate) fn thin<P: Point>(mut points: Vec<P>, limit: usize) -> Vec<P> {
    points.sort_by_key(P::time);
    let ([first, .., last], true) = (&points[..], points.len() > limit) else { return points };
    let offset = |point: &P| point.time().duration_since(first.time()).as_nanos();
    let stretch = offset(last) / (limit / POINTS_PER_STRETCH).max(1) as i128 + 1;
    let stretches = points.chunk_by(|a, b| offset(a) / stretch == offset(b) / stretch);
    let mut thinned = Vec::from_iter(stretches.flat_map(P::condense));
    thinned.sort_by_key(P::time);
    thinned
}

impl<K> Span<K> {
    fn new(time: Timestamp, duration_ns: u64, kind: K, name: &Name, cause: &Option<Name>) -> Self {
        let (name, cause) = (name.clone(), cause.clone());
        Self { time, duration_ns, kind, name, cause, count: 1, total_ns: duration_ns, heap: None }
    }
}

impl<K: Clone + PartialEq> Point for Span<K> {
    fn time(&self) -> Timestamp {
        self.time
    }

    fn end(&self) -> Timestamp {
        let ns = self.duration_ns.try_into().unwrap_or(i64::MAX);
        self.time.checked_add(SignedDuration::from_nanos(ns)).unwrap_or(self.time)
    }

    fn condense(neighbours: &[Self]) -> Vec<Self> {
        let mut by_kind = Vec::<Self>::new();
        for span in neighbours {
            let Some(kept) = by_kind.iter_mut().find(|kept| kept.kind == span.kind) else {
                by_kind.push(span.clone());
                continue;
            };
            let longest = if span.duration_ns > kept.duration_ns { span } else { &*kept };
            *kept = Self {
                count: kept.count + span.count,
                total_ns: kept.total_ns.saturating_add(span.total_ns),
                ..longest.clone()
            };
        }
        by_kind
    }
}

impl Point for HeapUse {
    fn time(&self) -> Timestamp {
        self.time
    }

    fn condense(neighbours: &[Self]) -> Vec<Self> {
        extremes(neighbours, |point| point.usage.used_bytes)
    }
}
