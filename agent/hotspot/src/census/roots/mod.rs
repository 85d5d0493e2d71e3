//! What keeps objects alive: statics, threads, JNI handles, and the classes that are never unloaded.

mod frames;
mod handles;
pub mod locals;
mod oop_maps;
mod stacks;

use super::{
    Pulse,
    catalog::Catalog,
    fields::{Field, ROOT, Role},
    heap::{Heap, Miss},
};
use crate::{
    Remote,
    threads::{ThreadList, shown},
};
use agent_ebpf::Peek;
use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use model::{census::HolderKind, text::Name};
use stacks::Stacks;
use std::{collections::BTreeMap, ops::Range};

/// Past this many classes, those of other loaders are left until they are reached.
const MAX_EARLY_CLASSES: usize = 50_000;
const MAX_LISTED_CLASSES: usize = 2 << 20;

pub struct Roots {
    /// Of two that are equally near an object, the earlier makes the better path.
    pub all: Vec<Root>,
    pub sources: Vec<Source>,
    /// The loaded classes, by their loader's class.
    pub defined: HashMap<Name, u64>,
    stacks: Stacks,
    /// The statics that hold `ThreadLocal`s: each one's class and slot, and the field for its values.
    thread_locals: Vec<(u32, u32, u32)>,
    /// Those fields by the `ThreadLocal`s' addresses in an era.
    by_key: (u32, HashMap<u64, u32>),
}

pub struct Root {
    pub kind: HolderKind,
    pub name: RootName,
    pub sources: Range<usize>,
}

pub enum RootName {
    Field(u32),
    Text(Name),
}

#[derive(Clone, Copy)]
pub enum Source {
    /// With its place among the class's statics.
    Static {
        class: u32,
        slot: u32,
    },
    Handle(u64),
    Thread(u64),
}

/// Tries a read until no collection comes in its way. `None` if it fails for another reason.
fn patiently<T>(
    heap: &mut Heap,
    pulse: &mut Pulse,
    mut read: impl FnMut(&mut Heap) -> Result<T, Miss>,
) -> Result<Option<T>> {
    loop {
        pulse.beat()?;
        match read(heap) {
            Err(Miss::Moved) => drop(heap.settle(pulse)?),
            outcome => return Ok(outcome.ok()),
        }
    }
}

impl Roots {
    pub fn find(heap: &mut Heap, catalog: &mut Catalog, pulse: &mut Pulse) -> Result<Self> {
        let mut roots = Self {
            all: Vec::new(),
            sources: Vec::new(),
            defined: HashMap::default(),
            stacks: Stacks::new(heap.jvm)?,
            thread_locals: Vec::new(),
            by_key: Default::default(),
        };
        roots.load_classes(heap, catalog, pulse)?;
        roots.add_statics(catalog);
        roots.add_threads(heap, catalog, pulse)?;
        let text = |name: &str| RootName::Text(name.into());
        let mirrors = catalog.classes.iter().filter(|class| class.is_root);
        roots.add(
            HolderKind::ClassLoader,
            text("loaded classes"),
            mirrors.map(|it| Source::Handle(it.mirror)),
        );
        let (jni, own) = (handles::jni_globals(heap.jvm)?, handles::vm_globals(heap.jvm));
        roots.add(
            HolderKind::Jni,
            text("JNI global references"),
            jni.into_iter().map(Source::Handle),
        );
        roots.add(
            HolderKind::Vm,
            text("the JVM's own references"),
            own.into_iter().map(Source::Handle),
        );
        catalog.is_open = true;
        Ok(roots)
    }

    /// The objects that a source names now, each with the field that stands for the way to it.
    pub fn read(
        &mut self,
        source: usize,
        heap: &mut Heap,
        catalog: &mut Catalog,
    ) -> Result<Vec<(u32, u64)>, Miss> {
        let target = match self.sources[source] {
            Source::Static { class, slot } => read_static(heap, catalog, class, slot)?,
            Source::Handle(handle) => heap.handle(handle)?,
            Source::Thread(thread) => return self.stacks.read(thread, heap, catalog),
        };
        Ok(Vec::from_iter((target != 0).then_some((ROOT, target))))
    }

