//! Reads one object, or some slots. All is read before anything is counted, so a visit that a
//! collection cuts short can be made again.

use super::{
    HANDLE, Ledger, NOWHERE, Object, SOURCE, Tracer,
    lane::{Edge, Span},
    paths::{Count, SHARED, Step},
};
use crate::census::{
    Reader,
    catalog::{Form, Slot},
    fields::{CLASS, CONSTANTS, ELEMENT, FRAMES, NODE, WEAK},
    heap::{Heap, Miss, PAGE},
};

/// A longer array waits in the queue, and is read in parts.
pub const SHORT_ARRAY: u32 = 128;
/// The most slots that are remembered as one.
const MAX_REMEMBERED_SPAN: u64 = 256;
const MAX_FRAME_WORDS: u64 = 1 << 17;
/// The page of an object this close is read at once.
const CLOSE: u64 = 2 * PAGE;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The slots stay where they are, and have not been read before.
    Old,
    /// They were remembered.
    Again,
    Young,
}

#[derive(Clone, Copy)]
pub struct Found {
    pub slot: u64,
    pub target: u64,
    pub field: u32,
    /// Which of the class's slots, or of the span's, it is.
    pub index: u32,
}

/// Whatever references were found in.
#[derive(Clone, Copy)]
pub struct Origin {
    pub address: u64,
    pub path: u32,
    /// The lane that it belongs to, and the one that is being worked in.
    pub lane: usize,
    pub at_work: usize,
    pub mode: Mode,
    /// Whether what it leads to may go ahead of the batch.
    pub is_busy: bool,
}

/// What is read of an object besides its references.
struct Body {
    bytes: u64,
    entries: u32,
    length: u32,
    /// A long array's elements.
    rest: Option<(u64, u32)>,
    /// For a mirror: its class, and where its statics start among what was found.
    mirrored: Option<(u32, usize)>,
}

impl<L: Ledger> Tracer<'_, '_, L> {
    pub(super) fn visit(&mut self, at_work: usize, edge: Edge) -> Result<(), Miss> {
        let (address, lane) = (edge.target, self.lane_of(edge.from, at_work));
        let bit = self.marks.bit(&self.reader.heap.zones, address).ok_or(Miss::Invalid)?;
        self.marks.bring(bit.zone);
        if self.marks.is_done(bit)
            || self.reserved.iter().any(|it| it.address == address) && self.is_reserved(lane, edge)
        {
            return Ok(());
        }
        let Reader { heap, catalog, .. } = &mut *self.reader;
        let class = catalog.of(heap, address)?;
        let is_shared = edge.from == SHARED || self.marks.is_foreign(bit);
        let Step { path, is_part } = match is_shared {
            true => Step { path: SHARED, is_part: false },
            false => self
                .paths
                .step(catalog, edge.from, edge.field, class, lane as u8)
                .ok_or(Miss::Invalid)?,
        };
        let body = self.read(address, class)?;

        let Reader { heap, catalog, .. } = &*self.reader;
        let (zones, of, bytes) = (&heap.zones, catalog.class(class), body.bytes);
        let (is_young, is_array) = (!zones.all[bit.zone].is_old, of.form.is_array());
        self.marks.set(bit, bytes);
        self.visits += 1;
        *if is_young { &mut self.rounds.bytes } else { &mut self.old_bytes } += bytes;
        let count =
            Count { bytes, objects: 1, instances: (!is_part).into(), entries: body.entries };
        self.paths.add(path, count, is_young);
        let object = Object {
            address,
            bytes,
            class,
            path,
            lane,
            zone: bit.zone,
            is_part,
            is_array,
            is_young,
            zones,
        };
        if is_shared {
            self.ledger.share(&object)
        } else {
            self.ledger.claim(&object)
        }

        let place = self.dump.as_mut().map_or(0, |dump| {
            dump.object(catalog, &object, body.length, body.mirrored.map(|it| it.0))
        });
        let mode = if is_young { Mode::Young } else { Mode::Old };
        let origin =
            Origin { address, path, lane, at_work, mode, is_busy: self.paths.is_busy(path) };
        if origin.is_busy && !is_shared && lane == at_work && self.dump.is_none() {
            self.shortcuts.add(edge, self.turn, (class, of), Step { path, is_part }, &self.routes);
        }
        if !of.is_root || body.mirrored.is_some() || body.rest.is_some() {
            self.queue_spans(origin, class, &body, place);
        }
        for at in 0..self.found.len() {
            let found = self.found[at];
            let place = if place == 0 { 0 } else { self.write(place, class, &body, at) };
            self.link(origin, found, place);
        }
        Ok(())
    }

