//! The classes that a census meets: how large their instances are, and where those have references.

use super::{
    fields::{self, Field, Fields, Role},
    heap::{Heap, Metadata, Miss},
    offsets::Offsets,
};
use crate::{
    Classes, Jvm, Remote,
    metadata::fields::{Declared, FieldTables},
};
use agent_ebpf::Peek;
use anyhow::Result;
use foldhash::HashMap;
use model::text::Name;
use process::Memory;
use std::{collections::hash_map::Entry, rc::Rc};

pub const MAX_CLASSES: usize = 200_000;
const MAX_DEPTH: u32 = 256;
/// A class that is still being made cannot be read at first. A damaged one can be slow to read.
const TRIES: u8 = 3;
const MAX_INTERFACES: u32 = 1024;
/// Of all classes together.
const MAX_SLOTS: usize = 4 << 20;
const PERMANENT_LOADERS: [&str; 4] = [
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "sun.misc.Launcher$AppClassLoader",
    "sun.misc.Launcher$ExtClassLoader",
];
pub const BOOT_LOADER: &str = "(bootstrap)";

pub struct Class {
    pub name: Name,
    pub address: u64,
    pub form: Form,
    /// With the inherited ones.
    pub slots: Rc<[Slot]>,
    /// In its mirror, the instance of `java.lang.Class`.
    pub statics: Box<[Slot]>,
    /// The handles of its mirror, and of the strings and call sites that its code has resolved.
    pub mirror: u64,
    pub constants: Option<u64>,
    pub parent: Option<u32>,
    interfaces: Box<[u32]>,
    pub loader: Loader,
    /// Whether its mirror and statics are roots. Otherwise they live as long as its loader does.
    pub is_root: bool,
    pub is_collection: bool,
    /// It can be a part of a collection.
    pub is_utility: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Instance {
        size: u32,
    },
    /// A `java.lang.Class`, which has room for its class's statics.
    Mirror,
    /// The frames of a virtual thread, with the offsets of their extent and their top in words.
    Frames {
        size: u32,
        words: u32,
        top: u32,
    },
    /// An entry of a thread's map of `ThreadLocal`s.
    ThreadLocal {
        size: u32,
    },
    /// `element` is HotSpot's number for the type.
    Primitives {
        header: u8,
        shift: u8,
        element: u8,
    },
    References {
        header: u8,
        shift: u8,
        field: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u32,
    pub field: u32,
    /// Each entry of a collection has one such.
    pub is_entry: bool,
}

#[derive(Clone)]
pub struct Loader {
    pub class: Name,
    pub is_permanent: bool,
}

pub struct Catalog<'a> {
    pub memory: Metadata<'a>,
    pub names: Classes,
    pub classes: Vec<Class>,
    pub fields: Fields,
    pub offsets: Offsets,
    tables: FieldTables,
    by_address: HashMap<u64, u32>,
    /// How often each class could not be described.
    failures: HashMap<u64, u8>,
    loaders: HashMap<u64, Loader>,
    slot_count: usize,
    /// Until the roots are known, all that is asked for is older than what has been read.
    pub is_open: bool,
}

impl<'a> Catalog<'a> {
    pub fn new(jvm: &'a Jvm) -> Result<Self> {
        Ok(Self {
            memory: Metadata::new(&jvm.memory),
            names: Classes::new(jvm)?,
            classes: Vec::new(),
            fields: Fields::new(),
            offsets: Offsets::new(jvm)?,
            tables: FieldTables::new(jvm)?,
            by_address: HashMap::default(),
            failures: HashMap::default(),
            loaders: HashMap::default(),
            slot_count: 0,
            is_open: false,
        })
    }

    #[inline(always)]
    pub fn of(&mut self, heap: &mut Heap, object: u64) -> Result<u32, Miss> {
        let class = heap.class(object)?;
        self.at(heap, class)
    }

    #[inline(always)]
    pub fn at(&mut self, heap: &mut Heap, class: u64) -> Result<u32, Miss> {
        match self.by_address.get(&class) {
            Some(&known) => Ok(known),
            None => self.meet(heap, class),
        }
    }

    /// For a word that may be anything.
    pub fn is_object(&mut self, heap: &mut Heap, address: u64) -> Result<bool, Miss> {
        let Some(zone) = heap.zones.index(address).filter(|_| address.is_multiple_of(8)) else {
            return Ok(false);
        };
        if heap.is_unsettled(zone, address) {
            heap.refresh(address);
        }
        match self.of(heap, address) {
            Err(Miss::Moved) => Err(Miss::Moved),
            // No object has a header of zeros, and outside a collection none is marked as forwarded.
            outcome => {
                let is_in_pause = heap.is_in_pause();
                Ok(outcome.is_ok()
                    && heap
                        .pages
                        .word(address)
                        .is_ok_and(|it| it != 0 && (it & 3 != 3 || is_in_pause)))
            }
        }
    }

