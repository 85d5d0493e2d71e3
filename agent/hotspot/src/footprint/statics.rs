//! Reads counts that classes of the JDK keep in static fields.

use crate::{
    Classes, Jvm, Remote,
    census::offsets::Offsets,
    metadata::fields::{Declared, FieldTables},
    objects::Handles,
};
use agent_ebpf::Peek;
use anyhow::Result;
use std::collections::HashMap;

/// In one search. Most are the application's, and are passed over.
const MAX_CLASSES: usize = 1 << 18;
/// No count of buffers or bytes is as high.
const MAX_NUMBER: u64 = 1 << 52;

pub struct Statics {
    names: Classes,
    tables: FieldTables,
    offsets: Offsets,
    handles: Handles,
    /// In a class: its newest subclass, and the next older one of its own parent.
    links: [u64; 2],
    /// The boot loader's data.
    boot: u64,
    /// The newest of `Object`'s subclasses that has been looked at, and the newest of the boot loader's.
    searched: [u64; 2],
    /// Each has no fields until its class has been loaded.
    wanted: HashMap<&'static str, (u64, Vec<Declared>)>,
    /// The class `AtomicLong`, and where an instance has its value.
    atomic: Option<(u64, u64)>,
}

impl Statics {
    /// The classes have to extend `Object`, or be nested in one class with a parent that does.
    pub fn new(jvm: &Jvm, classes: Vec<&'static str>) -> Result<Self> {
        jvm.release.vouch_for("the layout of its objects")?;
        let (offsets, field) = (Offsets::new(jvm)?, |name| jvm.structs.field(name));
        Ok(Self {
            names: Classes::new(jvm)?,
            tables: FieldTables::new(jvm)?,
            handles: Handles::new(jvm)?,
            links: [field("Klass::_subklass")?, field("Klass::_next_sibling")?],
            boot: process::Memory::field(&jvm.memory, offsets.object, offsets.loader_data)?,
            offsets,
            searched: [0; 2],
            wanted: classes.into_iter().map(|name| (name, Default::default())).collect(),
            atomic: None,
        })
    }

    /// Among those that have been loaded since the last call.
    pub fn look_for_classes(&mut self, memory: Remote) {
        let [child, sibling] = self.links;
        let link = move |class, link| memory.at::<u64>(class, link).filter(|&it| it != 0);
        let children = move |parent| {
            std::iter::successors(link(parent, child), move |&it| link(it, sibling))
                .take(MAX_CLASSES)
        };
        let before = self.searched;
        let new =
            Vec::from_iter(children(self.offsets.object).take_while(|it| !before.contains(it)));
        self.searched[0] = new.first().copied().unwrap_or(before[0]);
        for class in new.into_iter().rev() {
            if memory.at(class, self.offsets.loader_data) == Some(self.boot) {
                self.searched[1] = class;
                self.consider(memory, class);
            }
        }
        let parents = Vec::from_iter(self.wanted.values().map(|it| it.0).filter(|&it| it != 0));
        let newer = parents.into_iter().flat_map(|parent| children(parent).take(4));
        newer.for_each(|class| self.consider(memory, class));
    }

    fn consider(&mut self, memory: Remote, class: u64) {
        let name = self.names.internal_name(memory, class).unwrap_or_default();
        if let Some(known) = self.wanted.get_mut(&*name).filter(|it| it.0 == 0) {
            *known = (class, self.tables.declared(memory, &self.names, class).unwrap_or_default());
        }
    }

    /// From whichever of the classes has these fields. All are 0 until it is in use, as it has counted nothing.
    pub fn numbers<const N: usize>(
        &mut self,
        memory: Remote,
        classes: &[&str],
        fields: [&str; N],
    ) -> Option<[u64; N]> {
        let found =
            classes.iter().filter_map(|name| self.wanted.get(name)).find_map(|(class, all)| {
                let places = fields.map(|names| {
                    let is_it = |it: &&Declared| {
                        it.is_static && names.split('|').any(|name| name == &*it.name)
                    };
                    all.iter().find(is_it).map(|it| (u64::from(it.offset), it.descriptor.clone()))
                });
                places.iter().all(Option::is_some).then_some((*class, places))
            });
        let Some((class, places)) = found else { return Some([0; N]) };
        let handle = self.offsets.handle(memory, class, self.offsets.mirror)?;
        let mirror = self.handles.object(memory, handle)?;
        // A collection may be moving it.
        (memory.at(mirror, self.offsets.mirrored) == Some(class)).then_some(())?;
        let mut numbers = [0; N];
        for (number, (offset, descriptor)) in numbers.iter_mut().zip(places.into_iter().flatten()) {
            *number = match &*descriptor {
                "I" => memory.at::<i32>(mirror, offset)?.try_into().ok()?,
                "J" => memory.at(mirror, offset)?,
                _ => self.atomic(memory, mirror.wrapping_add(offset))?,
            };
        }
        numbers.iter().all(|&number| number < MAX_NUMBER).then_some(numbers)
    }

    fn atomic(&mut self, memory: Remote, slot: u64) -> Option<u64> {
        let object = match self.handles.field(memory, slot)? {
            0 => return Some(0),
            object => object,
        };
        let class = self.handles.class(memory, object)?;
        if self.atomic.is_none() {
            let name = self.names.internal_name(memory, class)?;
            (&*name == "java/util/concurrent/atomic/AtomicLong").then_some(())?;
            let fields = self.tables.declared(memory, &self.names, class)?;
            self.atomic =
                Some((class, fields.iter().find(|it| &*it.name == "value")?.offset.into()));
        }
        memory.at(object, self.atomic.filter(|it| it.0 == class)?.1)
    }
}
