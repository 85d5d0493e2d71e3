//! Shares the counted bytes out among the witnesses, so that sites add up to the count.
//!
//! Points say how many bytes each shape has, and a shape's witnesses share those. Bytes that no point
//! stands for, as when the probes were off, go the way of points from a time with about the same rate
//! of allocation. So a burst goes to what was seen in bursts.

use super::{
    lockstep::Lockstep,
    payees::{Claim, Key, MEMORY_NS, PATIENCE_NS, Payees, Seen},
    witness::{Payments, Witness, shares},
};
use agent_ebpf::weigh::POINTS_PER_WITNESS;
use jiff::Timestamp;
use model::AllocationSample;
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    mem,
    ops::RangeInclusive,
    sync::Arc,
};

/// A shorter time tells no rate.
const SLICE_NS: u64 = 80_000_000;
/// Rates are told apart in so many steps to each doubling.
const STEPS: u32 = 2;
/// Points of this age are as good as new ones at the next step.
const STALE_NS: u64 = 3_000_000_000;
/// A rate keeps at least so many of its latest points.
const LEAST_POINTS: usize = 128;

pub struct Ledger {
    /// Since the last count.
    slice: Intake,
    counted_ns: u64,
    counted_bytes: u64,
    paid_bytes: f64,
    /// By their step.
    rates: BTreeMap<i32, Rate>,
    payees: Payees,
    pub lockstep: Lockstep,
}

#[derive(Default)]
struct Intake {
    witnesses: Vec<(Key, Witness)>,
    points: Vec<(Seen, f64)>,
}

#[derive(Default)]
struct Rate {
    /// Since the last settling.
    intake: Intake,
    /// Its mean within the step, lately.
    per_second: f64,
    /// Those that no point stands for.
    owed_bytes: f64,
    owed_since_ns: Option<u64>,
    pattern: Pattern,
}

/// The latest points at one rate.
#[derive(Default)]
struct Pattern {
    /// For each settling.
    claims: VecDeque<Vec<Claim>>,
    seen_ns: u64,
    /// The further bytes that they have stood for.
    repeated_bytes: f64,
    /// By site: its share of them, and of the pattern before.
    shares: [HashMap<u64, f64>; 2],
}

impl Ledger {
    pub fn new(now_ns: u64) -> Self {
        let (slice, rates, payees, lockstep) = Default::default();
        Self {
            slice,
            counted_ns: now_ns,
            counted_bytes: 0,
            paid_bytes: 0.0,
            rates,
            payees,
            lockstep,
        }
    }

    pub fn add_witness(&mut self, key: Key, witness: Witness) {
        self.slice.witnesses.push((key, witness));
    }

    pub fn add_point(&mut self, seen: Seen, bytes: u64) {
        self.slice.points.push((seen, bytes as f64));
    }

    /// `total` is all that has been allocated since the attach, read after the samples so far.
    pub fn count(&mut self, now_ns: u64, total: u64) {
        if now_ns.saturating_sub(self.counted_ns) >= SLICE_NS {
            self.end_slice(now_ns, total);
        }
    }

    fn end_slice(&mut self, now_ns: u64, total: u64) {
        let ns = now_ns.saturating_sub(mem::replace(&mut self.counted_ns, now_ns));
        let bytes = total.saturating_sub(self.counted_bytes);
        self.counted_bytes += bytes;
        let Intake { witnesses, points } = mem::take(&mut self.slice);
        if bytes == 0 && witnesses.is_empty() && points.is_empty() {
            return;
        }
        let per_second = bytes as f64 * 1e9 / ns.max(1) as f64;
        let step = (per_second.max(1.0).log2() * f64::from(STEPS)).round();
        let rate = self.rates.entry(step as i32).or_default();
        rate.per_second =
            if rate.per_second == 0.0 { per_second } else { rate.per_second.midpoint(per_second) };
        rate.owed_bytes += bytes as f64 - points.iter().map(|(_, bytes)| bytes).sum::<f64>();
        rate.intake.witnesses.extend(witnesses);
        rate.intake.points.extend(points);
    }

