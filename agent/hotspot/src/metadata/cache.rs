//! Remembers what was read from the JVM, for as long as it is in use.

use std::{
    collections::HashMap,
    hash::Hash,
    mem,
    time::{Duration, Instant},
};

/// A generation ends at either of these.
const GENERATION: Duration = Duration::from_secs(60);
const GENERATION_BYTES: usize = 3 << 19;
const ENTRY_BYTES: usize = 96;

/// Drops what a whole generation did not use, so classes and code that come and go do not pile up.
pub struct Cache<K, V> {
    recent: HashMap<K, (V, usize)>,
    earlier: HashMap<K, (V, usize)>,
    recent_bytes: usize,
    began: Instant,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        let (recent, earlier) = Default::default();
        Self { recent, earlier, recent_bytes: 0, began: Instant::now() }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn get(&mut self, key: K) -> Option<V> {
        self.recent.get(&key).map(|(value, _)| value.clone()).or_else(|| {
            let (value, bytes) = self.earlier.remove(&key)?;
            Some(self.put(key, value, bytes))
        })
    }

    /// `bytes` is the part of the value's size that the JVM can choose.
    pub fn put(&mut self, key: K, value: V, bytes: usize) -> V {
        if self.recent_bytes > GENERATION_BYTES || self.began.elapsed() > GENERATION {
            self.earlier = mem::take(self).recent;
        }
        self.recent_bytes += ENTRY_BYTES + bytes;
        self.recent.insert(key, (value.clone(), bytes));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_outlasts_generations_that_end_by_age_or_by_size() {
        for (age, bytes) in [(GENERATION * 2, 0), (Duration::ZERO, GENERATION_BYTES)] {
            let mut cache = Cache::default();
            cache.put(0, "in use", 0);
            for key in 1..100 {
                cache.began -= age;
                cache.put(key, "passing", bytes);
                assert_eq!(cache.get(0), Some("in use"));
            }
            assert!(cache.recent.len() + cache.earlier.len() <= 3);
            assert_eq!([99, 90].map(|key| cache.get(key)), [Some("passing"), None]);
        }
    }
}
