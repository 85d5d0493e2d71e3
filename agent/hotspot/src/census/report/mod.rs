//! Turns the two traces into a census.

mod branches;
mod cells;
mod holders;
mod words;

use super::{
    Reader,
    catalog::BOOT_LOADER,
    counting::{Counted, LANES},
    owning::Owned,
    tree::Tree,
};
use foldhash::HashMap;
use model::{
    census::{Census, ClassCount, HolderKind, LoaderCount, MAX_CLASSES, MAX_HOLDERS, MAX_LOADERS},
    text::Name,
};
use std::cmp::Reverse;

/// A smaller part of the heap makes no holder.
const LEAST_PART: u64 = 2000;
/// Of all the listed classes' names together, so that a census fits in a recording.
const MAX_NAME_BYTES: usize = 1 << 20;

pub(super) fn census(reader: &Reader, counted: &Counted, owned: Option<&Owned>) -> Census {
    let first = Tree::whole(&counted.paths);
    let second = owned.map(|it| (it, it.exclusive(), it.common()));
    let mut piles = holders::piles(reader, counted, &first, second.as_ref());
    piles.sort_by_key(|pile| (pile.kind == HolderKind::Weak, Reverse(pile.bytes())));
    let of_kind =
        |kind| piles.iter().filter(|it| it.kind == kind).map(|it| it.bytes()).sum::<u64>();
    let [_, finalizer_bytes, soft_bytes, weak_bytes] = LANES.map(|(_, kind)| of_kind(kind));
    let shared_bytes = of_kind(HolderKind::Shared);

    let classes = counted.tally.classes.iter().zip(&reader.catalog.classes);
    let mut classes = by_name(classes.map(|(&count, class)| (&class.name, count)));
    let (objects, bytes) = (classes.iter().map(|it| it.objects).sum(), counted.tally.bytes());
    let loaders = loaders(reader, counted, &classes);
    let mut room = MAX_NAME_BYTES;
    let fitting = classes
        .iter()
        .take_while(|it| room.checked_sub(it.class.len()).map(|left| room = left).is_some());
    classes.truncate(fitting.take(MAX_CLASSES).count());

    let all_bytes = piles.iter().map(|it| it.bytes()).sum::<u64>();
    piles.retain(|pile| pile.bytes() > bytes / LEAST_PART);
    // However many strong holders there are, a large weak one is shown.
    let is_notable =
        |pile: &holders::Pile| pile.kind == HolderKind::Weak && pile.bytes() > bytes / 100;
    let notable = Vec::from_iter(piles.extract_if(.., |it| is_notable(it)).take(MAX_HOLDERS / 10));
    piles.truncate(MAX_HOLDERS - notable.len());
    piles.extend(notable);
    let holders = Vec::from_iter(piles.iter().map(|pile| pile.holder(&reader.catalog)));
    Census {
        objects,
        bytes,
        shared_bytes,
        soft_bytes,
        finalizer_bytes,
        weak_bytes,
        garbage_bytes: counted.used_bytes.saturating_sub(bytes + weak_bytes),
        coverage: counted.coverage,
        collections: u64::from(reader.heap.zones.era - 1),
        notes: notes(counted, owned, reader.roots.never_still()),
        branches: branches::of(&reader.catalog, &piles, all_bytes),
        cells: cells::of(reader, counted, &classes, &piles),
        classes,
        loaders,
        holders,
        ..Census::default()
    }
}

/// The largest first. Each count is of objects and bytes.
fn by_name<'a>(counts: impl Iterator<Item = (&'a Name, [u64; 2])>) -> Vec<ClassCount> {
    let mut sums = HashMap::<&Name, [u64; 2]>::default();
    for (name, [objects, bytes]) in counts.filter(|(_, [_, bytes])| *bytes > 0) {
        let sum = sums.entry(name).or_default();
        *sum = [sum[0] + objects, sum[1] + bytes];
    }
    let rows = sums.into_iter().map(|(class, [objects, bytes])| ClassCount {
        class: class.clone(),
        objects,
        bytes,
    });
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| (b.bytes, &a.class).cmp(&(a.bytes, &b.class)));
    rows
}

fn loaders(reader: &Reader, counted: &Counted, classes: &[ClassCount]) -> Vec<LoaderCount> {
    let counts = counted.tally.classes.iter().zip(&reader.catalog.classes);
    let instances = by_name(counts.map(|(&count, class)| (&class.loader.class, count)));
    let instances = HashMap::from_iter(instances.iter().map(|it| (&it.class, it)));
    let reachable = HashMap::from_iter(classes.iter().map(|it| (&it.class, it.objects)));
    let rows = reader.roots.defined.iter().map(|(loader, &classes)| LoaderCount {
        loader: loader.clone(),
        loaders: reachable.get(loader).copied().unwrap_or((&**loader == BOOT_LOADER).into()),
        classes,
        objects: instances.get(loader).map_or(0, |it| it.objects),
        bytes: instances.get(loader).map_or(0, |it| it.bytes),
    });
    let mut rows = Vec::from_iter(rows.filter(|it| it.loaders > 0));
    rows.sort_by(|a, b| (b.bytes, b.classes, &a.loader).cmp(&(a.bytes, a.classes, &b.loader)));
    rows.truncate(MAX_LOADERS);
    rows
}

fn notes(counted: &Counted, owned: Option<&Owned>, running: usize) -> Vec<String> {
    let losses = counted.losses;
    let drift =
        owned.map_or(0, |it| it.drift_bytes.saturating_mul(100) / counted.tally.bytes().max(1));
    let notes = [
        (losses.is_out_of_memory, "The census ran out of room, and read only the part nearest to the roots. A heap of over 8 GB needs free disk in /var/tmp, or in TMPDIR.".into()),
        (losses.swapped > 0, format!("{} references lead into swap, and were not followed.", losses.swapped)),
        (
            losses.references > losses.swapped,
            format!("{} references were lost to collections, with whatever only they led to.", losses.references - losses.swapped),
        ),
        (running > 0, format!("Threads that never stood still: {running}. What only their registers hold counts as garbage.")),
        (drift > 0, format!("The holders and the classes differ by {drift}% in their sums: the heap changed meanwhile, or what holders share moved between their turns.")),
        (owned.is_none(), "Each holder has what was first reached through it; what others share of that is not known.".into()),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
