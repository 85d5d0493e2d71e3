//! What becomes of each site's objects: age at death, promotion, and bytes still live.

use crate::{
    CallStacks, Site,
    census::Kept,
    leaks::{self, Suspect},
    ranking::share,
    row::{Detail, Row},
    site::Sum,
};
use jiff::Timestamp;
use model::Object;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

const MAX_SUSPECTS: usize = 10;

#[derive(Clone, Default)]
pub struct Survival {
    outcomes: HashMap<Site, Outcomes>,
    live: Vec<Row>,
    /// Empty until a collection has been seen.
    pub live_bytes: HashMap<Site, u64>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// With those that were not kept.
    pub(super) suspect_count: usize,
    has_seen_collection: bool,
}

/// In bytes.
#[derive(Clone, Default)]
pub(super) struct Outcomes {
    promoted: u64,
    died_young: u64,
    pub died_old: u64,
    /// By the age in nanoseconds that they did not pass.
    pub died_by_age: BTreeMap<u64, u64>,
    pub died_by_collections: BTreeMap<u32, u64>,
}

impl Sum for Outcomes {
    fn weight(&self) -> u64 {
        self.promoted.saturating_add(self.died_young).saturating_add(self.died_old)
    }

    fn add(&mut self, more: &Self) {
        let add = |sum: &mut u64, bytes: u64| *sum = sum.saturating_add(bytes);
        add(&mut self.promoted, more.promoted);
        add(&mut self.died_young, more.died_young);
        add(&mut self.died_old, more.died_old);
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
    pub died_bytes: u64,
    pub promoted_bytes: u64,
    /// Of the bytes that have left the young generation, dead or promoted.
    pub promoted_share: Option<f64>,
    pub age_at_death: Option<AgeAtDeath>,
}

/// Percentiles by bytes. Times run until the collection that found the object dead.
#[derive(Clone, Copy, Serialize)]
pub struct AgeAtDeath {
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p50_collections: u32,
    pub p90_collections: u32,
}

impl Survival {
    pub(crate) fn add_fate(&mut self, row: &Row) {
        let grow = |bytes: &mut u64| *bytes = bytes.saturating_add(row.sum.weight);
        let site = row.site().entry(&mut self.outcomes);
        let Detail::Died { is_old, age_ns, collections } = row.detail else {
            return grow(&mut site.promoted);
        };
        grow(if is_old { &mut site.died_old } else { &mut site.died_young });
        grow(site.died_by_age.entry(age_ns).or_default());
        grow(site.died_by_collections.entry(collections).or_default());
    }

    /// The rows of what is live and of the likeliest suspects, and how many suspects there are.
    pub(crate) fn judge(
        &self,
        now: Timestamp,
        live: &[Object],
        census: Option<&Kept>,
    ) -> (Vec<Row>, usize) {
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
                    growth_bytes_per_second: growth,
                    growing_for_ns,
                    samples: row.sum.samples as usize,
                    is_confirmed,
                    stack: row.stack.clone(),
                });
            } else {
                let bytes = self.live_bytes.entry(row.site()).or_default();
                *bytes = bytes.saturating_add(row.sum.weight);
                self.live.push(row.clone());
            }
        }
        leaks::rank(&mut self.suspects);
        (self.suspect_count, self.has_seen_collection) = (suspect_count, true);
    }

    pub fn total_live_bytes(&self) -> Option<u64> {
        let sum = || self.live_bytes.values().fold(0u64, |sum, &bytes| sum.saturating_add(bytes));
        self.has_seen_collection.then(sum)
    }

    /// `None` until a collection has met one of the site's sampled objects.
    pub fn lifetime(&self, site: &Site) -> Option<Lifetime> {
        let (live, outcomes) = (self.live_bytes.get(site), self.outcomes.get(site));
        (live.is_some() || outcomes.is_some()).then_some(())?;
        let no_outcomes = Outcomes::default();
        let outcomes = outcomes.unwrap_or(&no_outcomes);
        let died_bytes = outcomes.died_young.saturating_add(outcomes.died_old);
        let left_young = outcomes.died_young.saturating_add(outcomes.promoted);
        let age_at_death = || {
            Some(AgeAtDeath {
                p50_ns: percentile(&outcomes.died_by_age, died_bytes, 0.5)?,
                p90_ns: percentile(&outcomes.died_by_age, died_bytes, 0.9)?,
                p50_collections: percentile(&outcomes.died_by_collections, died_bytes, 0.5)?,
                p90_collections: percentile(&outcomes.died_by_collections, died_bytes, 0.9)?,
            })
        };
        Some(Lifetime {
            live_bytes: live.copied().unwrap_or(0),
            died_bytes,
            promoted_bytes: outcomes.promoted,
            promoted_share: (left_young > 0).then(|| share(outcomes.promoted, left_young)),
            age_at_death: age_at_death(),
        })
    }

    pub fn live_stacks(&self) -> CallStacks {
        let mut stacks = CallStacks::default();
        self.live.iter().for_each(|row| stacks.add(row.stack_total()));
        stacks
    }
}

fn percentile<K: Copy>(histogram: &BTreeMap<K, u64>, total: u64, part: f64) -> Option<K> {
    let mut so_far = 0u64;
    let reached = histogram.iter().find(|&(_, &bytes)| {
        so_far = so_far.saturating_add(bytes);
        share(so_far, total) >= part
    });
    reached.map(|(&key, _)| key)
}
