//! Visits the bulk of a heap: plain objects, on paths that many have taken, in pages that are at
//! hand. It does for those just what [`visit`](super::visit) does, with far fewer steps.

use super::{
    Ledger, Object, Tracer,
    lane::Edge,
    paths::{Count, Step},
    visit::{Found, Mode, Origin, SHORT_ARRAY},
};
use crate::census::{
    catalog::{Class, Form, Slot},
    fields::ELEMENT,
};
use std::rc::Rc;

const SHORTCUTS: usize = 1024;
/// Visits that do not depend on each other let the processor wait for several loads at once.
const SIDE_BY_SIDE: usize = 8;

pub(super) struct Shortcuts {
    all: Box<[Option<Shortcut>; SHORTCUTS]>,
    /// References that lead out of the zone, or out of the pages at hand, each with its path.
    far: Vec<(Found, u32)>,
}

/// All that follows from an object's class and the way to it.
#[derive(Clone)]
struct Shortcut {
    key: Key,
    /// It is good for one owner.
    turn: u32,
    class: u32,
    step: Step,
    form: Form,
    slots: Rc<[Slot]>,
    /// So many of the object's bytes are read.
    reach: usize,
}

/// A class's address, a path and a field.
type Key = (u64, u32, u32);

#[inline(always)]
fn place((class, from, field): Key) -> usize {
    let mixed = (class ^ u64::from(from) << 40 ^ u64::from(field) << 20)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - SHORTCUTS.ilog2())) as usize
}

impl Shortcuts {
    pub fn new() -> Self {
        Self { all: Box::new([const { None }; SHORTCUTS]), far: Vec::new() }
    }

    pub fn add(
        &mut self,
        edge: Edge,
        turn: u32,
        (class, of): (u32, &Class),
        step: Step,
        routes: &[u8],
    ) {
        let is_routed = |slot: &Slot| routes.get(slot.field as usize).is_some_and(|&it| it != 0);
        let reach = match of.form {
            Form::Instance { size } if !of.slots.iter().any(is_routed) => size as usize,
            Form::Primitives { header, .. } | Form::References { header, .. } => header.into(),
            _ => return,
        };
        let key = (of.address, edge.from, edge.field);
        self.all[place(key)] = Some(Shortcut {
            key,
            turn,
            class,
            step,
            form: of.form,
            slots: of.slots.clone(),
            reach,
        });
    }
}

impl<L: Ledger> Tracer<'_, '_, L> {
    /// Takes edges from `near`, and from the batch down to `end`, until one leads to another zone or
    /// has no shortcut. Returns whether it took any.
    #[inline(never)]
    pub(super) fn hurry(&mut self, lane: usize, is_young_work: bool, end: usize) -> bool {
        let (heap, near) = (&self.reader.heap, &mut self.near);
        let (zones, batch) = (&heap.zones, &mut self.lanes[lane].queue(is_young_work).batch);
        let Some((coding, zone)) =
            heap.coding().zip(near.front().and_then(|it| zones.index(it.target)))
        else {
            return false;
        };
        let (start, settled, is_young) =
            (zones.start(zone), zones.all[zone].settled.into(), !zones.all[zone].is_old);
        let Some(mut marks) = self.marks.of_zone(zone) else { return false };
        let (Shortcuts { all, far }, padding) =
            (&mut self.shortcuts, u64::from(heap.objects.alignment).saturating_sub(1));
        let (mut taken, mut visits, mut all_bytes) = (0, 0, 0);

        loop {
            if near.len() < SIDE_BY_SIDE && batch.len() > end {
                near.extend(batch.pop());
            }
            let Some(&Edge { target: address, from, field, .. }) = near.front() else { break };
            let offset = address.wrapping_sub(start);
            if offset >= settled || self.reserved.iter().any(|it| it.address == address) {
                break;
            }
            if marks.is_done(offset) {
                near.pop_front();
                taken += 1;
                continue;
            }
            let Some(bytes) = heap.pages.at_hand(address).filter(|_| !marks.is_foreign(offset))
            else {
                break;
            };
            let Some(key) = coding.class(bytes).map(|class| (class, from, field)) else { break };
            let is_it =
                |it: &&Shortcut| it.key == key && it.turn == self.turn && it.reach <= bytes.len();
            let Some(shortcut) = all[place(key)].as_ref().filter(is_it) else { break };
            let Shortcut { class, step: Step { path, is_part }, form, .. } = *shortcut;
            let (length, size) = match form {
                Form::Instance { size } => (0, size.into()),
                Form::Primitives { header, shift, .. } | Form::References { header, shift, .. } => {
                    let length = coding.array_length(bytes);
                    (length, u64::from(header) + (u64::from(length) << shift))
                }
                _ => break,
            };
            let is_long = matches!(form, Form::References { .. })
                && (length > SHORT_ARRAY || size > bytes.len() as u64);
            if is_long || offset + size > settled {
                break;
            }

            near.pop_front();
            let (mut entries, fields) = (0, &*shortcut.slots);
            for index in
                0..if let Form::References { .. } = form { length } else { fields.len() as u32 }
            {
                let Slot { offset, field, is_entry } = match form {
                    Form::References { header, shift, field } => Slot {
                        offset: u32::from(header) + (index << shift),
                        field,
                        is_entry: field == ELEMENT,
                    },
                    _ => fields[index as usize],
                };
                let (slot, target) =
                    (address + u64::from(offset), coding.reference(bytes, offset as usize));
                if target == 0 {
                    continue;
                }
                entries += u32::from(is_entry);
                if target.wrapping_sub(start) < settled
                    && target.is_multiple_of(8)
                    && heap.pages.has(target)
                {
                    near.push_back(Edge {
                        target,
                        slot: if is_young { 0 } else { slot },
                        from: path,
                        field,
                    });
                } else {
                    far.push((Found { slot, target, field, index }, path));
                }
            }
            let (bytes, is_array) = ((size + padding) & !padding, form.is_array());
            marks.set(offset);
            self.paths.add(
                path,
                Count { bytes, objects: 1, instances: (!is_part).into(), entries },
                is_young,
            );
            self.ledger.claim(&Object {
                address,
                bytes,
                class,
                path,
                lane,
                zone,
                is_part,
                is_array,
                is_young,
                zones,
            });
            (taken, visits, all_bytes) = (taken + 1, visits + 1, all_bytes + bytes);
        }

        self.marks.count(zone, all_bytes);
        self.visits += visits;
        *if is_young { &mut self.rounds.bytes } else { &mut self.old_bytes } += all_bytes;
        let mode = if is_young { Mode::Young } else { Mode::Old };
        for at in 0..self.shortcuts.far.len() {
            let (found, path) = self.shortcuts.far[at];
            self.link(
                Origin { address: found.slot, path, lane, at_work: lane, mode, is_busy: true },
                found,
                0,
            );
        }
        self.shortcuts.far.clear();
        taken > 0
    }
}
