//! Totals by whole stack, in bounded memory: the stuff of flame graphs.

use super::{Site, ranking::largest, row::Row};
use model::{AllocationSample, CpuSample, Mark, Stack, text::Name};
use std::{
    cmp::max_by_key,
    collections::{HashMap, HashSet},
    sync::Arc,
};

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

impl StackTotal {
    pub fn allocated(sample: &AllocationSample) -> Self {
        Row::allocated(sample)[0].stack_total()
    }

    pub fn running(sample: &CpuSample) -> Self {
        Row::running(sample).stack_total()
    }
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

    /// Of each of these sites: the stack that has the most weight, and its share of the site's.
    pub fn heaviest(&self, sites: &HashSet<&Site>) -> HashMap<Site, (Arc<Stack>, f64)> {
        let mut found = HashMap::<_, (&StackTotal, f64)>::new();
        for total in self.totals.values() {
            let site = total.class.as_ref().map(|class| Site::new(&total.stack, class));
            let Some(site) = site.filter(|site| sites.contains(site)) else { continue };
            let (best, sum) = found.entry(site).or_insert((total, 0.0));
            *best = max_by_key(*best, total, |it| (it.weight, it.stack.id));
            *sum += total.weight as f64;
        }
        let shown = |(best, sum): (&StackTotal, f64)| {
            (best.stack.clone(), best.weight as f64 / sum.max(1.0))
        };
        found.into_iter().map(|(site, found)| (site, shown(found))).collect()
    }

    fn insert(&mut self, more: StackTotal) {
        let total = self.totals.entry((more.stack.id, more.class.clone())).or_insert_with(|| {
            self.used += more.stack.frames.len() + ENTRY_COST;
            StackTotal { weight: 0, count: 0.0, ..more.clone() }
        });
        total.weight = total.weight.saturating_add(more.weight);
        total.count += more.count;
    }

    /// Light stacks keep only their site, and the lightest not even that. No weight is lost.
    fn shrink(&mut self) {
        let totals = self.totals();
        *self = Self::default();
        for mut total in totals {
            if self.used > CAPACITY * 3 / 4 {
                (total.stack, total.class) = (Stack::new(vec![Mark::Other.frame()]), None);
            } else if self.used > CAPACITY / 2 && !Mark::Other.is(total.stack.top()) {
                total.stack = {
                    let site = [total.stack.top()].into_iter().chain(total.stack.caller()).cloned();
                    Stack::new(site.chain([Mark::Other.frame()]).collect())
                };
            }
            self.insert(total);
        }
    }
}
