//! Shares the heap out among its holders.

use super::{by_name, words};
use crate::census::{
    Reader,
    catalog::Catalog,
    counting::{Counted, LANES},
    owning::Owned,
    roots::RootName,
    trace::paths::{NO_CLASS, Path, SHARED},
    tree::Tree,
};
use model::{
    census::{Holder, HolderKind},
    text::Name,
};

const CLASSES: usize = 5;

/// A part of a tree that one holder has.
pub struct Pile<'a> {
    pub tree: &'a Tree<'a>,
    pub top: u32,
    pub kind: HolderKind,
    pub name: Name,
    /// Where the first trace has the same objects.
    pub origin: u32,
    root: Name,
    /// From the root to just above `top`.
    above: Vec<&'a Path>,
    shared_with: Option<Name>,
    error_bytes: u64,
}

/// The second trace, with what each owner alone has and what it has in common with later ones.
pub type Second<'a> = (&'a Owned, Tree<'a>, Tree<'a>);

pub fn piles<'a>(
    reader: &Reader,
    counted: &Counted,
    first: &'a Tree<'a>,
    second: Option<&'a Second<'a>>,
) -> Vec<Pile<'a>> {
    let catalog = &reader.catalog;
    // The pile of the first trace from this path on.
    let pile = |origin: u32| {
        let mut above = Vec::from_iter(first.paths.lineage(origin).skip(1));
        above.reverse();
        let root = counted
            .roots
            .binary_search(above.first().unwrap_or(&origin))
            .map(|it| &reader.roots.all[it]);
        let root_name: Name = match root.map(|it| &it.name) {
            Ok(RootName::Text(text)) => text.clone(),
            Ok(&RootName::Field(field)) => {
                format!("static {}", words::qualified(catalog.field(field))).into()
            }
            Err(_) => "the finalizer queue".into(),
        };
        let path = first.paths.get(origin);
        let lane = usize::from(path.lane).checked_sub(1).map(|lane| LANES[lane].1);
        let name = first
            .paths
            .lineage(origin)
            .find_map(|it| words::holder_name(catalog.field(first.paths.get(it).field)));
        Pile {
            tree: first,
            top: origin,
            kind: lane.or(root.ok().map(|it| it.kind)).unwrap_or(HolderKind::Finalizer),
            name: name.map_or(root_name.clone(), Into::into),
            origin,
            root: root_name,
            above: above.into_iter().map(|it| first.paths.get(it)).collect(),
            shared_with: None,
            error_bytes: 0,
        }
    };
    let is_wanted =
        |&top: &u32| first.bytes(top) > 0 && (second.is_none() || first.paths.get(top).lane > 0);
    let mut piles = Vec::from_iter(first.tops().filter(is_wanted).map(pile));
    let Some((owned, exclusive, common)) = second else { return piles };

    let origins = [&counted.roots[..], &owned.inner].concat();
    let has_shared = owned.paths.get(SHARED).count.bytes > 0;
    for (owner, (&top, &origin)) in owned.owners.iter().zip(&origins).enumerate() {
        // What is shared is a count of samples, and has the error of one.
        let doubtful = exclusive.bytes(top).min(common.bytes(top))
            + owned.sample_bytes * u64::from(has_shared);
        let error_bytes = 2 * doubtful.saturating_mul(owned.sample_bytes).isqrt();
        // A thread that was running in the first trace may have stood still in the second.
        let gain = exclusive.bytes(top).saturating_sub(first.bytes(origin));
        if owner < counted.roots.len() {
            let is_found_again = |it: &Pile| {
                it.kind == HolderKind::RunningThread
                    && first.paths.get(it.top).parent == origin
                    && it.bytes() < 2 * gain
            };
            if gain > 0 && reader.roots.all[owner].kind == HolderKind::Thread {
                piles.retain(|it| !is_found_again(it));
            }
        }
        let rival = owner.checked_sub(counted.roots.len()).and_then(|it| owned.rivals[it]);
        for (tree, other) in [(exclusive, rival), (common, owned.sharers.get(&top).copied())] {
            if tree.bytes(top) > 0 {
                let (plain, is_shared) =
                    (pile(origin), other.is_some() || std::ptr::eq(tree, common));
                let kind = if is_shared { HolderKind::Shared } else { plain.kind };
                let shared_with = other.map(|it| pile(origins[it]).name);
                piles.push(Pile { tree, top, kind, shared_with, error_bytes, ..plain });
            }
        }
    }
    piles
}

impl Pile<'_> {
    pub fn bytes(&self) -> u64 {
        self.tree.bytes(self.top)
    }

    pub fn holder(&self, catalog: &Catalog) -> Holder {
        let (tree, family) = (self.tree, self.tree.family(self.top));
        let classed = family.iter().filter(|&&it| tree.paths.get(it).class != NO_CLASS);
        let mut classes = by_name(
            classed.map(|&it| (&catalog.class(tree.paths.get(it).class).name, tree.own(it))),
        );
        classes.truncate(CLASSES);
        // An inner holder's own top only stands in for what is above it.
        let is_stand_in = |path: &&Path| path.parent == SHARED && !self.above.is_empty();
        let below = self.trunk(catalog).map(|it| tree.paths.get(it)).filter(|it| !is_stand_in(it));
        let steps = words::steps(catalog, &Vec::from_iter(self.above.iter().copied().chain(below)));
        Holder {
            name: self.name.clone(),
            kind: self.kind,
            root: self.root.clone(),
            path: [vec![self.root.to_string()], steps].concat().join(" → ").into(),
            retained_bytes: self.bytes(),
            error_bytes: self.error_bytes,
            objects: family.iter().map(|&it| tree.own(it)[0]).sum(),
            shared_with: self.shared_with.clone(),
            classes,
        }
    }

    /// Down from the top, for as long as one path has much of the memory.
    fn trunk(&self, catalog: &Catalog) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.top), move |&index| {
            let (path, &child) = (self.tree.paths.get(index), self.tree.children(index).first()?);
            let is_end =
                path.class != NO_CLASS && &*catalog.class(path.class).name == "java.lang.String";
            let is_much = 3 * self.tree.bytes(child) >= self.tree.bytes(index)
                && 5 * self.tree.bytes(child) >= self.bytes();
            (path.class == NO_CLASS || is_much && !is_end).then_some(child)
        })
    }
}
