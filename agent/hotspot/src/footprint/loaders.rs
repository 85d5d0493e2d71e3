//! Counts the class loaders.

use crate::{Classes, Jvm, Remote, census::offsets::Offsets, objects::Handles};
use agent_ebpf::Peek;
use anyhow::Result;
use model::text::Name;
use probe::Pace;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_LOADERS: usize = 1 << 20;
/// Up to JDK 17, reflection makes one for each method that is called often.
const REFLECTION: &str = "reflect.DelegatingClassLoader";

pub struct Loaders {
    names: Classes,
    offsets: Offsets,
    handles: Handles,
    head: u64,
    next: u64,
    /// Marks the data of one hidden class. JDK 8 does not say where, but that shares its host's loader.
    is_hidden: Option<u64>,
    /// By the address of each one's data: its class, or `None` if it does not count.
    known: HashMap<u64, Option<Name>>,
    /// With the counts of classes at that time.
    latest: Option<(Option<model::Classes>, model::Loaders)>,
    pace: Pace,
}

impl Loaders {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let hidden = "ClassLoaderData::_has_class_mirror_holder|ClassLoaderData::_is_anonymous|\
            ClassLoaderData::_is_unsafe_anonymous";
        Ok(Self {
            names: Classes::new(jvm)?,
            offsets: Offsets::new(jvm)?,
            handles: Handles::new(jvm)?,
            head: field("ClassLoaderDataGraph::_head")?,
            next: field("ClassLoaderData::_next")?,
            is_hidden: field(hidden).ok(),
            known: HashMap::new(),
            latest: None,
            pace: Pace::default(),
        })
    }

    /// They are counted anew only once classes have come or gone, and the less often the more they are.
    pub fn count(
        &mut self,
        memory: Remote,
        classes: Option<model::Classes>,
    ) -> Option<model::Loaders> {
        let is_same = classes.is_some() && self.latest.as_ref().is_some_and(|it| it.0 == classes);
        if !is_same && self.pace.is_due() {
            self.latest =
                self.walk(memory).map(|loaders| (classes, loaders)).or(self.latest.take());
        }
        self.latest.as_ref().map(|(_, loaders)| loaders.clone())
    }

    fn walk(&mut self, memory: Remote) -> Option<model::Loaders> {
        let (mut all, mut seen, mut data) = (Vec::new(), HashSet::new(), memory.peek(self.head)?);
        while data != 0 && all.len() < MAX_LOADERS && seen.insert(data) {
            all.push(data);
            data = memory.at(data, self.next).unwrap_or(u64::MAX);
        }
        self.pace.rest_after(all.len());
        // Otherwise the list was changed under the walk.
        (data == 0).then_some(())?;
        self.known.retain(|data, _| seen.contains(data));
        let (mut by_class, mut objects) = (BTreeMap::<Name, u64>::new(), HashSet::new());
        for data in all {
            let is_repeat = self.is_hidden.is_none()
                && !objects.insert(memory.at::<u64>(data, self.offsets.loader));
            if let Some(class) = self.class(memory, data).filter(|_| !is_repeat) {
                *by_class.entry(class).or_default() += 1;
            }
        }
        let commonest = by_class.iter().max_by_key(|it| it.1).map(|it| it.0.clone());
        Some(model::Loaders { count: by_class.values().sum(), commonest })
    }

    fn class(&mut self, memory: Remote, data: u64) -> Option<Name> {
        if let Some(known) = self.known.get(&data) {
            return known.clone();
        }
        let handle = self.offsets.handle(memory, data, self.offsets.loader)?;
        let is_hidden = self.is_hidden.is_some_and(|it| memory.at::<u8>(data, it) != Some(0));
        let object =
            if handle == 0 || is_hidden { 0 } else { self.handles.object(memory, handle)? };
        let name = match object {
            0 => None,
            _ => Some(self.names.current_class(memory, self.handles.class(memory, object)?)?),
        };
        self.known.entry(data).or_insert(name.filter(|it| !it.ends_with(REFLECTION))).clone()
    }
}
