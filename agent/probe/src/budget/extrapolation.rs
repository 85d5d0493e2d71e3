//! Has the samples on either side of a gap stand for the bytes that were allocated in it.
//!
//! Scaling each window to its own gap's bytes would give a burst that it missed to whatever was
//! running instead. So a window is scaled by time, which is fair to bursts. The bytes correct only
//! what holds over many windows, such as that the probes slow a thread down while they are on.

/// What is kept of the sums at each gap. They have to span many bursts, or those come out too low.
const DECAY: f64 = 0.98;
/// The probes never slow a JVM by more than this.
const MOST_CORRECTION: f64 = 4.0;
/// Past such a fall in the rate, what was going on before the gap has ended in it.
const COLLAPSE: f64 = 8.0;
/// A few windows can be far off by chance. Weights are adjusted to keep their sum this close to the count.
const TOLERANCE: f64 = 0.04;
/// A window that differs from its gap by this factor has met or missed a burst, and is not adjusted.
const MOST_ADJUSTMENT: f64 = 2.5;

/// Some time, and the bytes that were allocated in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub ns: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    /// Bytes to be shared out among the last samples before the gap.
    pub for_earlier: u64,
    /// A factor for the samples after it.
    pub scale: f64,
}

#[derive(Default)]
pub struct Extrapolator {
    /// Of the latest gaps.
    allocated: f64,
    expected: f64,
    /// Of all gaps: their bytes, and those that no window stands for, which can be negative.
    total: f64,
    unassigned: f64,
}

impl Span {
    fn rate(self) -> f64 {
        self.bytes as f64 / self.ns.max(1) as f64
    }
}

impl Extrapolator {
    pub fn weigh(&mut self, before: Span, gap: Span, after: Span) -> Weights {
        let expected = after.rate() * gap.ns as f64;
        let most_earlier = match after.rate() * COLLAPSE < before.rate() {
            true => MOST_CORRECTION * before.rate() * gap.ns as f64,
            false => 0.0,
        };
        let for_earlier = (gap.bytes as f64 - expected).clamp(0.0, most_earlier);
        let for_later = gap.bytes as f64 - for_earlier;
        self.allocated = self.allocated * DECAY + for_later;
        self.expected = self.expected * DECAY + expected;
        let correction = (self.allocated / self.expected.max(1.0)).min(MOST_CORRECTION);
        let assigned = self.assign(correction * expected, for_later);
        let scale = 1.0 + assigned / after.bytes.max(1) as f64;
        Weights { for_earlier: for_earlier as u64, scale }
    }

    /// Returns the bytes that a window is to stand for, after a gap of `bytes`.
    fn assign(&mut self, fair: f64, bytes: f64) -> f64 {
        self.total += bytes;
        self.unassigned += bytes;
        let slack = TOLERANCE * self.total;
        let close = fair.max(self.unassigned - slack).min(self.unassigned + slack);
        let (least, most) = (fair / MOST_ADJUSTMENT, fair * MOST_ADJUSTMENT);
        let assigned =
            if (least..most).contains(&bytes) { close.max(least).min(most) } else { fair };
        self.unassigned -= assigned;
        assigned
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use agent_ebpf::metadata::mix;

    const WINDOW_MS: u64 = 20;

    /// `rates` gives two sites' bytes in each millisecond. Returns each one's estimate over its truth.
    fn estimate(slowdown: u64, rates: impl Fn(u64) -> [u64; 2]) -> [f64; 2] {
        let sum = |from: u64, ms: u64, divisor: u64| {
            [0, 1].map(|site| (from..from + ms).map(|it| rates(it)[site] / divisor).sum::<u64>())
        };
        let span = |ms, [a, b]: [u64; 2]| Span { ns: ms * 1_000_000, bytes: a + b };
        let (mut extrapolator, mut now, mut before) = (Extrapolator::default(), 0, [1, 1]);
        let (mut truth, mut ours) = ([0.0; 2], [0.0; 2]);
        for turn in 1..=3000 {
            let gap_ms = 500 + mix(7, turn) % 1000;
            let (unseen, seen) = (sum(now, gap_ms, 1), sum(now + gap_ms, WINDOW_MS, slowdown));
            let Weights { for_earlier, scale } = extrapolator.weigh(
                span(WINDOW_MS, before),
                span(gap_ms, unseen),
                span(WINDOW_MS, seen),
            );
            for site in [0, 1] {
                let earlier_share = before[site] as f64 / (before[0] + before[1]) as f64;
                ours[site] += seen[site] as f64 * scale + for_earlier as f64 * earlier_share;
                truth[site] += (unseen[site] + seen[site]) as f64;
            }
            (now, before) = (now + gap_ms + WINDOW_MS, seen);
        }
        [0, 1].map(|site| ours[site] / truth[site])
    }

    #[test]
    fn a_steady_load_is_right_though_the_probes_slow_it() {
        for slowdown in [1, 3] {
            let ratios = estimate(slowdown, |_| [9000, 900]);
            assert!(ratios.iter().all(|it| (it - 1.0).abs() < 0.001), "{ratios:?}");
        }
    }

    #[test]
    fn bursts_are_not_given_to_what_runs_between_them() {
        let [steady, bursts] = estimate(1, |ms| [100, if ms % 700 < 140 { 5000 } else { 0 }]);
        assert!((0.9..1.1).contains(&steady) && (0.9..1.1).contains(&bursts), "{steady} {bursts}");
    }

    #[test]
    fn a_few_uneven_windows_add_up_to_the_count() {
        let gap = Span { ns: 1000, bytes: 100_000 };
        for seed in 0..1000 {
            let (mut extrapolator, mut sum) = (Extrapolator::default(), 0.0);
            for turn in 0..15 {
                let window = Span { ns: 20, bytes: 400 + mix(mix(1, seed), turn) % 1000 };
                sum += window.bytes as f64 * (extrapolator.weigh(window, gap, window).scale - 1.0);
            }
            assert!((sum / 1_500_000.0 - 1.0).abs() < 0.06, "{sum} with seed {seed}");
        }
    }

    #[test]
    fn a_load_that_ends_in_a_gap_gets_that_gaps_bytes() {
        let (busy, gap) = (Span { ns: 10, bytes: 1000 }, Span { ns: 1000, bytes: 40_000 });
        assert_eq!(Extrapolator::default().weigh(busy, gap, Span::default()).for_earlier, 40_000);
    }
}
