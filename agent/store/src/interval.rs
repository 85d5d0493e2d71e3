//! The range in which an estimate's truth lies, 19 times in 20.
//!
//! Samples differ in weight, so each sum carries its variance. That gives the number of equal samples
//! that would be as good, and the score interval for that many holds even when they are few.

use serde::Serialize;

const Z: f64 = 1.96;
/// An estimate that is no better than one from so many equal samples has too few.
const TOO_FEW: f64 = 10.0;
/// A part that was never sampled adds no variance. So no share is much surer than the whole is.
const MOST_GAIN: f64 = 4.0;

/// A sum of weights.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub value: u64,
    pub variance: f64,
}

/// How sure a part of the allocated bytes is.
#[derive(Clone, Copy, Serialize)]
pub struct Margin {
    pub bytes_interval: [u64; 2],
    pub share_interval: [f64; 2],
    pub too_few_samples: bool,
}

impl Estimate {
    pub fn add(&mut self, more: Self) {
        self.value = self.value.saturating_add(more.value);
        self.variance += more.variance;
    }

    /// As many equal samples would be as good. Infinite if it is certain.
    pub fn samples(self) -> f64 {
        if self.variance > 0.0 {
            (self.value as f64).powi(2) / self.variance
        } else {
            f64::INFINITY
        }
    }

    pub fn has_too_few_samples(self) -> bool {
        self.value == 0 || self.samples() < TOO_FEW
    }

    /// Of a figure that is in proportion to this sum, and whose own value is `value`.
    pub fn interval_of(self, value: u64) -> [u64; 2] {
        let step = 1.0 / self.samples().max(f64::EPSILON);
        let (middle, half) =
            (1.0 + Z * Z * step / 2.0, Z * (step + (Z * step / 2.0).powi(2)).sqrt());
        [middle - half, middle + half].map(|factor| (value as f64 * factor).round() as u64)
    }

    pub fn interval(self) -> [u64; 2] {
        self.interval_of(self.value)
    }

    /// `whole` includes this.
    pub fn share_interval(self, whole: Self) -> [f64; 2] {
        let total = whole.value.max(1) as f64;
        let (share, rest) = (self.value as f64 / total, (whole.variance - self.variance).max(0.0));
        let variance =
            ((1.0 - share).powi(2) * self.variance + share.powi(2) * rest) / total.powi(2);
        let own = share * (1.0 - share) / variance;
        let samples =
            if own > 0.0 { own.min(MOST_GAIN * whole.samples()) } else { whole.samples() };
        // A few samples that happen to be light say little of the weight of those that were missed.
        let doubt = Z * Z / (Z * Z + self.samples());
        let samples = samples.min(1.0 / (doubt / whole.samples() + (1.0 - doubt) / samples));
        share_interval(share, samples)
    }

    /// `whole` is known by count. `unplaced` bytes of it may be this part's too.
    pub fn margin(self, whole: Self, unplaced: u64) -> Margin {
        let [low, high] = self.share_interval(whole);
        let share_interval = [low, (high + unplaced as f64 / whole.value.max(1) as f64).min(1.0)];
        Margin {
            bytes_interval: share_interval.map(|it| (it * whole.value as f64).round() as u64),
            share_interval,
            too_few_samples: self.has_too_few_samples(),
        }
    }
}

/// Wilson's, for a share of equal samples.
pub fn share_interval(share: f64, samples: f64) -> [f64; 2] {
    let (share, pull) = (share.clamp(0.0, 1.0), Z * Z / samples.max(f64::EPSILON));
    let half = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt();
    let [low, high] = [-half, half].map(|it| (share + pull / 2.0 + it) / (1.0 + pull));
    [low.clamp(0.0, share), high.clamp(share, 1.0)]
}

pub fn are_too_few(samples: f64) -> bool {
    samples < TOO_FEW
}

#[cfg(test)]
mod tests {
    use super::*;

    fn equal(samples: u64) -> Estimate {
        Estimate { value: 100 * samples, variance: 1e4 * samples as f64 }
    }

    #[test]
    fn equal_samples_give_the_textbook_intervals() {
        let thousandths = |range: [f64; 2]| range.map(|it| (1e3 * it).round());
        assert_eq!(thousandths(equal(81).share_interval(equal(263))), [255.0, 366.0]);
        assert_eq!(thousandths(equal(20).share_interval(equal(20))), [839.0, 1000.0]);
        assert_eq!(equal(100).interval(), [8223, 12_161]);
        assert!(equal(9).has_too_few_samples() && !equal(10).has_too_few_samples());
    }

    #[test]
    fn what_is_certain_has_no_range() {
        let certain = Estimate { value: 700, variance: 0.0 };
        assert_eq!(certain.interval(), [700; 2]);
        let margin = certain.margin(Estimate { value: 1000, variance: 0.0 }, 100);
        assert_eq!((margin.bytes_interval, margin.too_few_samples), ([700, 800], false));
    }
}
