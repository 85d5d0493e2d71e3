//! The lines of code that weigh most in something, in bounded memory.

use model::{Frame, text::Name};
use std::{collections::BTreeMap, sync::Arc};

const CAPACITY: usize = 256;

/// Ordered, so that ties fall the same way in a replay.
#[derive(Default)]
pub struct Culprits(BTreeMap<(u64, Option<u16>, Option<Name>), Culprit>);

pub struct Culprit {
    pub frame: Arc<Frame>,
    /// Of the objects, if it allocates.
    pub class: Option<Name>,
    pub weight: u64,
    /// The greatest of the figures that came with the weights.
    pub peak: u64,
}

impl Culprits {
    pub fn add(&mut self, frame: &Arc<Frame>, class: Option<&Name>, weight: u64, figure: u64) {
        if self.0.len() >= CAPACITY {
            let mut weights = Vec::from_iter(self.0.values().map(|it| it.weight));
            let (_, &mut median, _) = weights.select_nth_unstable(CAPACITY / 2);
            self.0.retain(|_, culprit| culprit.weight > median);
        }
        let culprit =
            self.0.entry((frame.method.id, frame.line, class.cloned())).or_insert_with(|| {
                Culprit { frame: frame.clone(), class: class.cloned(), weight: 0, peak: 0 }
            });
        culprit.weight = culprit.weight.saturating_add(weight);
        culprit.peak = culprit.peak.max(figure);
    }

    pub fn heaviest(&self) -> Option<&Culprit> {
        self.0.values().max_by_key(|culprit| culprit.weight)
    }
}

impl Culprit {
    pub fn site(&self) -> String {
        self.frame.to_string()
    }

    pub fn class(&self) -> &str {
        self.class.as_deref().unwrap_or_default()
    }
}
