//! Finds the fields below the roots in which memory piles up.
//!
//! In a server nearly every root leads to nearly everything, so no root alone keeps much. Such a
//! field does, and is weighed as a holder of its own.

use super::{
    catalog::Catalog,
    fields::{ELEMENT, NODE, Role},
    tree::Tree,
};
use foldhash::HashMap;

/// An inner holder has at least this part of the heap.
const LEAST_PART: u64 = 50;
/// A path goes on while it leads to no more objects than this, or than twice those before.
const FEW: u32 = 32;

/// For each pile, the paths of the fields that lead to it, the nearest last.
pub fn chains(tree: &Tree, roots: &[u32], catalog: &Catalog) -> Vec<Vec<u32>> {
    let least = (roots.iter().map(|&it| tree.bytes(it)).sum::<u64>() / LEAST_PART).max(1);
    let mut by_field = HashMap::<u32, u64>::default();
    for (path, &bytes) in tree.paths.all.iter().zip(&tree.bytes) {
        *by_field.entry(path.field).or_default() += bytes;
    }
    let is_usable = |index: u32| {
        let (path, field) = (tree.paths.get(index), catalog.field(tree.paths.get(index).field));
        let is_named = match field.role {
            Role::Special => false,
            // A node's field is in every collection of its kind, unseen.
            Role::Structure | Role::Content => {
                !matches!(path.field, ELEMENT | NODE) && !field.owner.contains('$')
            }
            _ => true,
        };
        is_named && by_field[&path.field] <= tree.bytes(index) + tree.bytes(index) / 10
    };

    let mut waiting = Vec::from_iter(
        roots.iter().filter(|&&it| tree.bytes(it) >= least).map(|&it| (it, Vec::new())),
    );
    let mut chains = Vec::new();
    while let Some((index, chain)) = waiting.pop() {
        let path = tree.paths.get(index);
        let is_narrow = |&child: &u32| {
            let child = tree.paths.get(child);
            !path.is_linked
                && (child.is_linked
                    || child.count.instances <= FEW.max(path.count.instances.saturating_mul(2)))
        };
        let heavy = tree.children(index).iter().copied().take_while(|&it| tree.bytes(it) >= least);
        let (narrow, wide): (Vec<u32>, Vec<u32>) = heavy.partition(is_narrow);
        let sum = |paths: &[u32]| paths.iter().map(|&it| tree.bytes(it)).sum::<u64>();
        if sum(&narrow) <= sum(&wide) {
            chains.push(chain);
            continue;
        }
        for child in narrow {
            waiting.push((
                child,
                chain.iter().copied().chain(is_usable(child).then_some(child)).collect(),
            ));
        }
    }
    chains
}

/// The end of each chain, outer ones first.
pub fn ends(chains: &[Vec<u32>]) -> Vec<u32> {
    let mut ends = Vec::from_iter(chains.iter().filter_map(|chain| chain.last().copied()));
    ends.sort_unstable();
    ends.dedup();
    ends
}
