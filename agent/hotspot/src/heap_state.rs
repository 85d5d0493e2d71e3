//! The state of the heap that a probe fetches along with its own arguments.

use super::{formula::Formula, pools::PoolLayout};
use agent_ebpf::Operand;
use model::{
    Pool, PoolChange, Role,
    text::{Name, printable},
};
use std::{collections::HashSet, sync::Arc};

/// Room for the longest of HotSpot's GC causes.
const CAUSE_WORDS: u64 = 6;
/// HotSpot has under 40. The text is the target's to choose, and each one becomes a metric series.
const MAX_CAUSES: usize = 64;
/// Real VMs have about ten.
const MAX_POOLS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct HeapState {
    /// Lacks any pool whose memory could not be read, and then all of the heap if it is of that.
    pub pools: Vec<Pool>,
    pub cause: Option<Name>,
    /// See [`crate::collectors::promotion_gauge`].
    pub promotion_gauge: Option<u64>,
    /// G1's count of them.
    pub old_regions: Option<u64>,
    /// The number that the VM gave to the collection or cycle that began last.
    pub latest_id: Option<u32>,
}

impl HeapState {
    /// Takes a later or more exact figure for a pool.
    pub fn update(&mut self, pool: Pool) {
        match self.pools.iter().position(|known| known.name == pool.name) {
            Some(index) => self.pools[index] = pool,
            None if self.pools.len() < MAX_POOLS => self.pools.push(pool),
            None => {}
        }
    }

    /// Makes the heap's pools add up to `total`. JDK 8 and 11 round eden up to whole regions.
    pub fn fit_eden_to(&mut self, total: u64) -> Option<()> {
        let used = |role| Some(self.pools.iter().find(|pool| pool.role == role)?.usage.used_bytes);
        let rest = total.checked_sub(used(Role::Old)?)?.checked_sub(used(Role::Survivor)?)?;
        self.pools.iter_mut().find(|pool| pool.role == Role::Eden)?.usage.used_bytes = rest;
        Some(())
    }

    pub fn changes(&self, after: &Self) -> Arc<[PoolChange]> {
        let changes = self.pools.iter().filter_map(|before| {
            let after = after.pools.iter().find(|after| after.name == before.name)?.usage;
            Some(PoolChange {
                name: before.name.clone(),
                role: before.role,
                before: before.usage,
                after,
            })
        });
        changes.collect()
    }

    /// What grows by the bytes that a stop-the-world young collection promotes.
    pub fn tenured_bytes(&self) -> Option<u64> {
        let old = self.pools.iter().find(|pool| pool.role == Role::Old);
        self.promotion_gauge.or(old.map(|old| old.usage.used_bytes))
    }
}

#[derive(Default)]
pub struct HeapStateLayout {
    pools: Vec<PoolLayout>,
    cause: Vec<Operand>,
    promotion_gauge: Option<Formula>,
    old_regions: Option<Formula>,
    next_id: Option<Operand>,
    words: Vec<Operand>,
    /// How many of them every heap state has.
    usual: usize,
    causes_seen: HashSet<Name>,
}

impl HeapStateLayout {
    /// `cause` is the address of the text of the current GC cause.
    pub fn new(
        pools: Vec<PoolLayout>,
        cause: Option<u64>,
        promotion_gauge: Option<Formula>,
        old_regions: Option<Formula>,
    ) -> Self {
        let text = |at: u64| (0..CAUSE_WORDS).map(move |n| Operand::word(at.wrapping_add(8 * n)));
        let cause: Vec<_> = cause.into_iter().flat_map(text).collect();
        let mut words = cause.clone();
        add_words(&mut words, pools.iter().flat_map(PoolLayout::words));
        add_words(&mut words, promotion_gauge.iter().chain(&old_regions).flat_map(Formula::words));
        let usual = words.len();
        Self {
            pools,
            cause,
            promotion_gauge,
            old_regions,
            next_id: None,
            words,
            usual,
            causes_seen: HashSet::new(),
        }
    }

