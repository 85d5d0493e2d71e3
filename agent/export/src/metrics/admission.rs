//! Chooses which of countless label values get a series.
//!
//! A series is never taken away, so its counter never falls or restarts. Instead it gets harder to
//! win one as they run out, which leaves room for a heavy site that turns up late.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

pub const MAX_SERIES: usize = 200;

/// Shares are of the samples since the last multiple of this.
const WINDOW_SAMPLES: u64 = 4096;

pub struct Admission<K> {
    admitted: HashSet<K>,
    recent: HashMap<K, u64>,
    recent_total: u64,
    recent_samples: u64,
}

impl<K> Default for Admission<K> {
    fn default() -> Self {
        Self {
            admitted: HashSet::new(),
            recent: HashMap::new(),
            recent_total: 0,
            recent_samples: 0,
        }
    }
}

impl<K: Hash + Eq + Clone> Admission<K> {
    /// Counts a sample, and says whether its key has a series.
    pub fn admit(&mut self, key: &K, weight: u64) -> bool {
        if self.recent_samples == WINDOW_SAMPLES {
            (self.recent_samples, self.recent_total) = (0, 0);
            self.recent.clear();
        }
        self.recent_samples += 1;
        self.recent_total = self.recent_total.saturating_add(weight);
        if self.has(key) {
            return true;
        }
        let recent = self.recent.entry(key.clone()).or_default();
        *recent = recent.saturating_add(weight);
        let one_in = match self.admitted.len() {
            ..50 => return self.admitted.insert(key.clone()),
            50..150 => 200,
            150..MAX_SERIES => 20,
            _ => return false,
        };
        let has_won = self.recent_samples >= 4 * one_in && *recent >= self.recent_total / one_in;
        has_won && self.admitted.insert(key.clone())
    }

    pub fn has(&self, key: &K) -> bool {
        self.admitted.contains(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_heavy_key_gets_a_series_after_a_flood_of_light_ones() {
        let mut admission = Admission::default();
        (0..100_000).for_each(|key| _ = admission.admit(&key, 1));
        (0..10_000)
            .for_each(|n| _ = admission.admit(&if n % 100 == 0 { -1 } else { 100_000 + n }, 1));
        assert!(admission.has(&-1) && admission.has(&0) && !admission.has(&99_999));
        (0..100_000).for_each(|n| _ = admission.admit(&(n / 100), 1));
        assert!((150..=MAX_SERIES).contains(&admission.admitted.len()));
    }
}