    /// Returns the new witnesses, and remainders for what earlier ones have gained.
    /// With `is_last`, nothing is left waiting.
    pub fn settle(&mut self, now_ns: u64, total: u64, is_last: bool) -> Vec<Arc<AllocationSample>> {
        self.end_slice(now_ns, total);
        let mut payments = Payments::default();
        self.lockstep.settle(now_ns);
        let claims = self.take_in(now_ns, &mut payments);
        let due = (self.counted_bytes as f64 - self.paid_bytes).max(0.0);
        let drawn: f64 = claims.iter().map(|claim| claim.bytes).sum();
        // A buffer can hold bytes that were counted, and paid for, while the probes were off.
        let scale = if drawn > due { due / drawn } else { 1.0 };
        for claim in &claims {
            self.payees.pay(claim, scale, |_| 0.0, now_ns, &mut payments);
        }
        self.paid_bytes += drawn * scale;
        self.pay_owed(due - drawn * scale, now_ns, is_last, &mut payments);
        self.payees.give_up(now_ns, is_last, &mut payments);
        self.rates.retain(|_, Rate { pattern, owed_bytes, .. }| {
            *owed_bytes > 0.0 || now_ns.saturating_sub(pattern.seen_ns) < MEMORY_NS
        });
        payments.report(Timestamp::now())
    }

    /// Joins the new points to witnesses: those of their own rate and second, or else the latest.
    fn take_in(&mut self, now_ns: u64, payments: &mut Payments) -> Vec<Claim> {
        let mut by_rate = Vec::new();
        for rate in self.rates.values_mut() {
            let Intake { witnesses, points } = mem::take(&mut rate.intake);
            let mut claims = BTreeMap::<Key, Claim>::new();
            for (seen, bytes) in points {
                let claim = claims.entry(seen.key()).or_insert(Claim { seen, ..Claim::default() });
                (claim.bytes, claim.points) = (claim.bytes + bytes, claim.points + 1);
                claim.squares += bytes * bytes;
            }
            let mut groups = BTreeMap::<Key, Vec<_>>::new();
            witnesses.into_iter().for_each(|(key, it)| groups.entry(key).or_default().push(it));
            for (key, group) in groups {
                let group = self.lockstep.made_fair(key, group, now_ns);
                self.payees.add(key, &group, now_ns, payments);
                claims.entry(key).and_modify(|claim| claim.witnesses = Some(group));
            }
            by_rate.push((&mut rate.pattern, Vec::from_iter(claims.into_values())));
        }
        let mut all = Vec::new();
        for (pattern, mut claims) in by_rate.into_iter().filter(|(_, it)| !it.is_empty()) {
            for claim in claims.iter_mut().filter(|claim| claim.witnesses.is_none()) {
                if let Some(group) = self.lockstep.glimpses(claim.seen.key(), now_ns) {
                    self.payees.add(claim.seen.key(), &group, now_ns, payments);
                }
                claim.witnesses = self.payees.nearest(&claim.seen);
            }
            all.extend_from_slice(&claims);
            pattern.add(claims, now_ns);
        }
        all
    }

    /// Shares `bytes` among the rates, by what each is owed.
    fn pay_owed(&mut self, bytes: f64, now_ns: u64, is_last: bool, payments: &mut Payments) {
        let owed = self.rates.iter_mut().map(|(&step, rate)| {
            (step, mem::take(&mut rate.owed_bytes).max(0.0), rate.owed_since_ns.take())
        });
        let owed = Vec::from_iter(owed);
        let scale = bytes / owed.iter().map(|it| it.1).sum::<f64>().max(1.0);
        for (step, bytes, since_ns) in owed.into_iter().filter(|it| it.1 * scale >= 1.0) {
            let (bytes, since_ns) = (bytes * scale, since_ns.unwrap_or(now_ns));
            let is_overdue = is_last || now_ns.saturating_sub(since_ns) >= PATIENCE_NS;
            if let Some(parts) = self.likest(step, now_ns, is_overdue) {
                for (step, share) in parts.into_iter().filter(|&(_, share)| share > 0.0) {
                    let pattern = &mut self.rates.entry(step).or_default().pattern;
                    pattern.repeat(bytes * share, &mut self.payees, now_ns, payments);
                }
            } else if is_overdue {
                let unseen = Claim { bytes, ..Claim::default() };
                self.payees.pay(&unseen, 1.0, |_| 0.0, now_ns, payments);
            } else {
                let rate = self.rates.entry(step).or_default();
                (rate.owed_bytes, rate.owed_since_ns) = (bytes, Some(since_ns));
                continue;
            }
            self.paid_bytes += bytes;
        }
    }

