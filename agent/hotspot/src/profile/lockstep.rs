//! Stands glimpses in for the witnesses of threads that keep step with their buffers.
//!
//! Such a thread shows some of its lines too often, and others never. A timer catches it as it writes
//! a new object, at any line. That goes by time and not by bytes, which is nearly the same for objects
//! of one shape. So glimpses are used only for a shape that has no witness, or whose witnesses they belie.

use super::{
    payees::{Group, Key, MEMORY_NS, PATIENCE_NS},
    witness::Witness,
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
};

const MAX_THREADS: usize = 8;
/// Of all that the witnesses stand for, such threads must have this much.
const LEAST_SHARE: f64 = 0.03;
/// Timers run for so long in each round, and for so long after a glimpse has been needed.
const AUDIT_NS: u64 = 30_000_000_000;
const ROUND_NS: u64 = 300_000_000_000;
/// In standard deviations. It is tried each second.
const LEAST_DISCORD: f64 = 3.3;
/// Evidence past this many samples' worth is halved, so that it follows the program.
const MOST_SAMPLES: f64 = 2000.0;
const MAX_SHAPES: usize = 256;
const MAX_SITES: usize = 64;

#[derive(Default)]
pub struct Lockstep {
    /// Since the last settling, by thread.
    fresh: BTreeMap<(Key, u32), Fresh>,
    all_bytes: f64,
    /// Each thread's glimpses from the last settling that had any, and its time.
    latest: BTreeMap<(Key, u32), (Vec<Witness>, u64)>,
    evidence: HashMap<Key, Evidence>,
    /// When each was last seen in step.
    timed: BTreeMap<u32, u64>,
    round_began_ns: Option<u64>,
    needed_ns: u64,
}

#[derive(Default)]
struct Fresh {
    /// Each one's site and weight.
    shown: Vec<(u64, f64)>,
    glimpses: Vec<Witness>,
}

/// Sums over threads and seconds, within each of which both kinds should have the same shares.
#[derive(Default)]
struct Evidence {
    samples: f64,
    /// By site: how much more the glimpses have, and the mean of both.
    sites: HashMap<u64, [f64; 2]>,
    is_belied: bool,
    seen_ns: u64,
}

impl Lockstep {
    pub fn add_shown(&mut self, key: Key, witness: &Witness) {
        self.all_bytes += witness.drawn_bytes;
        if let Some(thread) = witness.in_step {
            let shown = &mut self.fresh.entry((key, thread)).or_default().shown;
            shown.push((witness.site, witness.drawn_bytes));
        }
    }

    pub fn add_glimpse(&mut self, thread: u32, key: Key, glimpse: Witness) {
        self.fresh.entry((key, thread)).or_default().glimpses.push(glimpse);
    }

    /// By the VM's ids.
    pub fn threads_to_time(&mut self, now_ns: u64) -> Vec<u32> {
        let shown = self
            .fresh
            .iter()
            .flat_map(|(&(_, thread), it)| it.shown.iter().map(move |it| (thread, it.1)));
        if shown.clone().map(|it| it.1).sum::<f64>() >= LEAST_SHARE * self.all_bytes {
            for (thread, _) in shown {
                if self.timed.len() < MAX_THREADS || self.timed.contains_key(&thread) {
                    self.timed.insert(thread, now_ns);
                }
            }
        }
        self.timed.retain(|_, seen_ns| now_ns - *seen_ns < PATIENCE_NS);
        if self.timed.is_empty() {
            return Vec::new();
        }
        let began_ns = self.round_began_ns.filter(|began_ns| now_ns - began_ns < ROUND_NS);
        let began_ns = *self.round_began_ns.insert(began_ns.unwrap_or(now_ns));
        let is_on = now_ns.saturating_sub(began_ns.max(self.needed_ns)) < AUDIT_NS;
        self.timed.keys().copied().filter(|_| is_on).collect()
    }