    pub fn is_running(&self, source: usize) -> bool {
        matches!(self.sources[source], Source::Thread(thread) if self.stacks.running.contains_key(&thread))
    }

    /// How many threads were running whenever they were looked at.
    pub fn never_still(&self) -> usize {
        self.stacks.running.keys().filter(|thread| !self.stacks.were_still.contains(thread)).count()
    }

    /// For when the JVM has probably been stopped.
    pub fn glimpse(&mut self, heap: &Heap, catalog: &mut Catalog) {
        self.stacks.glimpse(heap, catalog);
    }

    /// The field that stands for the values of the `ThreadLocal` at this address, if a static has it.
    pub fn thread_local(
        &mut self,
        key: u64,
        heap: &mut Heap,
        catalog: &Catalog,
    ) -> Result<Option<u32>, Miss> {
        if self.by_key.0 != heap.zones.era {
            let mut by_key = HashMap::default();
            for &(class, slot, field) in &self.thread_locals {
                match read_static(heap, catalog, class, slot) {
                    Err(Miss::Moved) => return Err(Miss::Moved),
                    Ok(0) | Err(_) => {}
                    Ok(key) => drop(by_key.insert(key, field)),
                }
            }
            self.by_key = (heap.zones.era, by_key);
        }
        Ok(self.by_key.1.get(&key).copied())
    }

    fn add(&mut self, kind: HolderKind, name: RootName, sources: impl IntoIterator<Item = Source>) {
        let first = self.sources.len();
        self.sources.extend(sources);
        self.all.push(Root { kind, name, sources: first..self.sources.len() });
    }

    fn load_classes(
        &mut self,
        heap: &mut Heap,
        catalog: &mut Catalog,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let listed = list_classes(heap, catalog)?;
        catalog.memory.refresh();
        let is_crowded = listed.len() > MAX_EARLY_CLASSES;
        for address in listed {
            let Some(loader) = patiently(heap, pulse, |heap| catalog.loader(heap, address))? else {
                continue;
            };
            if loader.is_permanent || !is_crowded {
                let class = patiently(heap, pulse, |heap| catalog.at(heap, address))?;
                class
                    .into_iter()
                    .for_each(|it| catalog.classes[it as usize].is_root = loader.is_permanent);
            }
            *self.defined.entry(loader.class).or_default() += u64::from(!catalog.is_array(address));
        }
        ensure!(
            catalog.classes.iter().any(|it| &*it.name == "java.lang.Class"),
            "the JVM's classes cannot be read"
        );
        Ok(())
    }

    /// The application's come before the JDK's.
    fn add_statics(&mut self, catalog: &mut Catalog) {
        let mut statics = Vec::new();
        for (class, of) in (0..).zip(&catalog.classes) {
            let is_jdks = !of.loader.class.contains("AppClassLoader");
            for (slot, it) in (0..).zip(&of.statics) {
                statics.extend(of.is_root.then_some((
                    is_jdks,
                    it.field,
                    Source::Static { class, slot },
                )));
                let Field { owner, name, declared, .. } = catalog.fields.get(it.field);
                if declared.as_ref().is_some_and(|it| it.contains("ThreadLocal")) {
                    let (owner, name) = (owner.clone(), name.clone());
                    let field = catalog.fields.number(Field {
                        owner,
                        name,
                        role: Role::ThreadLocal,
                        declared: None,
                    });
                    self.thread_locals.push((class, slot, field));
                }
            }
        }
        statics.sort_by_key(|&(is_jdks, ..)| is_jdks);
        for (_, field, source) in statics {
            self.add(HolderKind::Static, RootName::Field(field), [source]);
        }
    }

