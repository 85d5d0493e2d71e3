//! Metaspace, chunk by chunk. Its reservations are shown end to end, the oldest first.
//!
//! vmStructs has none of this. Each structure is known by what it holds, and each chunk must
//! name its reservation and begin where the one before it ends.

use super::off_heap::{OffHeap, Survey};
use crate::{Jvm, names::mangled, pools, release::MetaspaceChunks};
use anyhow::{Result, ensure};
use model::TileKind;
use process::{Memory, PageCache};
use std::{collections::HashSet, iter::successors, ops::Range};

const MAX_NODES: usize = 16_384;
const MAX_CHUNKS: usize = 1 << 20;
/// More than a node has, and than a manager's lists have.
const SEARCHED_WORDS: usize = 32;

#[derive(Clone, Copy)]
pub enum Design {
    /// JDK 8: each chunk starts with its header. The address is that of the lists of free ones.
    Listed { manager: u64 },
    /// Until JDK 16: the header has a flag for that, and does not count as used.
    Flagged,
    /// Chunks are split from large roots, and their headers lie elsewhere.
    Buddies,
}

struct Walk<'a, M> {
    memory: &'a M,
    survey: Survey,
    chunks_left: usize,
}

/// The list of one space's reservations.
pub struct Reservations {
    name: &'static str,
    design: Design,
    first_node: u64,
}

pub(super) fn spaces(jvm: &Jvm) -> Result<Vec<OffHeap>> {
    let spaces = reservations(jvm)?.into_iter().map(|Reservations { name, design, first_node }| {
        OffHeap::new(name, TileKind::Metadata, pools::metaspace_used(jvm).ok(), move |memory| {
            design.survey(memory, first_node, MAX_NODES)
        })
    });
    Ok(spaces.collect())
}

pub fn reservations(jvm: &Jvm) -> Result<Vec<Reservations>> {
    let mut kinds = vec![("Metaspace", "_nonclass_space_context", "_space_list", "metadata")];
    if jvm.flags.is_on("UseCompressedClassPointers")? {
        kinds.push(("Class space", "_class_space_context", "_class_space_list", "class"));
    }
    let space = |(name, context, list, manager): (&'static str, &str, &str, &str)| {
        let pointer = |name: String| jvm.memory.word(jvm.symbol(&mangled(&name))?);
        let (design, first_node) = match jvm.release.metaspace_chunks() {
            MetaspaceChunks::Listed => {
                let manager = pointer(format!("Metaspace::_chunk_manager_{manager}"))?;
                (Design::Listed { manager }, pointer(format!("Metaspace::{list}"))?)
            }
            MetaspaceChunks::Flagged => (Design::Flagged, pointer(format!("Metaspace::{list}"))?),
            // A context has a name and a list. That has its methods, a name and its first node.
            MetaspaceChunks::Buddies => {
                let context = pointer(format!("metaspace::MetaspaceContext::{context}"))?;
                (Design::Buddies, jvm.memory.field(context, 8)?.wrapping_add(16))
            }
        };
        // One node is enough to tell, and a torn walk of it is rare.
        let is_understood = (0..3).any(|_| !design.survey(&jvm.memory, first_node, 1).is_torn);
        ensure!(is_understood, "this build's metaspace is laid out in a way that is not known");
        Ok(Reservations { name, design, first_node })
    };
    kinds.into_iter().map(space).collect()
}

/// And whether their list leads back into itself.
fn nodes(memory: &impl Memory, first_node: u64, max_nodes: usize) -> (Vec<u64>, bool) {
    // A node starts with the pointer to the next.
    let next = |&node: &u64| memory.word(node).ok().filter(|&next| next != 0);
    let (mut seen, mut is_cyclic) = (HashSet::new(), false);
    let nodes = successors(next(&first_node), next).take(max_nodes).take_while(|&node| {
        is_cyclic = !seen.insert(node);
        !is_cyclic
    });
    (Vec::from_iter(nodes), is_cyclic)
}

/// A node has a `VirtualSpace`: its reserved and its committed bounds, and ten words more.
/// The end of the last chunk comes next.
fn virtual_space(fields: &[u64]) -> Option<&[u64; 15]> {
    fields
        .array_windows()
        .find(|it| it[0] != 0 && it[0] == it[2] && [it[2], it[14], it[3], it[1]].is_sorted())
}

/// A node has its start, its words and the words handed out; and further on a table of roots:
/// its start again, a count, and an array of pairs of a root's start and first chunk.
fn root_table(memory: &impl Memory, fields: &[u64]) -> Option<[u64; 3]> {
    fields.array_windows().find(|it| it[0] != 0 && memory.word(it[2]).ok() == Some(it[0])).copied()
}

