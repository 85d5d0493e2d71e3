//! Chooses the collections that get frames, so that frames take under 1% of the JVM's time.
//!
//! Time earns credit, and every scan is paid for. Spending credit as it comes would favour whichever
//! collection follows a lull. So collections are drawn by lot, at odds that aim below what is earned,
//! and the credit only stops what the odds did not foresee.

use bytemuck::{Pod, Zeroable};

/// A nanosecond of scanning is earned in this many: 0.9%.
const PRICE: u64 = 110;
/// The odds aim at one part in so many, 0.7%, for all collections together.
const AIM: u64 = 144;
/// And at no less than this part for each kind, so that a frequent kind cannot crowd out a rare one.
const AIM_OF_A_KIND: u64 = 1024;

/// The most credit that can be saved up, unless the reserve is more.
const SAVINGS_NS: u64 = 100_000_000;
/// The pairs of frames that only a rare kind may spend.
const RESERVE: u64 = 2;

/// Counts fade over about this time: 8.6 s.
const MEMORY_NS: u64 = 1 << 33;
/// A count of 1, in fixed point.
const ONE: u64 = 1 << 16;
const KINDS: usize = 128;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Budget {
    /// The moment by which all scans so far are earned. It starts as that of the attach.
    pub paid_ns: u64,
    /// What a frame is expected to cost. 0 until there has been one.
    frame_ns: u64,
    random: u64,
    /// Of all collections, with the time that has passed.
    all: Recent,
    /// Of each kind, with the time that they took.
    kinds: [Recent; KINDS],
}

/// A count of collections and a sum of time, which fade together.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Recent {
    latest_ns: u64,
    count: u64,
    time_ns: u64,
}

impl Recent {
    #[inline(always)]
    fn add(&mut self, now_ns: u64) {
        let passed_ns = now_ns.saturating_sub(self.latest_ns);
        let kept = (MEMORY_NS << 24) / MEMORY_NS.saturating_add(passed_ns);
        self.latest_ns = now_ns;
        self.count = (self.count.wrapping_mul(kept) >> 24) + ONE;
        self.time_ns = self.time_ns.min(MEMORY_NS << 6).wrapping_mul(kept) >> 24;
    }
}

impl Budget {
    /// All that is known of a collection as it begins. `manager` is from 0 to 3.
    #[inline(always)]
    pub fn kind(manager: u32, cause: u32) -> u32 {
        cause.wrapping_mul(4).wrapping_add(manager)
    }

    /// Counts a collection that begins, and says whether it may have its two frames.
    #[inline(always)]
    pub fn begin(&mut self, kind: u32, now_ns: u64) -> bool {
        let since_ns = if self.all.count == 0 { self.paid_ns } else { self.all.latest_ns };
        self.all.time_ns += now_ns.saturating_sub(since_ns);
        self.all.latest_ns = since_ns;
        self.all.add(now_ns);
        let own = &mut self.kinds[kind as usize % KINDS];
        own.add(now_ns);

        // How many pairs can be afforded over the time that the counts cover, as a share of them.
        let pair_ns = 2 * self.frame_ns;
        let odds = |allowance_ns: u64, count: u64| {
            allowance_ns.wrapping_mul(ONE) / (count.wrapping_mul(pair_ns) / ONE).max(1)
        };
        // A long collection earns its own frames.
        let own_odds = odds(MEMORY_NS / AIM_OF_A_KIND + own.time_ns / AIM, own.count);
        let is_rare = own_odds >= ONE || own.count < 2 * ONE;
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let is_drawn =
            self.random >> 48 < own_odds.max(odds(self.all.time_ns / AIM, self.all.count));

        let savings_ns = SAVINGS_NS.max(pair_ns * (RESERVE + 2));
        self.paid_ns = self.paid_ns.max(now_ns.saturating_sub(savings_ns * PRICE));
        let needed_ns = if is_rare { pair_ns } else { pair_ns * (RESERVE + 1) };
        (is_rare || is_drawn) && self.paid_ns + needed_ns * PRICE <= now_ns
    }