    /// The threads of a pool are one root.
    fn add_threads(
        &mut self,
        heap: &mut Heap,
        catalog: &mut Catalog,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let list = ThreadList::new(heap.jvm)?;
        let read = || list.read(&heap.jvm.memory);
        let mut pools = BTreeMap::<String, Vec<(Name, u64)>>::new();
        for thread in read().or_else(|_| read())? {
            let name =
                patiently(heap, pulse, |heap| thread_name(&self.stacks, thread, heap, catalog))?;
            let name = name.unwrap_or_else(|| model::UNKNOWN.into());
            pools.entry(pool_name(&name)).or_default().push((name, thread));
        }
        for (pool, threads) in pools {
            let name = if let [(name, _)] = &threads[..] {
                format!("thread {name}")
            } else {
                format!("threads {pool}")
            };
            self.add(
                HolderKind::Thread,
                RootName::Text(name.into()),
                threads.iter().map(|it| Source::Thread(it.1)),
            );
        }
        Ok(())
    }
}

fn read_static(heap: &mut Heap, catalog: &Catalog, class: u32, slot: u32) -> Result<u64, Miss> {
    let of = catalog.class(class);
    match heap.handle(of.mirror)? {
        0 => Ok(0),
        mirror => heap.reference(mirror.wrapping_add(of.statics[slot as usize].offset.into())),
    }
}

/// Every class and interface hangs below `java.lang.Object`, and each leads to the class of its arrays.
fn list_classes(heap: &Heap, catalog: &Catalog) -> Result<Vec<u64>> {
    let (memory, field) = (Remote(&catalog.memory), |name| heap.jvm.structs.field(name));
    let [child, sibling] = [field("Klass::_subklass")?, field("Klass::_next_sibling")?];
    let [of_instances, of_arrays] =
        [field("InstanceKlass::_array_klasses")?, field("ArrayKlass::_higher_dimension")?];
    let (mut listed, mut seen, mut next) = (vec![catalog.offsets.object], HashSet::default(), 0);
    while let Some(&class) = listed.get(next).filter(|_| listed.len() < MAX_LISTED_CLASSES) {
        let arrays = if catalog.is_array(class) { of_arrays } else { of_instances };
        let linked = [child, sibling, arrays].into_iter().filter_map(|it| memory.at(class, it));
        listed.extend(linked.filter(|&it: &u64| it != 0 && seen.insert(it)));
        next += 1;
    }
    Ok(listed)
}

fn thread_name(
    stacks: &Stacks,
    thread: u64,
    heap: &mut Heap,
    catalog: &mut Catalog,
) -> Result<Name, Miss> {
    let mut follow = |heap: &mut Heap, object: u64, owner, name| {
        heap.refresh(object);
        let class = catalog.of(heap, object)?;
        Ok(catalog.offset(class, owner, name).map(|offset| object + offset))
    };
    let object = stacks.thread_object(thread, heap)?;
    let slot = follow(heap, object, "java.lang.Thread", "name")?.ok_or(Miss::Invalid)?;
    let string = heap.reference(slot)?;
    let slot = follow(heap, string, "java.lang.String", "value")?.ok_or(Miss::Invalid)?;
    let coder = follow(heap, string, "java.lang.String", "coder")?;
    let array = heap.reference(slot)?;
    heap.refresh(array);
    let (length, memory) = (u64::from(heap.array_length(array)?), &heap.jvm.memory);
    let (bytes, width) = match coder {
        Some(coder) => (length, if heap.pages.rest(coder)?[0] == 0 { 1 } else { 2 }),
        None => (2 * length, 2),
    };
    let data = array + heap.objects.array_data;
    let name = shown(width, bytes, |offset, length| {
        Remote(memory).bytes(heap.pages.resident(data + offset), length)
    });
    heap.pages.check()?;
    name.ok_or(Miss::Invalid)
}

/// With a star for the last number in it.
fn pool_name(thread: &str) -> String {
    let Some(last) = thread.rfind(|c: char| c.is_ascii_digit()) else { return thread.into() };
    format!(
        "{}*{}",
        thread[..last].trim_end_matches(|c: char| c.is_ascii_digit()),
        &thread[last + 1..]
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_threads_of_one_pool_share_a_name() {
        let names =
            ["pool-2-thread-17", "http-nio-8080-exec-3", "main", "é12 x"].map(super::pool_name);
        assert_eq!(names, ["pool-2-thread-*", "http-nio-8080-exec-*", "main", "é* x"]);
    }
}
