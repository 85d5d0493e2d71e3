//! Joins a heap dump: names, classes, the objects, and the roots.

use super::{Dump, FAILED, TRACE, kind};
use crate::{
    Remote,
    census::{
        catalog::{Catalog, Form},
        roots::{Roots, Source},
    },
    metadata::fields::Declared,
};
use anyhow::{Context, Result};
use foldhash::HashMap;
use model::{census::HolderKind, text::Name};
use std::{fs::File, io::Write};

const TEXT: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_TRACE: u8 = 0x05;
const SEGMENT: u8 = 0x1c;
const END: u8 = 0x2c;

const JNI_ROOT: u8 = 0x01;
const FRAME_ROOT: u8 = 0x03;
const CLASS_ROOT: u8 = 0x05;
const THREAD_ROOT: u8 = 0x08;
const OTHER_ROOT: u8 = 0xff;
const CLASS: u8 = 0x20;

/// Readers expect the records of each kind together, and in this order.
#[derive(Default)]
struct Parts {
    texts: Vec<u8>,
    loads: Vec<u8>,
    traces: Vec<u8>,
    classes: Vec<u8>,
    roots: Vec<u8>,
    text_ids: HashMap<Name, u64>,
}

/// Those that a class has in the dump.
pub fn fields(catalog: &Catalog, class: u32) -> Vec<Declared> {
    let link = (catalog.class(class).form == Form::Mirror).then(|| added("<class>", false));
    link.into_iter().chain(catalog.declared(class)).collect()
}

fn added(name: &str, is_static: bool) -> Declared {
    Declared { name: name.into(), descriptor: "L".into(), offset: 0, is_static }
}

fn head(tag: u8, length: u64) -> Vec<u8> {
    [&[tag, 0, 0, 0, 0][..], &(length as u32).to_be_bytes()].concat()
}

fn record(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [head(tag, body.len() as u64), body].concat()
}

impl Dump {
    pub fn finish(mut self, catalog: &Catalog, roots: &Roots, mut file: &File) -> Result<()> {
        self.check()?;
        let mut parts =
            Parts { traces: record(STACK_TRACE, &[&TRACE, &[0; 8]]), ..Parts::default() };
        let statics = self.add_roots(roots, &mut parts);
        for class in 0..catalog.classes.len() as u32 {
            self.add_class(catalog, class, &statics, &mut parts);
        }
        let now = jiff::Timestamp::now().as_millisecond().to_be_bytes();
        let Parts { texts, loads, traces, classes, roots, .. } = parts;
        let start = [
            &b"JAVA PROFILE 1.0.2\0\0\0\0\x08"[..],
            &now,
            &texts,
            &loads,
            &traces,
            &head(SEGMENT, classes.len() as u64),
            &classes,
        ];
        let written = (start.iter().try_for_each(|part| file.write_all(part)))
            .and_then(|()| self.kept.copy_to(file, |length| head(SEGMENT, length)))
            .and_then(|()| file.write_all(&[record(SEGMENT, &[&roots]), head(END, 0)].concat()));
        written.context(FAILED)
    }

    /// Returns the values of the statics that are roots, by class and slot.
    fn add_roots(&self, roots: &Roots, parts: &mut Parts) -> HashMap<(u32, u32), u64> {
        let mut statics = HashMap::default();
        for (kind, source) in
            roots.all.iter().flat_map(|root| root.sources.clone().map(|it| (root.kind, it)))
        {
            // A thread and its empty trace have the same number.
            let serial = (2 + source as u32).to_be_bytes();
            for (at, &id) in self.roots.get(&source).into_iter().flatten().enumerate() {
                let (tag, rest) = match roots.sources[source] {
                    Source::Static { class, slot } => {
                        statics.insert((class, slot), id);
                        continue;
                    }
                    Source::Thread(_) if at == 0 => {
                        parts.traces.extend(record(STACK_TRACE, &[&serial, &serial, &[0; 4]]));
                        (THREAD_ROOT, [serial, serial].concat())
                    }
                    Source::Thread(_) => (FRAME_ROOT, [serial, [0xff; 4]].concat()),
                    Source::Handle(handle) if kind == HolderKind::Jni => {
                        (JNI_ROOT, handle.to_be_bytes().into())
                    }
                    Source::Handle(_) => (OTHER_ROOT, Vec::new()),
                };
                parts.roots.extend([&[tag][..], &id.to_be_bytes(), &rest].concat());
            }
        }
        statics
    }

    fn add_class(
        &self,
        catalog: &Catalog,
        class: u32,
        roots: &HashMap<(u32, u32), u64>,
        parts: &mut Parts,
    ) {
        let of = catalog.class(class);
        let id = of.address.to_be_bytes();
        let name = catalog.names.internal_name(Remote(&catalog.memory), of.address);
        let name = parts.text(name.as_ref().unwrap_or(&of.name));
        parts.loads.extend(record(LOAD_CLASS, &[&(1 + class).to_be_bytes(), &id, &TRACE, &name]));
        if of.is_root {
            parts.roots.extend([&[CLASS_ROOT][..], &id].concat());
        }

        let kept = |index: usize| {
            self.first_statics.get(&class).map_or(0, |&first| self.statics[first as usize + index])
        };
        let slots =
            HashMap::from_iter(of.statics.iter().enumerate().map(|(slot, it)| (it.offset, slot)));
        let value = |field: &Declared| match slots.get(&field.offset) {
            Some(&slot) => {
                roots.get(&(class, slot as u32)).copied().unwrap_or_else(|| kept(2 + slot))
            }
            None if field.offset == 0 => kept(1),
            None => 0,
        };
        let constants = (kept(1) != 0).then(|| added("<resolved_references>", true));
        let (statics, own): (Vec<_>, Vec<_>) =
            fields(catalog, class).into_iter().chain(constants).partition(|it| it.is_static);
        let parent = match of.parent {
            Some(parent) => catalog.class(parent).address,
            None if of.form.is_array() => catalog.offsets.object,
            None => 0,
        };
        let size = match of.form {
            Form::Instance { size } | Form::ThreadLocal { size } | Form::Frames { size, .. } => {
                size
            }
            _ => 0,
        };
        // No signers, no protection domain, two unused words; and after the size, no constant pool.
        let start = [
            &[CLASS][..],
            &id,
            &TRACE,
            &parent.to_be_bytes(),
            &kept(0).to_be_bytes(),
            &[0; 32],
            &size.to_be_bytes(),
            &[0; 2],
        ];
        parts.classes.extend(start.concat());
        for list in [statics, own] {
            let list = &list[..list.len().min(u16::MAX.into())];
            parts.classes.extend((list.len() as u16).to_be_bytes());
            for field in list {
                let (name, (kind, bytes)) = (parts.text(&field.name), kind(&field.descriptor));
                let value = if field.is_static {
                    &value(field).to_be_bytes()[..bytes as usize]
                } else {
                    &[]
                };
                parts.classes.extend([&name[..], &[kind], value].concat());
            }
        }
    }
}

impl Parts {
    fn text(&mut self, text: &Name) -> [u8; 8] {
        let next = self.text_ids.len() as u64 + 1;
        let id = *self.text_ids.entry(text.clone()).or_insert(next);
        if id == next {
            self.texts.extend(record(TEXT, &[&id.to_be_bytes(), text.as_bytes()]));
        }
        id.to_be_bytes()
    }
}
