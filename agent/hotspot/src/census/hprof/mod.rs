//! Writes what a trace visits as a heap dump in the HPROF format. Only references are filled in:
//! every number and every character is 0.
//!
//! A class is known by the address of its metadata, which never moves. Its mirror is an ordinary
//! instance of `java.lang.Class`, with one more field that leads to the class.

mod header;
mod spool;

use super::{
    catalog::{Catalog, Form},
    heap::Zones,
    trace::Object,
};
use anyhow::{Context, Result};
use foldhash::HashMap;
use spool::{MAX_RECORD_BYTES, Spool};
use std::{io, path::Path};

/// A place is in one of these three, by its top two bits. Place 0 is nowhere.
const KEPT: u64 = 1 << 62;
const ROUND: u64 = 2 << 62;
const STATIC: u64 = 3 << 62;

const INSTANCE: u8 = 0x21;
const OBJECT_ARRAY: u8 = 0x22;
const PRIMITIVE_ARRAY: u8 = 0x23;
/// Of the one empty stack trace, which all objects name.
const TRACE: [u8; 4] = 1u32.to_be_bytes();
const FAILED: &str = "the heap dump cannot be written; it needs twice its size in its folder";

pub struct Dump {
    kept: Spool,
    round: Spool,
    /// For each class: its loader, its constants, and then its statics.
    statics: Vec<u64>,
    first_statics: HashMap<u32, u64>,
    /// What each root's source named when it was last read.
    roots: HashMap<usize, Vec<u64>>,
    layouts: Vec<Option<Layout>>,
    /// The class that the latest object mirrors.
    mirrored: Option<u32>,
    first_era: u32,
    error: Option<io::Error>,
}

struct Layout {
    bytes: u64,
    /// Where each of the class's slots is among the fields, if it is one of them.
    places: Vec<Option<u32>>,
    /// In `java.lang.Class`, the slot of the loader.
    loader: Option<u32>,
}

/// HPROF's number for a field's type, and its size.
fn kind(descriptor: &str) -> (u8, u32) {
    let primitive = descriptor.chars().next().and_then(|first| "ZCFDBSIJ".find(first));
    primitive.map_or((2, 8), |at| (4 + at as u8, 1 << (at % 4)))
}

impl Dump {
    pub fn new(folder: &Path, first_era: u32) -> Result<Self> {
        let spool = || Spool::new(folder).context(FAILED);
        let (statics, first_statics, roots, layouts) = Default::default();
        let (kept, round) = (spool()?, spool()?);
        Ok(Self {
            kept,
            round,
            statics,
            first_statics,
            roots,
            layouts,
            mirrored: None,
            first_era,
            error: None,
        })
    }

    /// An object's address, and if that has been reused since the start, when.
    pub fn id(&self, zones: &Zones, address: u64) -> u64 {
        let zone = zones.index(address).map(|zone| zones.all[zone]).filter(|zone| zone.is_old);
        let era = zone.map_or(zones.era, |zone| zone.since).saturating_sub(self.first_era);
        address | u64::from(era & 0x7fff) << 48
    }

