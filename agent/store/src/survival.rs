//! What becomes of each site's objects: age at death, promotion, and bytes still live.

use crate::{
    CallStacks, Site,
    census::Kept,
    interval::{Estimate, share_interval},
    leaks::{self, Suspect},
    ranking::share,
    row::{Detail, Row},
    site::Sum,
};
use jiff::Timestamp;
use model::Object;
use serde::Serialize;
use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

const MAX_SUSPECTS: usize = 10;

#[derive(Clone, Default)]
pub struct Survival {
    outcomes: HashMap<Site, Outcomes>,
    live: Vec<Row>,
    /// Empty until a collection has been seen.
    pub live_bytes: HashMap<Site, Estimate>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// With those that were not kept.
    pub(super) suspect_count: usize,
    has_seen_collection: bool,
}

/// In bytes.
#[derive(Clone, Default)]
pub(super) struct Outcomes {
    promoted: Estimate,
    died_young: Estimate,
    pub died_old: Estimate,
    /// By the age in nanoseconds that they did not pass.
    pub died_by_age: BTreeMap<u64, u64>,
    pub died_by_collections: BTreeMap<u32, u64>,
}

impl Outcomes {
    fn died(&self) -> Estimate {
        let mut died = self.died_young;
        died.add(self.died_old);
        died
    }
}

impl Sum for Outcomes {
    fn weight(&self) -> u64 {
        self.promoted.value.saturating_add(self.died().value)
    }