impl Reservations {
    pub fn addresses(&self, memory: &impl Memory) -> Vec<Range<u64>> {
        let reserved = |node| {
            let fields = memory.first_words::<SEARCHED_WORDS>(node);
            if let Design::Buddies = self.design {
                let [low, ..] = root_table(memory, &fields)?;
                // The start comes first in its `ReservedSpace`, with a size in bytes.
                let &[_, words] = fields.array_windows().filter(|it| it[0] == low).nth(1)?;
                return Some(low..low.checked_add(words.checked_mul(8)?)?);
            }
            virtual_space(&fields).map(|&[low, high, ..]| low..high)
        };
        nodes(memory, self.first_node, MAX_NODES).0.into_iter().filter_map(reserved).collect()
    }
}

impl Design {
    pub fn survey(self, memory: &impl Memory, first_node: u64, max_nodes: usize) -> Survey {
        let memory = &PageCache::new(memory);
        let (mut nodes, is_cyclic) = nodes(memory, first_node, max_nodes);
        if let Self::Buddies = self {
            nodes.reverse();
        }
        let mut walk = Walk { memory, survey: Survey::default(), chunks_left: MAX_CHUNKS };
        let is_whole = nodes.iter().all(|&node| {
            let fields = memory.first_words::<SEARCHED_WORDS>(node);
            match self {
                Self::Listed { manager } => {
                    let heads = memory.first_words::<SEARCHED_WORDS>(manager);
                    // Only free chunks are linked backwards. The first of a list is named by the
                    // manager or, if it is huge, points at the tree's node just after it.
                    walk.in_place(node, &fields, |chunk, &[_, _, previous, _, _, tree, _]| {
                        let is_first = heads.contains(&chunk) || tree == chunk.wrapping_add(48);
                        (previous == 0 && !is_first).then_some(0)
                    })
                }
                Self::Flagged => walk
                    .in_place(node, &fields, |_, &[.., flags]| (flags & 0xff00 == 0).then_some(64)),
                Self::Buddies => walk.buddies(node, &fields),
            }
            .is_some()
        });
        Survey {
            is_torn: !is_whole
                || is_cyclic
                || memory.word(first_node).is_err()
                || nodes.len() == MAX_NODES,
            ..walk.survey
        }
    }
}

impl<M: Memory> Walk<'_, M> {
    fn words<const N: usize>(&mut self, address: u64) -> Option<[u64; N]> {
        self.chunks_left = self.chunks_left.checked_sub(1)?;
        let mut words = [0u64; N];
        self.memory.read(address, bytemuck::cast_slice_mut(&mut words)).ok().map(|()| words)
    }

    /// `first_used` is `None` for a free chunk.
    fn in_place(
        &mut self,
        node: u64,
        fields: &[u64],
        first_used: impl Fn(u64, &[u64; 7]) -> Option<u64>,
    ) -> Option<()> {
        let &[low, _, _, high, .., top] = virtual_space(fields)?;
        let start = self.survey.length;
        self.survey.length = start.checked_add(high - low)?;
        self.survey.committed.push(start..self.survey.length);
        let mut chunk = low;
        while chunk < top {
            let header @ [words, _, _, owner, chunk_top, _, _] = self.words(chunk)?;
            let end = chunk.checked_add(words.checked_mul(8)?)?;
            (owner == node && chunk < end && end <= top).then_some(())?;
            if let Some(skipped) = first_used(chunk, &header) {
                let offset = |address: u64| start + (address.clamp(chunk, end) - low);
                self.survey.add_used(offset(chunk.saturating_add(skipped))..offset(chunk_top));
            }
            chunk = end;
        }
        Some(())
    }

    fn buddies(&mut self, node: u64, fields: &[u64]) -> Option<()> {
        let [low, count, roots] = root_table(self.memory, fields)?;
        let start = self.survey.length;
        let offset = |address: u64, words: u64| {
            start.checked_add(address.checked_sub(low)?)?.checked_add(words.checked_mul(8)?)
        };
        let mut reached = start;
        for root in 0..u64::from(count as u32) {
            let [_, mut chunk] = self.words(roots.wrapping_add(16 * root))?;
            // Roots are handed out in order.
            if chunk == 0 {
                break;
            }
            while chunk != 0 {
                let [base, used, committed, _, owner, _, _, _, next] = self.words(chunk)?;
                let begin = offset(base, 0)?;
                (owner == node && begin >= reached && used <= committed).then_some(())?;
                // No chunk is empty, even if none of it is committed, so a cycle ends here.
                reached = offset(base, committed.max(1))?;
                if committed > 0 {
                    self.survey.length = reached;
                    self.survey.committed.push(begin..reached);
                    self.survey.add_used(begin..offset(base, used)?);
                }
                chunk = next;
            }
        }
        Some(())
    }
}