    /// Returns whether any of the slots leads to a young object.
    pub(super) fn scan(&mut self, at_work: usize, span: Span, mode: Mode) -> Result<bool, Miss> {
        let lane = self.lane_of(span.from, at_work);
        let Reader { heap, catalog, roots, .. } = &mut *self.reader;
        let Span { slot, count, from, field, place } = span;
        self.found.clear();
        if slot & SOURCE != 0 {
            let source = (slot & !SOURCE) as usize;
            let targets = roots.read(source, heap, catalog)?;
            if let Some(dump) = &mut self.dump {
                let ids = targets.iter().map(|it| dump.id(&heap.zones, it.1)).collect();
                dump.root(source, ids);
            }
            self.found.extend(targets.into_iter().map(|(field, target)| Found {
                slot,
                target,
                field,
                index: 0,
            }));
        } else if slot & HANDLE != 0 {
            heap.pages.forget(slot & !HANDLE);
            let target = heap.handle(slot & !HANDLE)?;
            self.found.extend((target != 0).then_some(Found { slot, target, field, index: 0 }));
        } else {
            let last = slot + u64::from(count) * heap.slot_bytes;
            if heap.zones.index(last - 1).is_some_and(|zone| heap.is_unsettled(zone, last - 1)) {
                (slot..last).step_by(PAGE as usize).for_each(|it| heap.refresh(it));
            }
            read_elements(heap, slot, count, field, &mut self.found)?;
        }

        if let Some(dump) = self.dump.as_mut().filter(|_| place != 0) {
            let mut ids = vec![0; count as usize];
            self.found
                .iter()
                .for_each(|it| ids[it.index as usize] = dump.id(&heap.zones, it.target));
            dump.put(place, &ids);
        }
        if field == ELEMENT && mode != Mode::Again {
            let entries = self.found.len() as u32;
            self.paths.add(from, Count { entries, ..Count::default() }, mode == Mode::Young);
        }
        let origin = Origin { address: slot, path: from, lane, at_work, mode, is_busy: false };
        // A running thread may yet be seen standing still.
        let is_running =
            slot & SOURCE != 0 && self.reader.roots.is_running((slot & !SOURCE) as usize);
        if is_running && mode == Mode::Old {
            self.lanes[lane].remembered.push(span);
        }
        let mut has_young = is_running;
        for at in 0..self.found.len() {
            let found = self.found[at];
            has_young |= self.link(
                origin,
                found,
                if place == 0 { 0 } else { place + 8 * u64::from(found.index) },
            );
        }
        Ok(has_young)
    }

    #[inline(always)]
    fn lane_of(&self, path: u32, at_work: usize) -> usize {
        if self.is_eager { at_work.max(self.paths.get(path).lane.into()) } else { at_work }
    }

    #[inline(always)]
    fn read(&mut self, address: u64, class: u32) -> Result<Body, Miss> {
        let Reader { heap, catalog, .. } = &mut *self.reader;
        let (of, found) = (catalog.class(class), &mut self.found);
        let mut body = Body { bytes: 0, entries: 0, length: 0, rest: None, mirrored: None };
        found.clear();
        let size = match of.form {
            Form::Instance { size } => {
                body.entries = read_fields(heap, address, &of.slots, found)?;
                size.into()
            }
            Form::Primitives { header, shift, .. } => {
                body.length = heap.array_length(address)?;
                u64::from(header) + (u64::from(body.length) << shift)
            }
            Form::References { header, shift, field } => {
                body.length = heap.array_length(address)?;
                let first = address + u64::from(header);
                if body.length > SHORT_ARRAY {
                    body.rest = Some((first, field));
                } else {
                    read_elements(heap, first, body.length, field, found)?;
                    body.entries = if field == ELEMENT { found.len() as u32 } else { 0 };
                }
                u64::from(header) + (u64::from(body.length) << shift)
            }
            _ => self.read_rare(address, class, &mut body)?,
        };
        let heap = &self.reader.heap;
        let padding = u64::from(heap.objects.alignment).saturating_sub(1);
        body.bytes = (size + padding) & !padding;
        let fits = body.bytes > 0 && heap.zones.span.contains(address + body.bytes - 1);
        if fits { Ok(body) } else { Err(Miss::Invalid) }
    }