    pub fn settle(&mut self, now_ns: u64) {
        self.all_bytes = 0.0;
        self.latest.retain(|_, (_, seen_ns)| now_ns - *seen_ns < PATIENCE_NS);
        self.evidence.retain(|_, it| now_ns - it.seen_ns < MEMORY_NS);
        for (id @ (key, _), Fresh { shown, glimpses }) in mem::take(&mut self.fresh) {
            if glimpses.is_empty() {
                continue;
            }
            if !shown.is_empty()
                && (self.evidence.len() < MAX_SHAPES || self.evidence.contains_key(&key))
            {
                self.evidence.entry(key).or_default().add(&shown, &glimpses, now_ns);
            }
            self.latest.insert(id, (glimpses, now_ns));
        }
    }

    /// For a shape that has had no witness in this second.
    pub fn glimpses(&mut self, key: Key, now_ns: u64) -> Option<Group> {
        let all = self.batches(key).flat_map(|(_, batch)| batch);
        let all = Group::from_iter(all.map(|it| it.weighing(1.0)));
        (!all.is_empty()).then(|| {
            self.needed_ns = now_ns;
            all
        })
    }

    /// Passes the weight of each witness that is belied on to the glimpses of its thread, or else to
    /// those of a thread that has been at its site.
    pub fn made_fair(&mut self, key: Key, mut shown: Vec<Witness>, now_ns: u64) -> Group {
        if !self.evidence.get(&key).is_some_and(|it| it.is_belied) {
            return shown.into();
        }
        self.needed_ns = now_ns;
        let mut heirs = Vec::from_iter(self.batches(key).map(|(thread, batch)| {
            (thread, batch, HashSet::<u64>::from_iter(batch.iter().map(|it| it.site)), 0.0)
        }));
        shown.retain(|witness| {
            let Some(thread) = witness.in_step else { return true };
            let own = heirs.iter().position(|it| it.0 == thread);
            let heir = own.or_else(|| heirs.iter().position(|it| it.2.contains(&witness.site)));
            heir.inspect(|&heir| heirs[heir].3 += witness.drawn_bytes).is_none()
        });
        for (_, batch, _, bytes) in heirs.into_iter().filter(|it| it.3 > 0.0) {
            let drawn_bytes = bytes / batch.len() as f64;
            shown.extend(batch.iter().map(|it| it.weighing(drawn_bytes)));
        }
        shown.into()
    }

    fn batches(&self, key: Key) -> impl Iterator<Item = (u32, &[Witness])> {
        self.latest.range((key, 0)..=(key, u32::MAX)).map(|(id, (batch, _))| (id.1, &batch[..]))
    }
}

impl Evidence {
    fn add(&mut self, shown: &[(u64, f64)], glimpses: &[Witness], now_ns: u64) {
        let [witnesses, ticks] = [shown.len(), glimpses.len()].map(|count| count as f64);
        let samples = witnesses * ticks / (witnesses + ticks);
        let bytes: f64 = shown.iter().map(|it| it.1).sum();
        let parts = shown.iter().map(|&(site, weight)| (site, -weight / bytes));
        for (site, part) in parts.chain(glimpses.iter().map(|it| (it.site, 1.0 / ticks))) {
            if self.sites.len() < MAX_SITES || self.sites.contains_key(&site) {
                let [more, mean] = self.sites.entry(site).or_default();
                (*more, *mean) = (*more + samples * part, *mean + samples * part.abs() / 2.0);
            }
        }
        (self.samples, self.seen_ns) = (self.samples + samples, now_ns);
        if self.samples > MOST_SAMPLES {
            self.samples /= 2.0;
            self.sites.values_mut().flatten().for_each(|sum| *sum /= 2.0);
        }
        self.is_belied = self.sites.values().any(|&[more, mean]| {
            more.abs() > LEAST_DISCORD * (mean * (1.0 - mean / self.samples)).max(1.0).sqrt()
        });
    }
}
