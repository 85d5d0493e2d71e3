//! Estimates with 95% confidence intervals.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use std::fmt;

const TAIL: f64 = 0.025;

/// A mean, with Student's interval. One sample gives no interval.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: f64,
    pub margin: Option<f64>,
}

impl Mean {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let samples = Vec::from_iter(samples);
        let count = samples.len() as f64;
        let value = samples.iter().sum::<f64>() / count;
        let squares: f64 = samples.iter().map(|sample| (sample - value).powi(2)).sum();
        let error = (squares / (count - 1.0) / count).sqrt();
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|t| t.inverse_cdf(1.0 - TAIL));
        Self { value, margin: t.map(|t| t * error) }
    }

    /// The sum of two independent estimates.
    pub fn plus(self, other: Self) -> Self {
        let margin = self.margin.zip(other.margin).map(|(one, other)| one.hypot(other));
        Self { value: self.value + other.value, margin }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, margin: self.margin.map(|it| it * factor.abs()) }
    }
}

impl fmt::Display for Mean {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = out.precision().unwrap_or(2);
        write!(out, "{:.digits$}", self.value)?;
        self.margin.map_or(Ok(()), |margin| write!(out, " ± {margin:.digits$}"))
    }
}

/// A median, with the interval from ranks, which assumes no distribution but needs six samples.
pub struct Median {
    pub value: f64,
    pub range: Option<(f64, f64)>,
}

impl Median {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort_by(f64::total_cmp);
        let Some(last) = sorted.len().checked_sub(1) else {
            return Self { value: f64::NAN, range: None };
        };
        let below = Binomial::new(0.5, sorted.len() as u64).expect("a half is a probability");
        let rank = (0..=last).take_while(|&rank| below.cdf(rank as u64) <= TAIL).last();
        Self {
            value: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
            range: rank.map(|rank| (sorted[rank], sorted[last - rank])),
        }
    }
}

impl fmt::Display for Median {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = out.precision().unwrap_or(1);
        write!(out, "{:.digits$}", self.value)?;
        self.range.map_or(Ok(()), |(low, high)| write!(out, " ({low:.digits$} to {high:.digits$})"))
    }
}

/// A figure of the observed twin, and the same of the other at the same time.
pub type Pair = (f64, f64);

/// The share that observing adds to a cost. Each twin is observed in one of the two pairs, so both
/// a steady difference between the twins and the machine's speed in each pair cancel out.
pub fn crossover_share(pairs: [Pair; 2]) -> f64 {
    pairs.iter().map(|(observed, other)| observed / other).product::<f64>().sqrt() - 1.0
}

/// Likewise, the amount that it adds.
pub fn crossover_difference(pairs: [Pair; 2]) -> f64 {
    pairs.iter().map(|(observed, other)| observed - other).sum::<f64>() / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_has_students_interval() {
        // The tables give t = 2.776 for 4 degrees of freedom, and 12.706 for 1.
        assert_eq!(format!("{:.3}", Mean::of([1.0, 2.0, 3.0, 4.0, 5.0])), "3.000 ± 1.963");
        assert_eq!(format!("{:.3}", Mean::of([0.0, 2.0])), "1.000 ± 12.706");
    }

    #[test]
    fn too_few_samples_give_no_interval() {
        assert_eq!(Mean::of([7.0]).to_string(), "7.00");
        assert_eq!(Median::of([5.0, 1.0, 4.0, 2.0, 3.0]).to_string(), "3.0");
    }

    #[test]
    fn independent_margins_add_in_squares() {
        let mean = |value, margin| Mean { value, margin: Some(margin) };
        assert_eq!(mean(1.0, 3.0).plus(mean(2.0, 2.0).times(-2.0)).to_string(), "-3.00 ± 5.00");
    }

    #[test]
    fn a_median_has_the_ranks_of_the_sign_test() {
        let of_ranks = |count: u32| Median::of((1..=count).rev().map(f64::from)).to_string();
        assert_eq!(of_ranks(6), "3.5 (1.0 to 6.0)");
        assert_eq!(of_ranks(100), "50.5 (40.0 to 61.0)");
    }

    #[test]
    fn a_crossover_cancels_the_twins_and_the_machine() {
        // The second twin is slower, and in the second pair so is the machine.
        let share = crossover_share([(100.0 * 1.01, 120.0), (180.0 * 1.01, 150.0)]);
        assert!((share - 0.01).abs() < 1e-12);
        assert_eq!(crossover_difference([(100.0 + 3.0, 120.0), (170.0 + 3.0, 150.0)]), 3.0);
    }
}