    /// Returns the size.
    #[cold]
    fn read_rare(&mut self, address: u64, class: u32, body: &mut Body) -> Result<u64, Miss> {
        let Reader { heap, catalog, roots, .. } = &mut *self.reader;
        let (slots, found) = (catalog.class(class).slots.clone(), &mut self.found);
        body.entries = read_fields(heap, address, &slots, found)?;
        match catalog.class(class).form {
            Form::ThreadLocal { size } => {
                let key = found.iter().find(|it| it.field == WEAK).map_or(0, |it| it.target);
                if let Some(field) = roots.thread_local(key, heap, catalog)? {
                    found
                        .iter_mut()
                        .filter(|it| slots[it.index as usize].is_entry)
                        .for_each(|it| it.field = field);
                }
                Ok(size.into())
            }
            // No map of the frames is read, so any word that points at an object counts.
            Form::Frames { size, words, top } => {
                let words = u64::from(heap.pages.half_word(address + u64::from(words))?);
                let top = u64::from(heap.pages.half_word(address + u64::from(top))?);
                for slot in (top..words.min(top + MAX_FRAME_WORDS))
                    .map(|it| address + u64::from(size) + 8 * it)
                {
                    let (wide, usual) = (heap.handle(slot)?, heap.reference(slot)?);
                    for (slot, target) in
                        [(slot | HANDLE, wide), (slot, if usual == wide { 0 } else { usual })]
                    {
                        if catalog.is_object(heap, target)? {
                            found.push(Found { slot, target, field: FRAMES, index: u32::MAX });
                        }
                    }
                }
                // A bit for each place that can hold a reference follows the frames.
                Ok(u64::from(size) + 8 * (words + (words * 8 / heap.slot_bytes).div_ceil(64)))
            }
            _ => {
                let mirrored = heap.pages.word(address.wrapping_add(catalog.offsets.mirrored))?;
                let size = 8 * u64::from(
                    heap.pages.half_word(address.wrapping_add(catalog.offsets.mirror_words))?,
                );
                // A primitive type's mirror has no class.
                match catalog.at(heap, mirrored) {
                    Ok(mirrored) => {
                        let of = catalog.class(mirrored);
                        body.mirrored = Some((mirrored, found.len()));
                        read_fields(
                            heap,
                            address,
                            if of.is_root { &[] } else { &of.statics },
                            found,
                        )?;
                    }
                    Err(Miss::Moved) => return Err(Miss::Moved),
                    Err(_) => {}
                }
                Ok(size)
            }
        }
    }

    /// What an object leads to besides its fields.
    fn queue_spans(
        &mut self,
        Origin { path, lane, at_work, mode, .. }: Origin,
        class: u32,
        body: &Body,
        place: u64,
    ) {
        if let Some((slot, field)) = body.rest {
            let span = Span { slot, count: body.length, from: path, field, place };
            self.lanes[at_work].queue(mode == Mode::Young).spans.push(span);
        }
        let (catalog, lane) = (&self.reader.catalog, &mut self.lanes[lane]);
        if let Some((mirrored, _)) = body.mirrored
            && let Some(handle) = catalog.class(mirrored).constants
        {
            let place = self.dump.as_mut().map_or(0, |dump| dump.static_place(mirrored, None));
            lane.old.spans.push(Span::single(handle | HANDLE, path, CONSTANTS, place));
        }
        // An instance keeps its class, and so its loader, alive.
        let turn = self.turn + u32::from(path == SHARED);
        self.class_turns.resize(catalog.classes.len(), 0);
        if !catalog.class(class).is_root
            && std::mem::replace(&mut self.class_turns[class as usize], turn) < turn
        {
            lane.old.spans.push(Span::single(catalog.class(class).mirror | HANDLE, path, CLASS, 0));
        }
    }

