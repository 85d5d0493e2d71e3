//! The difference between two censuses.

use super::Kept;
use jiff::Timestamp;
use model::{
    census::{Census, HolderKind, MAX_CLASSES},
    text::Name,
};
use serde::Serialize;
use std::{cmp::Reverse, collections::BTreeMap};

const MAX_ROWS: usize = 200;

#[derive(Clone, Serialize)]
pub struct Changes {
    pub base_id: u64,
    pub base_time: Timestamp,
    pub before_bytes: u64,
    pub after_bytes: u64,
    /// Only what has changed, the greatest change first.
    pub holders: Vec<HolderChange>,
    pub classes: Vec<ClassChange>,
}

#[derive(Clone, Serialize)]
pub struct HolderChange {
    pub name: Name,
    pub kind: HolderKind,
    pub path: Name,
    /// `None` where it was not among those that are listed.
    pub before_bytes: Option<u64>,
    pub after_bytes: Option<u64>,
}

#[derive(Clone, Serialize)]
pub struct ClassChange {
    pub class: Name,
    pub before_objects: u64,
    pub after_objects: u64,
    pub before_bytes: u64,
    pub after_bytes: u64,
}

impl Changes {
    pub fn of(base: &Kept, later: &Kept) -> Self {
        let sides = [&*base.census, &*later.census];
        Self {
            base_id: base.id,
            base_time: base.time,
            before_bytes: base.census.bytes,
            after_bytes: later.census.bytes,
            holders: holders(sides),
            classes: classes(sides),
        }
    }
}

impl HolderChange {
    pub fn difference(&self) -> i128 {
        i128::from(self.after_bytes.unwrap_or(0)) - i128::from(self.before_bytes.unwrap_or(0))
    }
}

/// Without those whose change is within their error.
pub(super) fn holders(sides: [&Census; 2]) -> Vec<HolderChange> {
    let mut all = BTreeMap::new();
    // The later one first, so that its path is the one that is shown.
    for (is_later, holder) in [1, 0]
        .into_iter()
        .flat_map(|side| sides[side].holders.iter().map(move |it| (side == 1, it)))
    {
        let (name, kind, path) = (holder.name.clone(), holder.kind, holder.path.clone());
        let unseen = HolderChange { name, kind, path, before_bytes: None, after_bytes: None };
        let (change, error) = all.entry((&holder.name, kind.name())).or_insert((unseen, 0u64));
        let bytes = if is_later { &mut change.after_bytes } else { &mut change.before_bytes };
        *bytes = Some(bytes.unwrap_or(0).saturating_add(holder.retained_bytes));
        *error = error.saturating_add(holder.error_bytes);
    }
    let changed =
        all.into_values().filter(|(change, error)| change.difference().abs() > (*error).into());
    let mut changed = Vec::from_iter(changed.map(|it| it.0));
    changed.sort_by_key(|it| Reverse(it.difference().abs()));
    changed
}

fn classes(sides: [&Census; 2]) -> Vec<ClassChange> {
    let mut all = BTreeMap::<_, [Option<(u64, u64)>; 2]>::new();
    for (side, census) in sides.iter().enumerate() {
        census
            .classes
            .iter()
            .for_each(|it| all.entry(&it.class).or_default()[side] = Some((it.objects, it.bytes)));
    }
    // A class that a full list lacks may only have been left out.
    let least = |side: usize| sides[side].classes.get(MAX_CLASSES - 1).map_or(0, |it| it.bytes);
    let changed = all.into_iter().filter_map(|(class, counts)| {
        let [(before_objects, before_bytes), (after_objects, after_bytes)] =
            counts.map(Option::unwrap_or_default);
        let doubt = (0..2).filter(|&side| counts[side].is_none()).map(least).max().unwrap_or(0);
        (before_bytes.abs_diff(after_bytes) > doubt.saturating_mul(10)).then(|| ClassChange {
            class: class.clone(),
            before_objects,
            after_objects,
            before_bytes,
            after_bytes,
        })
    });
    crate::largest(changed, MAX_ROWS, |it| it.before_bytes.abs_diff(it.after_bytes))
}