    pub fn is_full(&self) -> bool {
        self.classes.len() + self.failures.len() >= MAX_CLASSES || self.slot_count > MAX_SLOTS
    }

    pub fn class(&self, class: u32) -> &Class {
        &self.classes[class as usize]
    }

    pub fn is_a(&self, class: u32, name: &str) -> bool {
        let interfaces = self.class(class).interfaces.iter().copied();
        self.lineage(class).chain(interfaces).any(|it| &*self.class(it).name == name)
    }

    /// Itself, and then its ancestors.
    pub fn lineage(&self, class: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(class), |&it| self.class(it).parent)
    }

    /// Nothing for an array.
    pub fn declared(&self, class: u32) -> Vec<Declared> {
        let class = Some(self.class(class)).filter(|it| !it.form.is_array());
        class.and_then(|it| self.read_declared(it.address)).unwrap_or_default()
    }

    /// Where instances have the field that `owner` declares by this name.
    pub fn offset(&self, class: u32, owner: &str, name: &str) -> Option<u64> {
        let owner = self.lineage(class).find(|&it| &*self.class(it).name == owner)?;
        self.declared(owner).iter().find(|it| &*it.name == name).map(|it| it.offset.into())
    }

    pub fn is_class(&self, class: u64) -> bool {
        Remote(&self.memory).at(class, self.offsets.first_ancestor) == Some(self.offsets.object)
    }

    pub fn is_array(&self, class: u64) -> bool {
        let helper = Remote(&self.memory).at::<u64>(class, self.offsets.layout_helper);
        helper.is_some_and(|it| (it as i32) < 0)
    }

    pub fn loader(&mut self, heap: &mut Heap, class: u64) -> Result<Loader, Miss> {
        let memory = Remote(&self.memory);
        let data = memory.at(class, self.offsets.loader_data).ok_or(Miss::Invalid)?;
        let vacant = match self.loaders.entry(data) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let handle = self.offsets.handle(memory, data, self.offsets.loader).ok_or(Miss::Invalid)?;
        heap.pages.forget(handle);
        let class = match if handle == 0 { 0 } else { heap.handle(handle)? } {
            0 => BOOT_LOADER.into(),
            loader => {
                heap.refresh(loader);
                let name = self.names.current_class(memory, heap.class(loader)?);
                name.unwrap_or_else(|| model::UNKNOWN.into())
            }
        };
        let is_permanent = &*class == BOOT_LOADER || PERMANENT_LOADERS.contains(&&*class);
        Ok(vacant.insert(Loader { class, is_permanent }).clone())
    }

    fn read_declared(&self, class: u64) -> Option<Vec<Declared>> {
        self.tables.declared(Remote(&self.memory), &self.names, class)
    }

    #[cold]
    fn meet(&mut self, heap: &mut Heap, class: u64) -> Result<u32, Miss> {
        if self.is_open {
            // Most of what is not known by now is no class, and that takes only one small read.
            let ancestor = heap.jvm.memory.field(class, self.offsets.first_ancestor);
            if ancestor.ok() != Some(self.offsets.object) {
                return Err(Miss::Invalid);
            }
            self.memory.refresh();
        }
        self.load(heap, class, 0)
    }

    fn load(&mut self, heap: &mut Heap, address: u64, depth: u32) -> Result<u32, Miss> {
        if let Some(&known) = self.by_address.get(&address) {
            return Ok(known);
        }
        let is_hopeless = self.failures.get(&address) == Some(&TRIES);
        if is_hopeless || depth > MAX_DEPTH || self.is_full() || !self.is_class(address) {
            return Err(Miss::Invalid);
        }
        let word = |this: &Self, base, field| {
            Remote(&this.memory).at::<u64>(base, field).ok_or(Miss::Invalid)
        };
        let helper = word(self, address, self.offsets.layout_helper)? as i32;
        let (mut parent, mut interfaces) = (None, Vec::new());
        if helper >= 0 {
            parent = match word(self, address, self.offsets.parent)? {
                0 => None,
                parent => Some(self.load(heap, parent, depth + 1)?),
            };
            let list = word(self, address, self.offsets.interfaces)?;
            for index in 0..(word(self, list, 0)? as u32).min(MAX_INTERFACES) {
                // A class that is far down its hierarchy lists itself.
                match word(self, list, 8 + 8 * u64::from(index))? {
                    other if other != address => {
                        interfaces.push(self.load(heap, other, depth + 1)?)
                    }
                    _ => {}
                }
            }
        }
        let loader = self.loader(heap, address)?;
        let kin = (parent, interfaces.into());
        let class = self.describe(address, helper, kin, loader, heap.slot_bytes as u32);
        let Some(class) = class else {
            *self.failures.entry(address).or_default() += 1;
            return Err(Miss::Invalid);
        };
        self.slot_count += class.slots.len() + class.statics.len() + class.interfaces.len();
        self.classes.push(class);
        let index = self.classes.len() as u32 - 1;
        let is_collection = self.lineage(index).any(|it| {
            let name = &*self.class(it).name;
            let is_container =
                ["java.util.Collection", "java.util.Map"].map(|of| self.is_a(it, of));
            name == fields::THREAD_LOCAL_MAP
                || fields::is_utility(name) && is_container.contains(&true)
        });
        self.classes[index as usize].is_collection = is_collection;
        self.by_address.insert(address, index);
        Ok(index)
    }

    /// `helper` is an instance's size; or, if negative, an array's header size, type and shift.
    fn describe(
        &mut self,
        address: u64,
        helper: i32,
        (parent, interfaces): (Option<u32>, Box<[u32]>),
        loader: Loader,
        slot_bytes: u32,
    ) -> Option<Class> {
        let memory = Remote(&self.memory);
        let name = self.names.current_class(memory, address)?;
        let mut class = Class {
            address,
            form: Form::Mirror,
            slots: parent.map_or_else(Rc::default, |it| self.class(it).slots.clone()),
            statics: Box::default(),
            mirror: self.offsets.handle(memory, address, self.offsets.mirror)?,
            constants: (helper >= 0).then(|| self.offsets.constants(memory, address)).flatten(),
            parent,
            interfaces,
            loader,
            is_root: false,
            is_collection: false,
            is_utility: fields::is_utility(&name),
            name,
        };
        if helper < 0 {
            let [shift, element, header, _] = helper.to_le_bytes();
            (shift <= 3 && (8..=24).contains(&header)).then_some(())?;
            let is_of_nodes = class.is_utility && class.name.contains('$');
            class.form = match element {
                4..=11 => Form::Primitives { header, shift, element },
                _ if 1 << shift != slot_bytes => return None,
                _ => Form::References {
                    header,
                    shift,
                    field: if is_of_nodes { fields::NODE } else { fields::ELEMENT },
                },
            };
            return Some(class);
        }

        let (size, declared) = (helper.cast_unsigned() & !7, self.read_declared(address)?);
        let mapped = self.tables.mapped(memory, address, slot_bytes)?;
        let (mut slots, mut statics) = (class.slots.to_vec(), Vec::new());
        for field in declared.iter().filter(|it| it.is_reference()) {
            let list = if field.is_static { &mut statics } else { &mut slots };
            list.extend(self.fields.slot(&class.name, field));
        }
        slots.sort_unstable_by_key(|slot| slot.offset);
        // Only the VM knows the rest. The collector's own links between references are left out.
        let is_added = |offset: &&u32| slots.binary_search_by_key(*offset, |it| it.offset).is_err();
        let added = mapped.iter().filter(is_added);
        let added = Vec::from_iter(added.map(|&offset| Slot {
            offset,
            field: fields::INTERNAL,
            is_entry: false,
        }));
        slots.extend(added);
        fields::adjust(&class.name, &mut slots);
        slots.iter().all(|slot| slot.offset < size).then_some(())?;

        let offset = |name| declared.iter().find(|it| &*it.name == name).map(|it| it.offset);
        class.form = match &*class.name {
            "java.lang.Class" => Form::Mirror,
            "jdk.internal.vm.StackChunk" => {
                Form::Frames { size, words: offset("size")?, top: offset("sp")? }
            }
            fields::THREAD_LOCAL_ENTRY => Form::ThreadLocal { size },
            _ => Form::Instance { size },
        };
        if slots.len() != class.slots.len() || class.name.starts_with("java.lang.ref.") {
            class.slots = slots.into();
        }
        Some(Class { statics: statics.into(), ..class })
    }

    pub fn field(&self, field: u32) -> &Field {
        self.fields.get(field)
    }

    /// Whether the JVM would let an instance of this class be in this field.
    pub fn fits(&self, field: u32, class: u32) -> bool {
        let field = self.field(field);
        let is_array = self.class(class).form.is_array();
        match field.declared.as_deref().filter(|_| field.role != Role::ThreadLocal) {
            None => true,
            Some(declared) if declared.ends_with("[]") => is_array,
            Some(declared) if is_array => {
                ["java.io.Serializable", "java.lang.Cloneable"].contains(&declared)
            }
            Some(declared) => self.is_a(class, declared),
        }
    }
}

impl Form {
    pub fn is_array(self) -> bool {
        matches!(self, Self::Primitives { .. } | Self::References { .. })
    }
}
