//! Reads the names of handlers back. They are static, and a recording may hold any.

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer};
use std::collections::{BTreeMap, BTreeSet};

/// Behind an alias, serde does not try to borrow it from the input.
pub type HandlerName = &'static str;

/// Later names are counted together as `other`.
const MAX_NAMES: usize = 256;

pub fn counts<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<HandlerName, u64>, D::Error> {
    static NAMES: Mutex<BTreeSet<HandlerName>> = Mutex::new(BTreeSet::new());
    let mut counts = BTreeMap::<_, u64>::new();
    for (name, count) in BTreeMap::<String, u64>::deserialize(input)? {
        let mut names = NAMES.lock();
        if names.len() < MAX_NAMES && !names.contains(&*name) {
            names.insert(name.clone().leak());
        }
        let sum = counts.entry(names.get(&*name).copied().unwrap_or("other")).or_default();
        *sum = sum.saturating_add(count);
    }
    Ok(counts)
}
