//! A trace's paths, with the bytes that lie below each.

use super::trace::paths::{Path, Paths, SHARED};
use std::cmp::Reverse;

pub struct Tree<'a> {
    pub paths: &'a Paths,
    /// The share of each path's objects that belongs in this tree.
    shares: Vec<f32>,
    /// With all that lies below, as far as the lane goes.
    pub bytes: Vec<u64>,
    /// By their parents, and then the largest first.
    children: Vec<u32>,
}

impl<'a> Tree<'a> {
    pub fn whole(paths: &'a Paths) -> Self {
        Self::new(paths, vec![1.0; paths.all.len()])
    }

    pub fn new(paths: &'a Paths, shares: Vec<f32>) -> Self {
        let mut tree =
            Self { paths, shares, bytes: vec![0; paths.all.len()], children: Vec::new() };
        for path in (SHARED + 1..paths.all.len() as u32).rev() {
            tree.bytes[path as usize] += tree.own(path)[1];
            let &Path { parent, top, .. } = paths.get(path);
            if top != path && tree.bytes(path) > 0 {
                tree.bytes[parent as usize] += tree.bytes(path);
                tree.children.push(path);
            }
        }
        tree.children.sort_unstable_by_key(|&it| {
            (paths.get(it).parent, Reverse(tree.bytes[it as usize]), it)
        });
        tree
    }

    pub fn bytes(&self, path: u32) -> u64 {
        self.bytes[path as usize]
    }

    /// The objects and bytes of the path itself.
    pub fn own(&self, path: u32) -> [u64; 2] {
        let (count, share) = (self.paths.get(path).count, f64::from(self.shares[path as usize]));
        [count.objects.into(), count.bytes].map(|it| (it as f64 * share).round() as u64)
    }

    pub fn children(&self, path: u32) -> &[u32] {
        let end = |after| self.children.partition_point(|&it| self.paths.get(it).parent < after);
        &self.children[end(path)..end(path + 1)]
    }

    /// The roots, and the paths by which later lanes are entered.
    pub fn tops(&self) -> impl Iterator<Item = u32> {
        (SHARED + 1..self.bytes.len() as u32).filter(|&it| self.paths.get(it).top == it)
    }

    /// Itself, and all that lies below it.
    pub fn family(&self, path: u32) -> Vec<u32> {
        let (mut family, mut next) = (vec![path], 0);
        while let Some(&path) = family.get(next) {
            family.extend(self.children(path));
            next += 1;
        }
        family
    }
}