    /// Returns the place of its fields or elements.
    pub fn object(
        &mut self,
        catalog: &Catalog,
        object: &Object,
        length: u32,
        mirrored: Option<u32>,
    ) -> u64 {
        let (id, of) =
            (self.id(object.zones, object.address).to_be_bytes(), catalog.class(object.class));
        let (class, count) = (of.address.to_be_bytes(), length.to_be_bytes());
        let field_bytes =
            if of.form.is_array() { 0 } else { self.layout(catalog, object.class).bytes };
        let (head, bytes): ([&[u8]; 5], _) = match of.form {
            Form::Primitives { shift, element, .. } => {
                ([&[PRIMITIVE_ARRAY], &id, &TRACE, &count, &[element]], u64::from(length) << shift)
            }
            Form::References { .. } => {
                ([&[OBJECT_ARRAY], &id, &TRACE, &count, &class], 8 * u64::from(length))
            }
            _ => (
                [&[INSTANCE], &id, &TRACE, &class, &(field_bytes as u32).to_be_bytes()],
                field_bytes,
            ),
        };
        let (spool, space) =
            if object.is_young { (&mut self.round, ROUND) } else { (&mut self.kept, KEPT) };
        let added = match bytes {
            ..MAX_RECORD_BYTES => spool.add(&head, bytes),
            _ => Err(io::Error::other("an array is too large for the format")),
        };
        let place = self.note(added).map_or(0, |place| space | place);
        self.mirrored = mirrored;
        if let Some(mirrored) = mirrored {
            let (first, statics) = (self.statics.len(), 2 + catalog.class(mirrored).statics.len());
            if *self.first_statics.entry(mirrored).or_insert(first as u64) == first as u64 {
                self.statics.resize(first + statics, 0);
            }
            self.put(place, &[catalog.class(mirrored).address]);
        }
        place
    }

    /// Of a slot of the latest object, which is at `place`.
    pub fn slot_place(&self, place: u64, class: u32, slot: u32) -> u64 {
        match (self.layouts.get(class as usize).and_then(Option::as_ref), self.mirrored) {
            (None, _) => place + 8 * u64::from(slot),
            (Some(layout), Some(mirrored)) if layout.loader == Some(slot) => {
                STATIC | self.first_statics[&mirrored]
            }
            (Some(layout), _) => layout
                .places
                .get(slot as usize)
                .copied()
                .flatten()
                .map_or(0, |it| place + u64::from(it)),
        }
    }

    /// Of a class whose mirror has been written. With no slot, that of its constants.
    pub fn static_place(&self, class: u32, slot: Option<u32>) -> u64 {
        STATIC | (self.first_statics[&class] + slot.map_or(1, |slot| 2 + u64::from(slot)))
    }

    pub fn put(&mut self, place: u64, ids: &[u64]) {
        let (at, bytes) =
            (place & !STATIC, || Vec::from_iter(ids.iter().flat_map(|id| id.to_be_bytes())));
        let written = match place & STATIC {
            KEPT => self.kept.put(at, &bytes()),
            ROUND => self.round.put(at, &bytes()),
            STATIC => return self.statics[at as usize] = ids[0],
            _ => return,
        };
        self.note(written);
    }

    pub fn root(&mut self, source: usize, ids: Vec<u64>) {
        self.roots.insert(source, ids);
    }

    pub fn end_round(&mut self, is_kept: bool) {
        let kept = if is_kept { self.kept.append(&mut self.round) } else { Ok(()) };
        let cleared = kept.and_then(|()| self.round.clear());
        self.note(cleared);
    }

    pub fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err).context(FAILED)
    }

    fn note<T>(&mut self, outcome: io::Result<T>) -> Option<T> {
        outcome.map_err(|error| self.error.get_or_insert(error)).ok()
    }

    /// A class's own fields come first, and then its parent's.
    fn layout(&mut self, catalog: &Catalog, class: u32) -> &Layout {
        self.layouts.resize_with(self.layouts.len().max(class as usize + 1), || None);
        self.layouts[class as usize].get_or_insert_with(|| {
            let of = catalog.class(class);
            let (mut bytes, mut places, mut loader) = (0, HashMap::default(), None);
            for field in catalog
                .lineage(class)
                .flat_map(|it| header::fields(catalog, it))
                .filter(|it| !it.is_static)
            {
                places.extend(field.is_reference().then_some((field.offset, bytes as u32)));
                bytes += u64::from(kind(&field.descriptor).1);
                if of.form == Form::Mirror && &*field.name == "classLoader" {
                    loader = of
                        .slots
                        .iter()
                        .position(|it| it.offset == field.offset)
                        .map(|it| it as u32);
                }
            }
            Layout {
                bytes,
                places: of.slots.iter().map(|it| places.get(&it.offset).copied()).collect(),
                loader,
            }
        })
    }
}