    fn add(&mut self, more: &Self) {
        let add = |sum: &mut u64, bytes: u64| *sum = sum.saturating_add(bytes);
        self.promoted.add(more.promoted);
        self.died_young.add(more.died_young);
        self.died_old.add(more.died_old);
        for (&age, &bytes) in &more.died_by_age {
            add(self.died_by_age.entry(age).or_default(), bytes);
        }
        for (&collections, &bytes) in &more.died_by_collections {
            add(self.died_by_collections.entry(collections).or_default(), bytes);
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Lifetime {
    pub live_bytes: u64,
    pub live_bytes_interval: [u64; 2],
    pub died_bytes: u64,
    pub promoted_bytes: u64,
    /// Of the bytes that have left the young generation, dead or promoted.
    pub promoted_share: Option<f64>,
    pub promoted_share_interval: Option<[f64; 2]>,
    pub age_at_death: Option<AgeAtDeath>,
}

/// Percentiles by bytes. Times run until the collection that found the object dead.
#[derive(Clone, Copy, Serialize)]
pub struct AgeAtDeath {
    pub p50_ns: u64,
    pub p50_ns_interval: [u64; 2],
    pub p90_ns: u64,
    pub p90_ns_interval: [u64; 2],
    pub p50_collections: u32,
    pub p90_collections: u32,
}

impl Survival {
    pub(crate) fn add_fate(&mut self, row: &Row) {
        let grow = |bytes: &mut u64| *bytes = bytes.saturating_add(row.sum.weight);
        let site = row.site().entry(&mut self.outcomes);
        let Detail::Died { is_old, age_ns, collections } = row.detail else {
            return site.promoted.add(row.sum.estimate());
        };
        let died = if is_old { &mut site.died_old } else { &mut site.died_young };
        died.add(row.sum.estimate());
        grow(site.died_by_age.entry(age_ns).or_default());
        grow(site.died_by_collections.entry(collections).or_default());
    }

    /// The rows of what is live and of the likeliest suspects, and how many suspects there are.
    pub(crate) fn judge(
        &self,
        now: Timestamp,
        live: &[Object],
        heap_bytes: Option<u64>,
        census: Option<&Kept>,
    ) -> (Vec<Row>, usize) {
        let live = &*within(live, heap_bytes.unwrap_or(u64::MAX));
        let mut by_site = HashMap::<_, Vec<_>>::new();
        for object in live {
            by_site.entry(Site::of(&object.sample)).or_default().push(object);
        }
        let no_outcomes = Outcomes::default();
        let mut suspects = Vec::from_iter(by_site.iter().filter_map(|(site, live)| {
            leaks::judge(now, site, live, self.outcomes.get(site).unwrap_or(&no_outcomes))
        }));
        suspects.retain(|suspect| !census.is_some_and(|it| it.refutes(suspect, now)));
        leaks::rank(&mut suspects);
        let likeliest = suspects.iter().take(MAX_SUSPECTS).map(Row::suspect);
        (live.iter().map(Row::live).chain(likeliest).collect(), suspects.len())
    }

    /// Takes what [`judge`](Self::judge) gave, now or at some time in the past.
    pub(crate) fn set_state(&mut self, rows: &[Row], suspect_count: usize) {
        (self.live, self.live_bytes, self.suspects) = Default::default();
        for row in rows {
            if let Detail::Suspect { growth, growing_for_ns, is_confirmed } = row.detail {
                self.suspects.push(Suspect {
                    site: row.site(),
                    live_bytes: row.sum.weight,
                    variance: row.sum.variance.into(),
                    growth_bytes_per_second: growth,
                    growing_for_ns,
                    samples: row.sum.samples as usize,
                    is_confirmed,
                    stack: row.stack.clone(),
                });
            } else {
                self.live_bytes.entry(row.site()).or_default().add(row.sum.estimate());
                self.live.push(row.clone());
            }
        }
        leaks::rank(&mut self.suspects);
        (self.suspect_count, self.has_seen_collection) = (suspect_count, true);
    }

    pub fn total_live_bytes(&self) -> Option<u64> {
        self.has_seen_collection.then(|| self.total_live().value)
    }

    pub(crate) fn total_live(&self) -> Estimate {
        let mut sum = Estimate::default();
        self.live_bytes.values().for_each(|&bytes| sum.add(bytes));
        sum
    }

    /// `None` until a collection has met one of the site's sampled objects.
    pub fn lifetime(&self, site: &Site) -> Option<Lifetime> {
        let (live, outcomes) = (self.live_bytes.get(site), self.outcomes.get(site));
        (live.is_some() || outcomes.is_some()).then_some(())?;
        let no_outcomes = Outcomes::default();
        let outcomes = outcomes.unwrap_or(&no_outcomes);
        let (died, live) = (outcomes.died(), live.copied().unwrap_or_default());
        let (died_bytes, promoted, mut left_young) =
            (died.value, outcomes.promoted, outcomes.died_young);
        left_young.add(promoted);
        let age = |part| percentile(&outcomes.died_by_age, died_bytes, part);
        let ages = |part| {
            let [low, high] = share_interval(part, died.samples());
            Some([age(low)?, age(high)?])
        };
        let age_at_death = || {
            Some(AgeAtDeath {
                p50_ns: age(0.5)?,
                p50_ns_interval: ages(0.5)?,
                p90_ns: age(0.9)?,
                p90_ns_interval: ages(0.9)?,
                p50_collections: percentile(&outcomes.died_by_collections, died_bytes, 0.5)?,
                p90_collections: percentile(&outcomes.died_by_collections, died_bytes, 0.9)?,
            })
        };
        let has_left = left_young.value > 0;
        // With no live sample, as much may be live as the samples could have missed.
        let missed = || share_interval(0.0, died.samples())[1] * died_bytes as f64;
        Some(Lifetime {
            live_bytes: live.value,
            live_bytes_interval: if live.value > 0 {
                live.interval()
            } else {
                [0, missed() as u64]
            },
            died_bytes,
            promoted_bytes: promoted.value,
            promoted_share: has_left.then(|| share(promoted.value, left_young.value)),
            promoted_share_interval: has_left.then(|| promoted.share_interval(left_young)),
            age_at_death: age_at_death(),
        })
    }

    pub fn live_stacks(&self) -> CallStacks {
        let mut stacks = CallStacks::default();
        self.live.iter().for_each(|row| stacks.add(row.stack_total()));
        stacks
    }
}

/// By chance the weights can add up to more than the heap holds. They are then scaled down to it.
fn within(live: &[Object], heap_bytes: u64) -> Cow<'_, [Object]> {
    let sum: u128 = live.iter().map(|object| u128::from(object.weight_bytes)).sum();
    if sum <= heap_bytes.into() {
        return live.into();
    }
    let scaled = live.iter().map(|object| Object {
        weight_bytes: (u128::from(object.weight_bytes) * u128::from(heap_bytes) / sum) as u64,
        ..object.clone()
    });
    scaled.collect()
}

fn percentile<K: Copy>(histogram: &BTreeMap<K, u64>, total: u64, part: f64) -> Option<K> {
    let mut so_far = 0u64;
    let reached = histogram.iter().find(|&(_, &bytes)| {
        so_far = so_far.saturating_add(bytes);
        share(so_far, total) >= part
    });
    reached.map(|(&key, _)| key)
}