    #[inline(always)]
    pub fn end(&mut self, kind: u32, now_ns: u64) {
        let own = &mut self.kinds[kind as usize % KINDS];
        own.time_ns += now_ns.saturating_sub(own.latest_ns);
    }

    /// For a scan, whether or not it gave a frame.
    #[inline(always)]
    pub fn pay(&mut self, cost_ns: u64) {
        self.paid_ns += cost_ns * PRICE;
        self.frame_ns = match self.frame_ns {
            0 => cost_ns,
            // A scan that was held up says little of the next.
            usual_ns => (3 * usual_ns + cost_ns.min(4 * usual_ns)) / 4,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const ATTACH_NS: u64 = 5_000_000 * MS;

    /// For each place in a rhythm of (lull, kind, duration), the share that got frames in ten minutes.
    fn shares<const N: usize>(rhythm: [(u64, u32, u64); N], cost: impl Fn(u64) -> u64) -> [f64; N] {
        let mut budget = Budget { paid_ns: ATTACH_NS, ..Budget::zeroed() };
        let (mut now_ns, mut spent_ns, mut scans, mut rounds) = (ATTACH_NS, 0, 0, 0);
        let (mut taken, mut dearest_ns) = ([0; N], 0);
        while now_ns < ATTACH_NS + 600_000 * MS {
            rounds += 1;
            for (place, (lull_ns, kind, duration_ns)) in rhythm.into_iter().enumerate() {
                now_ns += lull_ns;
                if budget.begin(kind, now_ns) {
                    taken[place] += 1;
                    for _ in 0..2 {
                        scans += 1;
                        let cost_ns = cost(scans);
                        budget.pay(cost_ns);
                        (now_ns, spent_ns) = (now_ns + cost_ns, spent_ns + cost_ns);
                        dearest_ns = dearest_ns.max(cost_ns);
                    }
                }
                now_ns += duration_ns;
                budget.end(kind, now_ns);
                // Only the pair whose cost was not foreseen can pass the limit, and is then paid off.
                assert!(spent_ns <= (now_ns - ATTACH_NS) / 100 + 2 * dearest_ns);
            }
        }
        assert!(spent_ns <= (now_ns - ATTACH_NS) / 100);
        taken.map(|count| f64::from(count) / f64::from(rounds))
    }

    #[test]
    fn cheap_frames_are_never_skipped() {
        assert_eq!(shares([(10 * MS, 0, MS), (5 * MS, 1, MS)], |_| 20_000), [1.0; 2]);
    }

    #[test]
    fn no_place_in_a_rhythm_is_favoured() {
        // A burst after a lull, with a second kind in it.
        let mut rhythm = [(MS, 0, MS); 8];
        (rhythm[0].0, rhythm[5].1) = (84 * MS, 1);
        for frame_ns in [MS / 5, 2 * MS] {
            let even = (100 * MS / AIM) as f64 / (8 * 2 * frame_ns) as f64;
            for share in shares(rhythm, |_| frame_ns) {
                assert!((0.75..1.4).contains(&(share / even)), "{share} for {even}");
            }
        }
    }

    #[test]
    fn a_rare_kind_and_a_long_one_keep_their_frames_in_a_storm() {
        let mut rhythm = [(9 * MS, 0, MS); 1500];
        rhythm[1499].1 = 1;
        for place in [500, 700, 900] {
            rhythm[place] = (MS, 2, 1000 * MS);
        }
        let shares = shares(rhythm, |_| 3 * MS);
        assert_eq!([500, 700, 900, 1499].map(|place| shares[place]), [1.0; 4]);
    }

    #[test]
    fn scans_that_are_held_up_are_paid_for() {
        let [share] = shares([(MS, 0, MS)], |scan| if scan % 50 == 0 { 80 * MS } else { MS / 10 });
        assert!(share > 0.001, "{share}");
    }
}