    /// The rates whose points are to stand for bytes at this one, and the share of each.
    fn likest(&self, step: i32, now_ns: u64, is_overdue: bool) -> Option<[(i32, f64); 2]> {
        let best = |steps: RangeInclusive<i32>| {
            let seen = self.rates.range(steps).filter(|(_, rate)| !rate.pattern.claims.is_empty());
            let best = seen.min_by_key(|(other, rate)| {
                u64::from(other.abs_diff(step)) * STALE_NS
                    + now_ns.saturating_sub(rate.pattern.seen_ns)
            });
            best.map(|(&other, _)| other)
        };
        let alone = |other| [(other, 1.0), (other, 0.0)];
        match (best(0..=step), best(step..=i32::MAX)) {
            // The time is taken to be partly of the one and partly of the other, as at a burst's edge.
            (Some(lower), Some(upper)) if lower < upper => {
                let [low, own, high] =
                    [lower, step, upper].map(|it| self.rates[&it].per_second.max(1.0));
                let share = ((own - low) / (high - low).max(1.0) * high / own).clamp(0.0, 1.0);
                Some([(lower, 1.0 - share), (upper, share)])
            }
            // A lull can be taken for more of the same. A burst that was never seen cannot.
            (_, Some(upper)) if is_overdue || upper.abs_diff(step) <= STEPS => Some(alone(upper)),
            (Some(lower), _) if lower.abs_diff(step) <= STEPS => Some(alone(lower)),
            _ => None,
        }
    }
}

impl Pattern {
    fn add(&mut self, claims: Vec<Claim>, now_ns: u64) {
        self.claims.push_back(claims);
        while self.sums(1).0 >= LEAST_POINTS as f64 {
            self.claims.pop_front();
        }
        (self.seen_ns, self.repeated_bytes) = (now_ns, 0.0);
        let (bytes, mut by_site) = (self.sums(0).1.max(1.0), HashMap::new());
        for claim in self.claims.iter().flatten() {
            for (witness, share) in shares(claim.witnesses.as_deref().unwrap_or_default()) {
                *by_site.entry(witness.site).or_default() += share * claim.bytes / bytes;
            }
        }
        self.shares = [by_site, mem::take(&mut self.shares[0])];
    }

    /// The points and the bytes, without the oldest settlings.
    fn sums(&self, without: usize) -> (f64, f64) {
        let claims = self.claims.iter().skip(without).flatten();
        claims.fold((0.0, 0.0), |sums, it| (sums.0 + it.points as f64, sums.1 + it.bytes))
    }

    /// Has the points stand for further bytes.
    ///
    /// They are of one short time, which may be unlike the rest. How far a site's share has risen
    /// since the pattern before, beyond chance, says how unlike, and goes into its variance.
    fn repeat(&mut self, bytes: f64, payees: &mut Payees, now_ns: u64, payments: &mut Payments) {
        let (points, own_bytes) = self.sums(0);
        let squared = 2.0 * self.repeated_bytes + bytes;
        self.repeated_bytes += bytes;
        let doubt = |site| {
            let [share, before] = self.shares.each_ref().map(|it| *it.get(&site).unwrap_or(&0.0));
            let by_chance = 2.0 * POINTS_PER_WITNESS as f64 * share / points;
            squared * ((share - before).max(0.0).powi(2) - by_chance).max(0.0) / share.max(1e-9)
        };
        for claim in self.claims.iter().flatten() {
            payees.pay(claim, bytes / own_bytes.max(1.0), doubt, now_ns, payments);
        }
    }
}
