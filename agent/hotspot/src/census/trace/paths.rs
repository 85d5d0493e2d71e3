//! The tree of paths by which objects were first reached. A path is a series of fields and classes,
//! so all the objects that are reached alike share one.
//!
//! A collection's nodes and arrays are folded into the collection, and a path that comes round to a
//! step that it has made is folded back onto that step.

use crate::census::{
    catalog::{Catalog, Form},
    fields::{ELEMENT, GAP, ROOT, Role},
};
use foldhash::HashMap;
use std::ops::AddAssign;

/// Of what an earlier owner has reached too.
pub const SHARED: u32 = 0;
/// A root, or a gap, has no class.
pub const NO_CLASS: u32 = u32::MAX;

/// From so many paths on, only those with `BUSY` objects are extended. The rest go on after a gap.
const CROWD: usize = 80_000;
const BUSY: u32 = 32;
const MAX_PATHS: usize = 160_000;
const MAX_STEPS: usize = 400_000;
const MAX_DEPTH: u8 = 48;

pub struct Paths {
    /// A path comes after its parent.
    pub all: Vec<Path>,
    steps: HashMap<(u32, u32, u32), Option<Step>>,
    /// Those with anything in this round.
    in_round: Vec<u32>,
    /// The first path of each lane.
    firsts: HashMap<u8, u32>,
}

#[derive(Clone, Default)]
pub struct Path {
    /// A root's is `SHARED`.
    pub parent: u32,
    pub field: u32,
    pub class: u32,
    /// Its root, or where it entered its lane.
    pub top: u32,
    pub lane: u8,
    depth: u8,
    pub is_linked: bool,
    pub is_collection: bool,
    pub count: Count,
    /// Young objects, which are counted anew if they move before the trace is over.
    round: Count,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Count {
    pub bytes: u64,
    pub objects: u32,
    /// Without a collection's parts.
    pub instances: u32,
    pub entries: u32,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub path: u32,
    /// The object is a part of the collection that the path ends in.
    pub is_part: bool,
}

impl AddAssign for Count {
    #[inline(always)]
    fn add_assign(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.objects = self.objects.wrapping_add(more.objects);
        self.instances = self.instances.wrapping_add(more.instances);
        self.entries = self.entries.wrapping_add(more.entries);
    }
}

impl Paths {
    pub fn new() -> Self {
        let all = vec![Path { class: NO_CLASS, ..Path::default() }];
        Self { all, steps: HashMap::default(), in_round: Vec::new(), firsts: HashMap::default() }
    }

    pub fn get(&self, path: u32) -> &Path {
        &self.all[path as usize]
    }

    pub fn add_root(&mut self, lane: u8) -> u32 {
        let top = self.all.len() as u32;
        self.push(Path {
            parent: SHARED,
            field: ROOT,
            class: NO_CLASS,
            top,
            lane,
            ..Path::default()
        })
    }

    /// Itself first, and its root last.
    pub fn lineage(&self, path: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(path), |&it| {
            Some(self.get(it).parent).filter(|&it| it != SHARED)
        })
    }

    /// `None` if no such object can be in that field, so that the reading was wrong.
    #[inline(always)]
    pub fn step(
        &mut self,
        catalog: &Catalog,
        from: u32,
        field: u32,
        class: u32,
        lane: u8,
    ) -> Option<Step> {
        match self.steps.get(&(from, field, class)) {
            Some(&known) => known,
            None => self.first_step(catalog, from, field, class, lane),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, path: u32, count: Count, is_young: bool) {
        let at = &mut self.all[path as usize];
        if !is_young {
            return at.count += count;
        }
        if at.round == Count::default() {
            self.in_round.push(path);
        }
        at.round += count;
    }

    /// Whether so many objects take this path that it matters little which comes first.
    #[inline(always)]
    pub fn is_busy(&self, path: u32) -> bool {
        let at = self.get(path);
        at.count.objects.saturating_add(at.round.objects) >= BUSY
    }

    pub fn end_round(&mut self, is_kept: bool) {
        for path in self.in_round.drain(..) {
            let path = &mut self.all[path as usize];
            let round = std::mem::take(&mut path.round);
            path.count += if is_kept { round } else { Count::default() };
        }
    }

    /// No step can be made after this.
    pub fn seal(&mut self) {
        self.steps = HashMap::default();
    }

    #[cold]
    fn first_step(
        &mut self,
        catalog: &Catalog,
        from: u32,
        field: u32,
        class: u32,
        lane: u8,
    ) -> Option<Step> {
        let (parent, role, of) =
            (self.get(from).clone(), catalog.field(field).role, catalog.class(class));
        let can_be_part = of.is_utility || matches!(of.form, Form::References { .. });
        let whole = |path| Some(Step { path, is_part: false });
        let step = if !catalog.fits(field, class) {
            None
        } else if parent.is_collection && role == Role::Structure && can_be_part {
            Some(Step { path: from, is_part: true })
        } else if parent.is_collection && role == Role::Content && field != ELEMENT {
            self.step(catalog, from, ELEMENT, class, lane)
        } else if let Some(earlier) =
            self.repeated(from, field, class, role).filter(|_| parent.lane == lane)
        {
            self.all[earlier as usize].is_linked = true;
            whole(earlier)
        } else if self.all.len() >= MAX_PATHS || self.steps.len() >= MAX_STEPS {
            let first = self.firsts.get(&lane).copied().filter(|_| parent.lane != lane);
            return whole(self.gap(first.unwrap_or(parent.top)));
        } else if parent.lane == lane && self.is_cut_short(from, role) {
            let gap = self.gap(parent.top);
            return self.step(catalog, gap, field, class, lane);
        } else {
            let top = if parent.lane == lane { parent.top } else { self.all.len() as u32 };
            let (depth, is_collection) = (parent.depth.saturating_add(1), of.is_collection);
            whole(self.push(Path {
                parent: from,
                field,
                class,
                top,
                lane,
                depth,
                is_collection,
                ..Path::default()
            }))
        };
        if self.steps.len() < MAX_STEPS {
            self.steps.insert((from, field, class), step);
        }
        step
    }

    /// The path that this step comes round to. What collections hold says nothing of a structure.
    fn repeated(&self, from: u32, field: u32, class: u32, role: Role) -> Option<u32> {
        let parent = self.get(from);
        if parent.class == class && !parent.is_collection {
            return Some(from);
        }
        let mut earlier = self.lineage(from).take_while(|&it| self.get(it).top == parent.top);
        earlier.find(|&it| {
            role != Role::Content && (self.get(it).field, self.get(it).class) == (field, class)
        })
    }

    fn is_cut_short(&self, from: u32, role: Role) -> bool {
        let parent = self.get(from);
        let is_crowded = self.all.len() >= CROWD && role != Role::Content && !self.is_busy(from);
        parent.class != NO_CLASS && (is_crowded || parent.depth >= MAX_DEPTH)
    }

    fn gap(&mut self, top: u32) -> u32 {
        if let Some(Some(known)) = self.steps.get(&(top, GAP, NO_CLASS)) {
            return known.path;
        }
        let lane = self.get(top).lane;
        let path = self.push(Path {
            parent: top,
            field: GAP,
            class: NO_CLASS,
            top,
            lane,
            ..Path::default()
        });
        self.steps.insert((top, GAP, NO_CLASS), Some(Step { path, is_part: false }));
        path
    }

    fn push(&mut self, path: Path) -> u32 {
        let index = self.all.len() as u32;
        self.firsts.entry(path.lane).or_insert(index);
        self.all.push(path);
        index
    }
}
