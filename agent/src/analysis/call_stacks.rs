//! Totals by whole stack, in bounded memory: the stuff of flame graphs.

use super::ranking::largest;
use crate::{
    event::{Mark, Stack},
    text::Name,
};
use std::{collections::HashMap, sync::Arc};

/// Each stack counts its frames, and `ENTRY_COST` more.
const CAPACITY: usize = 400_000;
const ENTRY_COST: usize = 16;

#[derive(Clone, Default)]
pub struct CallStacks {
    totals: HashMap<(u64, Option<Name>), StackTotal>,
    used: usize,
}

#[derive(Clone)]
pub struct StackTotal {
    pub stack: Arc<Stack>,
    /// Of the allocated objects.
    pub class: Option<Name>,
    /// Bytes, or nanoseconds.
    pub weight: u64,
    /// Objects, or samples.
    pub count: f64,
}

impl CallStacks {
    pub fn add(&mut self, more: StackTotal) {
        self.insert(more);
        if self.used > CAPACITY {
            self.shrink();
        }
    }

    /// The heaviest first.
    pub fn totals(&self) -> Vec<StackTotal> {
        largest(self.totals.values().cloned(), usize::MAX, |total| total.weight)
    }

    fn insert(&mut self, more: StackTotal) {
        let total = self.totals.entry((more.stack.id, more.class.clone())).or_insert_with(|| {
            self.used += more.stack.frames.len() + ENTRY_COST;
            StackTotal { weight: 0, count: 0.0, ..more.clone() }
        });
        total.weight = total.weight.saturating_add(more.weight);
        total.count += more.count;
    }

    /// Light stacks lose their callers, and the lightest their innermost frame too. No weight is lost.
    fn shrink(&mut self) {
        let totals = self.totals();
        *self = Self::default();
        for mut total in totals {
            if self.used > CAPACITY * 3 / 4 {
                (total.stack, total.class) = (Stack::new(vec![Mark::Other.frame()]), None);
            } else if self.used > CAPACITY / 2 && !Mark::Other.is(total.stack.top()) {
                total.stack = Stack::new(vec![total.stack.top().clone(), Mark::Other.frame()]);
            }
            self.insert(total);
        }
    }
}
