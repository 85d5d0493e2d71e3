//! Stands glimpses in for the witnesses of threads that keep step with their buffers.
//!
//! Such a thread shows some of its lines too often, and others never. A timer catches it as it writes
//! a new object, at any line. That goes by time and not by bytes. So glimpses are used only for a shape
//! that has no witness, or whose witnesses they show to be unfair.

use super::{
    audit::{Audit, Shown, Verdict},
    payees::{Group, Key, PATIENCE_NS},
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
const MAX_SHAPES: usize = 256;

#[derive(Default)]
pub struct Lockstep {
    /// Since the last settling, by thread.
    fresh: BTreeMap<(Key, u32), Fresh>,
    all_bytes: f64,
    /// Each thread's glimpses from the last settling that had any, and its time.
    latest: BTreeMap<(Key, u32), (Vec<Witness>, u64)>,
    /// With the time of the last addition.
    audits: HashMap<Key, (Audit, u64)>,
    /// When each was last seen in step.
    timed: BTreeMap<u32, u64>,
    round_began_ns: Option<u64>,
    needed_ns: u64,
}

#[derive(Default)]
struct Fresh {
    shown: Vec<Shown>,
    glimpses: Vec<Witness>,
}

impl Lockstep {
    pub fn add_shown(&mut self, key: Key, phase: u64, witness: &Witness) {
        self.all_bytes += witness.drawn_bytes;
        if let Some(thread) = witness.in_step {
            let shown = &mut self.fresh.entry((key, thread)).or_default().shown;
            shown.push(Shown { site: witness.site, phase, bytes: witness.drawn_bytes });
        }
    }

    pub fn add_glimpse(&mut self, thread: u32, key: Key, mut glimpse: Witness) {
        glimpse.in_step = Some(thread);
        self.fresh.entry((key, thread)).or_default().glimpses.push(glimpse);
    }

    /// By the VM's ids.
    pub fn threads_to_time(&mut self, now_ns: u64) -> Vec<u32> {
        let shown = self
            .fresh
            .iter()
            .flat_map(|(&(_, thread), it)| it.shown.iter().map(move |it| (thread, it.bytes)));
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
        self.audits.retain(|_, (_, seen_ns)| now_ns - *seen_ns < 2 * ROUND_NS);
        for (id @ (key, _), Fresh { shown, glimpses }) in mem::take(&mut self.fresh) {
            let has_room = self.audits.len() < MAX_SHAPES || self.audits.contains_key(&key);
            if has_room && !shown.is_empty() {
                let (audit, seen_ns) = self.audits.entry(key).or_default();
                let sizes = glimpses.iter().map(|it| (it.site, it.account.sample().size_bytes));
                audit.add(&shown, &Vec::from_iter(sizes));
                *seen_ns = now_ns;
            }
            if !glimpses.is_empty() {
                self.latest.insert(id, (glimpses, now_ns));
            }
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

    /// The witnesses of one shape and time, as far as they can be trusted.
    pub fn made_fair(&mut self, key: Key, mut group: Vec<Witness>, now_ns: u64) -> Group {
        if self.audits.get(&key).is_some_and(|(audit, _)| audit.verdict() == Verdict::Unfair) {
            self.needed_ns = now_ns;
            self.replace(key, &mut group);
        }
        if let Some((audit, _)) = self.audits.get_mut(&key) {
            let of_loops = group.iter_mut().filter(|it| it.in_step.is_some());
            of_loops.for_each(|it| it.bias = audit.bias(it.site));
        }
        group.into()
    }

    /// Passes each one's weight on to the glimpses of its thread, or else of a thread that has been
    /// at its site.
    fn replace(&self, key: Key, shown: &mut Vec<Witness>) {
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
    }

    fn batches(&self, key: Key) -> impl Iterator<Item = (u32, &[Witness])> {
        self.latest.range((key, 0)..=(key, u32::MAX)).map(|(id, (batch, _))| (id.1, &batch[..]))
    }
}
