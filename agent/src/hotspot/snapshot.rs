//! The state of the heap that a probe fetches along with its own arguments.

use super::{formula::Formula, heap::PoolLayout};
use crate::{
    event::Pool,
    text::{Name, printable},
};
use agent_ebpf::Operand;

/// Room for the longest of HotSpot's GC causes.
const CAUSE_WORDS: u64 = 6;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Lacks any pool whose memory could not be read.
    pub pools: Vec<Pool>,
    pub cause: Option<Name>,
    pub promoted_by_last_cycle: Option<u64>,
}

#[derive(Default)]
pub struct SnapshotLayout {
    pools: Vec<PoolLayout>,
    /// How many of the first words hold the cause's text.
    cause_words: usize,
    promoted: Option<Formula>,
    words: Vec<Operand>,
}

impl SnapshotLayout {
    /// `cause` is the address of the text of the current GC cause.
    pub fn new(pools: Vec<PoolLayout>, cause: Option<u64>, promoted: Option<Formula>) -> Self {
        let text =
            |address| (0..CAUSE_WORDS).map(move |word| Operand::constant(address).load(8 * word));
        let mut words: Vec<_> = cause.into_iter().flat_map(text).collect();
        let cause_words = words.len();
        let sizes = pools
            .iter()
            .flat_map(PoolLayout::words)
            .chain(promoted.iter().flat_map(Formula::words));
        for word in sizes {
            if !words.contains(&word) {
                words.push(word);
            }
        }
        Self { pools, cause_words, promoted, words }
    }

    pub fn words(&self) -> &[Operand] {
        &self.words
    }

    pub fn cause_words(&self) -> &[Operand] {
        &self.words[..self.cause_words]
    }

    /// `values` start with those of [`Self::cause_words`].
    pub fn cause(&self, values: &[Option<u64>]) -> Option<Name> {
        let text: Vec<u64> =
            values.get(..self.cause_words)?.iter().copied().collect::<Option<_>>()?;
        real_cause(printable(bytemuck::cast_slice(&text)))
    }

    /// `values` are those of [`Self::words`], in order.
    pub fn decode(&self, values: &[Option<u64>]) -> Snapshot {
        let value_of = |word| *values.get(self.words.iter().position(|&known| known == word)?)?;
        Snapshot {
            pools: self.pools.iter().filter_map(|pool| pool.evaluate(value_of)).collect(),
            cause: self.cause(values),
            promoted_by_last_cycle: self
                .promoted
                .as_ref()
                .and_then(|bytes| bytes.evaluate(value_of)),
        }
    }
}

/// HotSpot says "No GC" where a stop has no cause of its own.
pub fn real_cause(cause: Name) -> Option<Name> {
    (!matches!(&*cause, "" | "No GC")).then_some(cause)
}
