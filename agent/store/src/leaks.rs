//! Tells a site whose live bytes keep growing from one whose objects are only slow to die.
//!
//! A curve of live bytes cannot: it rises for any cache after the attach, and for any promoted
//! garbage until the old generation is collected. So the test is of ages. A site is suspect if it
//! keeps adding objects that outlive nearly all of its own that have died.

use super::{
    Site,
    interval::Estimate,
    row::{MANY_COLLECTIONS, Row},
    survival::Outcomes,
};
use jiff::Timestamp;
use model::{Mark, Object, Stack};
use serde::{Serialize, Serializer};
use std::{cmp::Reverse, collections::HashMap, sync::Arc};

const LEAST_SAMPLES: usize = 12;
const LEAST_GROWTH_NS: u64 = 5_000_000_000;

/// At some age, this many times more bytes have to be live than have ever died.
const OUTLIVING: u64 = 10;

#[derive(Clone)]
pub struct Suspect {
    pub site: Site,
    pub live_bytes: u64,
    /// Of those.
    pub variance: f64,
    pub growth_bytes_per_second: u64,
    pub growing_for_ns: u64,
    /// 0 if censuses found it.
    pub samples: usize,
    /// A marking of the whole heap has reached them. Until one does, they may be promoted garbage.
    pub is_confirmed: bool,
    /// The stack that allocated most of them, the innermost frame first.
    pub stack: Arc<Stack>,
}

impl Suspect {
    pub fn own_site(&self) -> String {
        self.site.own_line().to_string()
    }

    /// Of the live bytes, and of the growth. Figures from censuses rest on no samples, and have none.
    pub fn intervals(&self) -> Option<[[u64; 2]; 2]> {
        let live = Estimate { value: self.live_bytes, variance: self.variance };
        (self.samples > 0)
            .then(|| [live.interval(), live.interval_of(self.growth_bytes_per_second)])
    }
}

impl Serialize for Suspect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            #[serde(flatten)]
            site: &'a Site,
            live_bytes: u64,
            live_bytes_interval: Option<[u64; 2]>,
            growth_bytes_per_second: u64,
            growth_interval: Option<[u64; 2]>,
            growing_for_ns: u64,
            samples: usize,
            is_confirmed: bool,
            #[serde(serialize_with = "as_text")]
            stack: &'a Stack,
        }
        Fields {
            site: &self.site,
            live_bytes: self.live_bytes,
            live_bytes_interval: self.intervals().map(|[live, _]| live),
            growth_bytes_per_second: self.growth_bytes_per_second,
            growth_interval: self.intervals().map(|[_, growth]| growth),
            growing_for_ns: self.growing_for_ns,
            samples: self.samples,
            is_confirmed: self.is_confirmed,
            stack: &self.stack,
        }
        .serialize(serializer)
    }
}

pub(super) fn as_text<S: Serializer>(stack: &Stack, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(stack.frames.iter().map(|frame| frame.to_string()))
}

pub(super) fn judge(
    now: Timestamp,
    site: &Site,
    live: &[&Object],
    dead: &Outcomes,
) -> Option<Suspect> {
    if live.len() < LEAST_SAMPLES || Mark::Unknown.is(&site.frame) {
        return None;
    }
    let age = |object: &Object| object.age_ns(now);
    let older_than = |limit| live.iter().copied().filter(move |object| age(object) > limit);
    let mut limits = [0].into_iter().chain(dead.died_by_age.keys().copied());
    let usual_age = limits.find(|&limit| {
        bytes(older_than(limit)) / OUTLIVING >= sum(dead.died_by_age.range(limit + 1..))
    })?;
    let overdue = Vec::from_iter(older_than(usual_age));
    let growing_for_ns = overdue.iter().map(|object| age(object)).max()? - usual_age;
    if overdue.len() < LEAST_SAMPLES || growing_for_ns < LEAST_GROWTH_NS.max(usual_age) {
        return None;
    }

    // What was filled once has nothing in the latest third.
    let (total, mut thirds) = (bytes(overdue.iter().copied()), [const { Vec::new() }; 3]);
    for &object in &overdue {
        thirds[((age(object) - usual_age) / (growing_for_ns / 3 + 1)) as usize].push(object);
    }
    let is_steady = thirds.into_iter().all(|third| third.len() >= 2 && bytes(third) >= total / 10);
    let is_confirmed =
        overdue.iter().filter(|object| object.marked_at_age_ns > Some(usual_age)).count() >= 3;
    if !is_steady || !is_confirmed && (dead.died_old.value > 0 || are_overflow(&overdue, dead)) {
        return None;
    }
    Some(Suspect {
        site: site.clone(),
        live_bytes: bytes(live.iter().copied()),
        variance: live.iter().map(|object| f64::from(Row::live(object).sum.variance)).sum(),
        growth_bytes_per_second: (total as f64 * 1e9 / growing_for_ns as f64) as u64,
        growing_for_ns,
        samples: overdue.len(),
        is_confirmed,
        stack: commonest_stack(&overdue)?,
    })
}

/// The likeliest first.
pub(super) fn rank(suspects: &mut [Suspect]) {
    suspects.sort_by_key(|it| Reverse((it.is_confirmed, it.growth_bytes_per_second)));
}

fn bytes<'a>(objects: impl IntoIterator<Item = &'a Object>) -> u64 {
    objects.into_iter().fold(0, |sum, object| sum.saturating_add(object.weight_bytes))
}

fn sum<'a, K>(buckets: impl Iterator<Item = (K, &'a u64)>) -> u64 {
    buckets.fold(0, |sum, (_, &bytes)| sum.saturating_add(bytes))
}

/// Whether these were only promoted early, while those like them that stayed young went on to die.
fn are_overflow(overdue: &[&Object], dead: &Outcomes) -> bool {
    !(0..=MANY_COLLECTIONS).any(|collections| {
        let proven =
            Vec::from_iter(overdue.iter().copied().filter(|it| it.survived >= collections));
        proven.len() >= LEAST_SAMPLES
            && bytes(proven) / 4 >= sum(dead.died_by_collections.range(collections..))
    })
}

fn commonest_stack(objects: &[&Object]) -> Option<Arc<Stack>> {
    let mut stacks = HashMap::new();
    for object in objects {
        let stack = &object.sample.stack;
        stacks.entry(stack.id).or_insert((stack, 0)).1 += 1;
    }
    let commonest = stacks.into_values().max_by_key(|&(stack, count)| (count, stack.id));
    commonest.map(|(stack, _)| stack.clone())
}