    /// Puts a reference of the object at `place` into the dump, and returns its own place.
    fn write(&mut self, place: u64, class: u32, body: &Body, at: usize) -> u64 {
        let (Some(dump), Found { target, index, .. }) = (&mut self.dump, self.found[at]) else {
            return 0;
        };
        let place = match body.mirrored {
            Some((mirrored, first)) if at >= first => dump.static_place(mirrored, Some(index)),
            _ => dump.slot_place(place, class, index),
        };
        dump.put(place, &[dump.id(&self.reader.heap.zones, target)]);
        place
    }

    /// Queues a reference. Returns whether it leads to a young object.
    #[inline(always)]
    pub(super) fn link(
        &mut self,
        origin: Origin,
        Found { slot, target, field, index }: Found,
        place: u64,
    ) -> bool {
        let heap = &self.reader.heap;
        let Some(bit) = self.marks.bit(&heap.zones, target) else {
            self.losses.faults += 1;
            return false;
        };
        let (mut lane, mut from) = (origin.lane, origin.path);
        match self.routes.get(field as usize).copied().unwrap_or(0) {
            0 => {}
            NOWHERE => return false,
            earlier if usize::from(earlier) < lane && self.is_fenced => return false,
            later if usize::from(later) > lane => {
                lane = later.into();
                from = self.lanes[lane].top.unwrap_or(from);
            }
            _ => {}
        }
        let (is_young, at) = (!heap.zones.all[bit.zone].is_old, &mut self.lanes[lane]);
        if is_young && origin.mode == Mode::Old {
            let distance = |first: &Span| slot.wrapping_sub(first.slot) / heap.slot_bytes;
            let is_element = matches!(field, ELEMENT | NODE);
            match at.remembered[at.cursor..].last_mut() {
                Some(last) if last.slot == slot => {}
                // No further back than its index, so it is in the same array.
                Some(last)
                    if is_element && distance(last) <= MAX_REMEMBERED_SPAN.min(index.into()) =>
                {
                    last.count = distance(last) as u32 + 1;
                }
                _ => at.remembered.push(Span::single(slot, from, field, place)),
            }
            return true;
        }
        if heap.zones.index(origin.address) != Some(bit.zone)
            && (is_young || origin.mode != Mode::Again)
        {
            self.ledger.refer(bit.zone, origin.mode != Mode::Old);
        }
        if !self.marks.is_done(bit) {
            let edge = Edge {
                target,
                slot: if origin.mode == Mode::Young { 0 } else { slot },
                from,
                field,
            };
            let is_near = origin.is_busy
                && lane == origin.at_work
                && (heap.pages.has(target) || target.abs_diff(origin.address) < CLOSE)
                && !heap.is_unsettled(bit.zone, target);
            if is_young && self.is_eager && lane != origin.at_work {
                if !at.is_begun && origin.path != SHARED {
                    at.is_beginning = true;
                    self.lanes[origin.at_work].young.edges.push(edge);
                }
            } else if is_near {
                self.near.push_back(edge);
            } else {
                at.queue(is_young).edges.push(edge);
            }
        }
        is_young
    }
}

/// Returns how many of them stand for a collection's entry.
#[inline(always)]
fn read_fields(
    heap: &mut Heap,
    object: u64,
    slots: &[Slot],
    found: &mut Vec<Found>,
) -> Result<u32, Miss> {
    let mut entries = 0;
    for (index, &Slot { offset, field, is_entry }) in (0..).zip(slots) {
        let slot = object + u64::from(offset);
        let target = heap.reference(slot)?;
        if target != 0 {
            found.push(Found { slot, target, field, index });
            entries += u32::from(is_entry);
        }
    }
    Ok(entries)
}

#[inline(always)]
fn read_elements(
    heap: &mut Heap,
    first: u64,
    count: u32,
    field: u32,
    found: &mut Vec<Found>,
) -> Result<(), Miss> {
    for index in 0..count {
        let slot = first + u64::from(index) * heap.slot_bytes;
        let target = heap.reference(slot)?;
        if target != 0 {
            found.push(Found { slot, target, field, index });
        }
    }
    Ok(())
}
