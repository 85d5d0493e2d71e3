//! Where in the heap the objects lay.

use super::holders::Pile;
use crate::census::{
    Reader,
    counting::{Counted, Pick, ZoneTally},
};
use model::{
    Placement,
    census::{Cells, ClassCount, MAX_CELLS, MAX_SPREADS, Spread},
    text::Name,
};

const CLASSES: usize = MAX_SPREADS;
const HOLDERS: usize = 8;

pub fn of(reader: &Reader, counted: &Counted, classes: &[ClassCount], piles: &[Pile]) -> Cells {
    let (zones, tallies, mask) =
        (&reader.heap.zones, &counted.tally.zones, reader.heap.address_mask());
    let bytes =
        |cell: &[ZoneTally]| cell.iter().map(|it| it.array_bytes + it.instance_bytes).sum::<u64>();
    let count = |shift: &u32| tallies.chunks(1 << shift).filter(|it| bytes(it) > 0).count();
    let shift = (0..).find(|shift| count(shift) <= MAX_CELLS).unwrap_or(0);
    let cells = Vec::from_iter((0..).zip(tallies.chunks(1 << shift)).filter(|it| bytes(it.1) > 0));
    let column = |of: fn(&ZoneTally) -> u64| {
        let sums = cells.iter().map(|(_, cell)| cell.iter().map(of).sum::<u64>());
        sums.map(|sum| sum.try_into().unwrap_or(u32::MAX)).collect()
    };

    let place = |pick: &Pick| cells.binary_search_by_key(&(pick.zone >> shift), |it| it.0).ok();
    let picks =
        Vec::from_iter(counted.tally.picks.iter().filter_map(|pick| Some((place(pick)?, pick))));
    let mut all = vec![0u32; cells.len()];
    picks.iter().for_each(|&(cell, _)| all[cell] += 1);
    let spread = |name: &Name, is_its: &dyn Fn(&Pick) -> bool| {
        let mut own = vec![0u32; cells.len()];
        picks.iter().filter(|it| is_its(it.1)).for_each(|&(cell, _)| own[cell] += 1);
        let percents =
            own.iter().zip(&all).map(|(own, all)| (100 * own).div_ceil(*all.max(&1)) as u8);
        Spread { name: name.clone(), percents: percents.collect() }
    };

    // Each path of the first trace belongs to the nearest holder above it.
    let mut origins = Vec::with_capacity(counted.paths.all.len());
    for (index, path) in (0..).zip(&counted.paths.all) {
        let is_origin = path.top == index || piles.iter().any(|it| it.origin == index);
        origins.push(if is_origin { index } else { origins[path.parent as usize] });
    }
    let is_first = |&(at, pile): &(usize, &Pile)| piles[..at].iter().all(|it| it.name != pile.name);
    let holders = piles.iter().enumerate().filter(is_first).take(HOLDERS);
    Cells {
        placement: Some(Placement { start: zones.span.start & mask, mask }),
        cell_bytes: zones.bytes() << shift,
        indices: cells.iter().map(|it| it.0).collect(),
        objects: column(|it| it.objects),
        array_bytes: column(|it| it.array_bytes),
        instance_bytes: column(|it| it.instance_bytes),
        references: column(|it| it.references),
        classes: (classes.iter().take(CLASSES))
            .map(|it| spread(&it.class, &|pick| reader.catalog.class(pick.class).name == it.class))
            .collect(),
        holders: holders
            .map(|(_, it)| spread(&it.name, &|pick| origins[pick.path as usize] == it.origin))
            .collect(),
    }
}
