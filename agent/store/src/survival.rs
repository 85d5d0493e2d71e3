//! What becomes of each site's objects: age at death, promotion, and bytes still live.

use super::{
    CallStacks, Site, StackTotal,
    leaks::{self, Suspect},
    ranking::share,
    site::Sum,
};
use jiff::Timestamp;
use model::{Lifetimes, Object};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

const MAX_SUSPECTS: usize = 10;

/// Counts of survived collections stop here, past the oldest age in the young generation.
pub(super) const MANY_COLLECTIONS: u32 = 16;

#[derive(Default)]
pub struct Survival {
    outcomes: HashMap<Site, Outcomes>,
    live: Vec<Object>,
    /// Empty until a collection has been seen.
    pub live_bytes: HashMap<Site, u64>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// With those that were not kept.
    pub(super) suspect_count: usize,
    has_seen_collection: bool,
}

/// In bytes.
#[derive(Default)]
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
    pub fn add(&mut self, now: Timestamp, news: &Lifetimes) {
        for object in &news.promotions {
            grow(&mut Site::of(&object.sample).entry(&mut self.outcomes).promoted, object);
        }
        for death in &news.deaths {
            let object = &death.object;
            let site = Site::of(&object.sample).entry(&mut self.outcomes);
            grow(if object.is_old { &mut site.died_old } else { &mut site.died_young }, object);
            grow(site.died_by_age.entry(rounded_up(death.age_ns)).or_default(), object);
            grow(
                site.died_by_collections.entry(object.survived.min(MANY_COLLECTIONS)).or_default(),
                object,
            );
        }

        let mut by_site = HashMap::<_, Vec<_>>::new();
        for object in &news.live {
            by_site.entry(Site::of(&object.sample)).or_default().push(object);
        }
        let no_outcomes = Outcomes::default();
        let suspects = by_site.iter().filter_map(|(site, live)| {
            leaks::judge(now, site, live, self.outcomes.get(site).unwrap_or(&no_outcomes))
        });
        let suspects = Vec::from_iter(suspects);
        self.suspect_count = suspects.len();
        self.suspects = leaks::likeliest(suspects, MAX_SUSPECTS);
        self.live_bytes =
            by_site.into_iter().map(|(site, live)| (site, leaks::bytes(live))).collect();
        self.live.clone_from(&news.live);
        self.has_seen_collection = true;
    }

    pub fn total_live_bytes(&self) -> Option<u64> {
        self.has_seen_collection.then(|| leaks::bytes(&self.live))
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
        for object in &self.live {
            stacks.add(StackTotal::of(&object.sample, object.weight_bytes));
        }
        stacks
    }
}

fn grow(bytes: &mut u64, object: &Object) {
    *bytes = bytes.saturating_add(object.weight_bytes);
}

/// To three significant bits, and to a millisecond or more.
fn rounded_up(ns: u64) -> u64 {
    let ns = ns.clamp(1_000_000, u64::MAX / 2);
    ns.next_multiple_of(1 << (ns.ilog2() - 2))
}

fn percentile<K: Copy>(histogram: &BTreeMap<K, u64>, total: u64, part: f64) -> Option<K> {
    let mut so_far = 0u64;
    let reached = histogram.iter().find(|&(_, &bytes)| {
        so_far = so_far.saturating_add(bytes);
        share(so_far, total) >= part
    });
    reached.map(|(&key, _)| key)
}
