//! A JVM's resident memory over time, and what has grown in it.

use crate::timeline::{Point, during, extremes, keep, thin};
use jiff::{SignedDuration, Timestamp};
use model::{Classes, Container, Footprint, Part};
use serde::{Serialize, Serializer};
use std::{cmp::Reverse, ops::RangeBounds, sync::Arc};

/// Growth within this time, if it is large, matters more than any before it.
const LATELY: SignedDuration = SignedDuration::from_mins(10);
const LEAST_GROWTH_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Memory {
    capacity: usize,
    latest: Option<(Timestamp, Arc<Footprint>)>,
    points: Vec<MemoryUse>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct MemoryUse {
    pub time: Timestamp,
    pub resident_bytes: u64,
    /// In the order of [`Part::ALL`].
    #[serde(serialize_with = "by_name")]
    pub parts: [u64; Part::ALL.len()],
    pub container: Option<Container>,
    pub threads: Option<u32>,
    pub classes: Option<u32>,
}

/// The public JSON of the latest reading.
#[derive(Clone, Serialize)]
pub struct MemoryReport {
    pub time: Timestamp,
    #[serde(flatten)]
    pub footprint: Arc<Footprint>,
    pub peak_resident_bytes: u64,
    /// `None` if nothing has grown much.
    pub growth: Option<MemoryGrowth>,
}

#[derive(Clone, Serialize)]
pub struct MemoryGrowth {
    /// When the resident memory was at its lowest.
    pub since: Timestamp,
    /// The most grown first.
    pub parts: Vec<Grown>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Grown {
    pub part: Part,
    pub from_bytes: u64,
    pub to_bytes: u64,
}

impl Memory {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, latest: None, points: Vec::new() }
    }

    pub(crate) fn add(&mut self, time: Timestamp, footprint: &Arc<Footprint>) {
        let small = |count: Option<u64>| count?.try_into().ok();
        let point = MemoryUse {
            time,
            resident_bytes: footprint.resident_bytes,
            parts: Part::ALL.map(|part| footprint.part(part)),
            container: footprint.container,
            threads: small(footprint.threads),
            classes: small(footprint.classes.map(Classes::count)),
        };
        keep(&mut self.points, point, self.capacity);
        self.latest = Some((time, footprint.clone()));
    }

    pub fn latest(&self) -> Option<&Footprint> {
        self.latest.as_ref().map(|(_, footprint)| &**footprint)
    }

    /// In order of time. Where they are more than `limit`, the lowest and highest stay.
    pub fn points(&self, range: impl RangeBounds<Timestamp>, limit: usize) -> Vec<MemoryUse> {
        thin(during(&self.points, &range), limit)
    }

    pub fn report(&self) -> Option<MemoryReport> {
        let (time, footprint) = self.latest.clone()?;
        let peak_resident_bytes = self.points.iter().map(|it| it.resident_bytes).max()?;
        Some(MemoryReport { time, footprint, peak_resident_bytes, growth: self.growth() })
    }

    fn growth(&self) -> Option<MemoryGrowth> {
        let last = self.points.last()?;
        let risen = |low: &MemoryUse| last.resident_bytes.saturating_sub(low.resident_bytes);
        let lowest = |within: SignedDuration| {
            let points =
                self.points.iter().filter(|it| last.time.duration_since(it.time) <= within);
            points.max_by_key(|it| risen(it))
        };
        let recent = lowest(LATELY).filter(|it| risen(it) >= last.resident_bytes / 10);
        let low = recent.or(lowest(SignedDuration::MAX))?;
        let least = LEAST_GROWTH_BYTES.max(risen(low) / 10);
        let all = Part::ALL.into_iter().zip(low.parts.into_iter().zip(last.parts));
        let all = all.map(|(part, (from_bytes, to_bytes))| Grown { part, from_bytes, to_bytes });
        let mut parts = Vec::from_iter(all.filter(|it| it.bytes() >= least));
        parts.sort_by_key(|it| Reverse(it.bytes()));
        (!parts.is_empty()).then_some(MemoryGrowth { since: low.time, parts })
    }
}

impl Grown {
    pub fn bytes(self) -> u64 {
        self.to_bytes.saturating_sub(self.from_bytes)
    }
}

impl Point for MemoryUse {
    fn time(&self) -> Timestamp {
        self.time
    }

    fn condense(neighbours: &[Self]) -> Vec<Self> {
        extremes(neighbours, |point| point.resident_bytes)
    }
}

fn by_name<S: Serializer>(parts: &[u64; Part::ALL.len()], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(Part::ALL.iter().zip(parts).filter(|&(_, &bytes)| bytes > 0))
}
