//! Totals by whole stack, in bounded memory: the stuff of flame graphs.

use super::{Site, ranking::largest};
use model::{Frame, Mark, Stack, text::Name};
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

    /// For each site in the JDK, the nearest caller outside it that has the most weight.
    pub fn own_callers(&self) -> HashMap<Site, Arc<Frame>> {
        let mut weights = HashMap::new();
        for StackTotal { stack, class, weight, .. } in self.totals.values() {
            let caller =
                stack.frames.iter().enumerate().find(|(_, frame)| !frame.method.is_in_jdk());
            if let (Some((1.., caller)), Some(class)) = (caller, class)
                && !caller.method.is_mark()
            {
                let site = Site { frame: stack.top().clone(), class: class.clone() };
                let (_, sum) = weights.entry((site, caller.id)).or_insert((caller, 0u64));
                *sum = sum.saturating_add(*weight);
            }
        }
        // The heaviest comes last, and so stays.
        let ranked = largest(weights, usize::MAX, |(_, (_, weight))| *weight).into_iter().rev();
        ranked.map(|((site, _), (caller, _))| (site, caller.clone())).collect()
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
