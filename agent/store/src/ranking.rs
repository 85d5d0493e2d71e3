//! The largest of many.

use std::cmp::Reverse;

/// At most `limit` items, the largest first.
pub fn largest<T>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
    size: impl Fn(&T) -> u64,
) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable_by_key(|item| Reverse(size(item)));
    items.truncate(limit);
    items
}

pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
