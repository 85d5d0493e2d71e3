//! Whether two estimates differ by more than chance.
//!
//! Samples come in bursts, and in step with the program, so their number says too little of how
//! sure an estimate is. The spread among batches of them, one after another in time, says it.

/// The odds that any one comparison of two periods lists something that did not change.
const FALSE_ALARMS: f64 = 0.01;
/// With fewer, their spread says nothing.
pub const LEAST_BATCHES: usize = 3;

/// One sum over another, such as a site's bytes over all bytes.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub value: f64,
    pub variance: f64,
    pub batches: usize,
}

impl Ratio {
    /// Of each batch's part and whole.
    pub fn of(batches: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let batches = Vec::from_iter(batches.into_iter().filter(|&(_, whole)| whole > 0.0));
        let (part, whole) = batches.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let (whole, count) = (f64::max(whole, f64::MIN_POSITIVE), batches.len() as f64);
        let value = part / whole;
        let squares: f64 = batches.iter().map(|it| ((it.0 - value * it.1) / whole).powi(2)).sum();
        Self { value, variance: squares * count / (count - 1.0).max(1.0), batches: batches.len() }
    }
}

/// Student's test, as one of `tests` that share the odds of a false alarm.
pub fn differ([before, after]: [Ratio; 2], freedom: usize, tests: usize) -> bool {
    let squared = (after.value - before.value).powi(2) / (before.variance + after.variance);
    // No less than the two tails of his distribution.
    let odds = (1.0 + squared / freedom as f64).powf(freedom as f64 / -2.0);
    odds * (tests as f64) < FALSE_ALARMS
}

/// The degrees of freedom, after Welch and Satterthwaite.
pub fn freedom([before, after]: [Ratio; 2]) -> usize {
    let part = |it: Ratio| it.variance.powi(2) / it.batches.saturating_sub(1).max(1) as f64;
    let freedom = (before.variance + after.variance).powi(2) / (part(before) + part(after));
    (freedom as usize).max(before.batches.min(after.batches).saturating_sub(1)).max(1)
}

/// Whether one is at least `factor` times the other.
pub fn are_apart([before, after]: [f64; 2], factor: f64) -> bool {
    before.max(after) >= factor * before.min(after)
}
