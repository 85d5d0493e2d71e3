//! The lines of code that weigh most in something, in bounded memory.

use model::{Frame, text::Name};
use std::{collections::BTreeMap, sync::Arc};

const CAPACITY: usize = 256;

/// Ordered, so that ties fall the same way in a replay.
#[derive(Default)]
pub struct HeavyHitters(BTreeMap<(u64, Option<u16>, Option<Name>), HeavyHitter>);

pub struct HeavyHitter {
    pub frame: Arc<Frame>,
    /// Of the objects, if it allocates.
    pub class: Option<Name>,
    pub weight: u64,
    /// The greatest of the figures that came with the weights.
    pub peak: u64,
}

impl HeavyHitters {
    pub fn add(&mut self, frame: &Arc<Frame>, class: Option<&Name>, weight: u64, figure: u64) {
        if self.0.len() >= CAPACITY {
            let mut weights = Vec::from_iter(self.0.values().map(|it| it.weight));
            let (_, &mut median, _) = weights.select_nth_unstable(CAPACITY / 2);
            self.0.retain(|_, hitter| hitter.weight > median);
        }
        let hitter =
            self.0.entry((frame.method.id, frame.line, class.cloned())).or_insert_with(|| {
                HeavyHitter { frame: frame.clone(), class: class.cloned(), weight: 0, peak: 0 }
            });
        hitter.weight = hitter.weight.saturating_add(weight);
        hitter.peak = hitter.peak.max(figure);
    }

    pub fn iter(&self) -> impl Iterator<Item = &HeavyHitter> {
        self.0.values()
    }

    pub fn heaviest(&self) -> Option<&HeavyHitter> {
        self.iter().max_by_key(|hitter| hitter.weight)
    }
}

impl HeavyHitter {
    pub fn site(&self) -> String {
        self.frame.to_string()
    }

    pub fn class(&self) -> &str {
        self.class.as_deref().unwrap_or_default()
    }
}
