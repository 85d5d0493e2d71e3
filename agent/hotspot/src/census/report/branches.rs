//! The holders as one tree, for a picture.

use super::{holders::Pile, words};
use crate::census::{catalog::Catalog, trace::paths::NO_CLASS};
use model::census::{Branch, HolderKind, MAX_BRANCHES};
use std::collections::BinaryHeap;

/// A smaller part of its holder is not drawn.
const LEAST_PART: u64 = 1000;

/// `all_bytes` includes the holders that are too small to be listed.
pub fn of(catalog: &Catalog, piles: &[Pile], all_bytes: u64) -> Vec<Branch> {
    let top = |pile: &Pile| Branch {
        parent: None,
        name: pile.name.clone(),
        kind: pile.kind,
        bytes: pile.bytes(),
    };
    let mut branches = Vec::from_iter(piles.iter().map(top));
    let rest = all_bytes - branches.iter().map(|it| it.bytes).sum::<u64>();
    branches.extend((rest > 0).then(|| Branch {
        parent: None,
        name: "smaller holders".into(),
        kind: HolderKind::Vm,
        bytes: rest,
    }));

    // By their bytes: each one's pile and path, and its parent's branch.
    let mut waiting = BinaryHeap::new();
    let below = |at: usize, path: u32, parent: usize| {
        let pile: &Pile = &piles[at];
        let children =
            pile.tree.children(path).iter().map(move |&it| (pile.tree.bytes(it), at, it, parent));
        children.take_while(|it| it.0 > pile.bytes() / LEAST_PART)
    };
    for (at, pile) in piles.iter().enumerate() {
        match pile.tree.paths.get(pile.top).class {
            NO_CLASS => waiting.extend(below(at, pile.top, at)),
            _ => waiting.push((pile.bytes(), at, pile.top, at)),
        }
    }
    while let Some((bytes, at, path, parent)) =
        waiting.pop().filter(|_| branches.len() < MAX_BRANCHES)
    {
        let name = words::branch(catalog, piles[at].tree.paths.get(path)).into();
        waiting.extend(below(at, path, branches.len()));
        branches.push(Branch { parent: Some(parent as u32), name, kind: piles[at].kind, bytes });
    }
    branches
}
