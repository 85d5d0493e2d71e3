//! The names of operations and causes that have been read.

use crate::heap_state::real_cause;
use model::text::Name;
use std::collections::HashSet;

/// The text is the target's to choose, and each name becomes a metric series.
const MAX_NAMES: usize = 256;

#[derive(Default)]
pub struct Spellings(HashSet<Name>);

impl Spellings {
    pub(super) fn of(&mut self, text: &str) -> Option<Name> {
        if self.0.len() < MAX_NAMES && !self.0.contains(text) {
            self.0.insert(text.into());
        }
        self.0.get(text).cloned()
    }

    pub(super) fn cause(&mut self, text: &str) -> Option<Name> {
        self.of(text).and_then(real_cause)
    }
}