    /// Pools whose words come last, so that a probe can leave them out.
    pub fn add_optional(&mut self, pools: Vec<PoolLayout>) {
        add_words(&mut self.words, pools.iter().flat_map(PoolLayout::words));
        self.pools.extend(pools);
    }

    /// The VM's counter of collections. It comes first, so that a probe can read it alone.
    pub fn add_ids(&mut self, address: u64) {
        self.words.insert(0, *self.next_id.insert(Operand::word(address).narrow(4)));
        self.usual += 1;
    }

    pub fn id_words(&self) -> &[Operand] {
        self.next_id.as_slice()
    }

    pub fn usual_words(&self) -> &[Operand] {
        &self.words[..self.usual]
    }

    pub fn words(&self) -> &[Operand] {
        &self.words
    }

    pub fn has_cause(&self) -> bool {
        !self.cause.is_empty()
    }

    /// `values` are those of [`Self::words`], in order. With none, the state is empty.
    pub fn decode(&mut self, values: &[Option<u64>]) -> HeapState {
        let value_of = |word| *values.get(self.words.iter().position(|&known| known == word)?)?;
        let cause: Option<Vec<u64>> = self.cause.iter().map(|&word| value_of(word)).collect();
        let cause = cause.and_then(|text| real_cause(printable(bytemuck::cast_slice(&text))));
        if self.causes_seen.len() < MAX_CAUSES {
            self.causes_seen.extend(cause.clone());
        }
        HeapState {
            pools: PoolLayout::evaluate_all(&self.pools, value_of),
            cause: cause.and_then(|cause| self.causes_seen.get(&cause).cloned()),
            promotion_gauge: self
                .promotion_gauge
                .as_ref()
                .and_then(|gauge| gauge.evaluate(value_of)),
            old_regions: self.old_regions.as_ref().and_then(|count| count.evaluate(value_of)),
            latest_id: self
                .next_id
                .and_then(|next| value_of(next)?.checked_sub(1)?.try_into().ok()),
        }
    }
}

/// In the order of their addresses, so that a probe reads neighbours together.
fn add_words(words: &mut Vec<Operand>, more: impl Iterator<Item = Operand>) {
    let mut more = Vec::from_iter(more);
    more.sort_by_key(|word| word.constant);
    for word in more {
        if !words.contains(&word) {
            words.push(word);
        }
    }
}

/// HotSpot says "No GC" where a stop has no cause of its own.
pub fn real_cause(cause: Name) -> Option<Name> {
    (!matches!(&*cause, "" | "No GC")).then_some(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_the_heap_is_never_taken_for_all_of_it() {
        let pools = (1..).zip(["Eden Space", "Tenured Gen", "Metaspace"]).map(|(at, name)| {
            PoolLayout::new(name, Formula::word(8 * at), Formula::constant(9), None)
        });
        let mut layout = HeapStateLayout::new(pools.collect(), None, None, None);
        let mut roles = |values: [Option<u64>; 3]| {
            Vec::from_iter(layout.decode(&values).pools.iter().map(|it| it.role))
        };
        assert_eq!(roles([Some(1), Some(1), None]), [Role::Eden, Role::Old]);
        assert_eq!(roles([Some(1), None, Some(1)]), [Role::NonHeap]);
    }

    #[test]
    fn a_target_cannot_invent_causes_without_end() {
        let mut layout = HeapStateLayout::new(Vec::new(), Some(0), None, None);
        let mut cause = |n: u32| {
            let text = u64::from_le_bytes(format!("{n:08}").as_bytes().try_into().unwrap());
            layout.decode(&[text, 0, 0, 0, 0, 0].map(Some)).cause
        };
        assert_eq!((0..1000).filter_map(&mut cause).count(), MAX_CAUSES);
        assert_eq!(cause(7).as_deref(), Some("00000007"));
    }
}
