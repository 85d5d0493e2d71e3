//! The pools and managers behind the MXBeans, for a libjvm whose symbols do not tell where they are.

use crate::{
    Jvm,
    formula::Formula,
    getter,
    instructions::callees,
    names::{self, manager_name},
    pools::code_heaps,
    search,
};
use anyhow::{Context, Result};
use model::{Metadata, text::Name};
use process::{Arch, Memory};

/// A pool has fewer virtual methods.
const MAX_SLOTS: u64 = 12;
const PAGE: u64 = 4096;

pub struct MemoryService {
    /// In the VM's order, which is that of the sizes in its record of a collection.
    pub pools: Vec<(Name, u64)>,
    pub managers: Vec<(Name, u64)>,
}

impl MemoryService {
    /// Each list is known by a member that every JVM has.
    pub fn find(jvm: &Jvm) -> Option<Self> {
        let list = |known: &str, name: &dyn Fn(u64) -> Option<Name>| {
            search::among_statics(jvm, |list| {
                let members = jvm.members(list).ok()?.into_iter();
                let named = members.map(|it| Some((name(it)?, it))).collect::<Option<Vec<_>>>()?;
                named.iter().any(|it| &*it.0 == known).then_some(named)
            })
        };
        Some(Self {
            pools: list(Metadata::All.name(), &|pool| names::first_string(jvm, pool, 2))?,
            managers: list("Metaspace Manager", &|manager| manager_name(jvm, manager))?,
        })
    }

    pub fn has_pool(&self, name: &str) -> bool {
        self.pool(name).is_some()
    }

    /// What the pool's own `used_in_bytes` adds up.
    pub fn used(&self, jvm: &Jvm, name: &str) -> Result<Formula> {
        let used = || Some(call(jvm, self.pool(name)?, self.slot_of_used(jvm)?)?.formula);
        used().with_context(|| format!("cannot follow this build's code for the pool {name}"))
    }

    /// Of a pool of metadata. Its `get_memory_usage`, the method before that one, asks another
    /// function for them: the only one there that gives whole pages, and no fewer bytes than are used.
    pub fn committed(&self, jvm: &Jvm, metadata: Metadata) -> Result<Formula> {
        let committed = || {
            let (pool, slot) = (self.pool(metadata.name())?, self.slot_of_used(jvm)?);
            let (used, start) = (call(jvm, pool, slot)?, method(jvm, pool, slot.checked_sub(1)?)?);
            let code = jvm.image.code(start..start.saturating_add(256)).ok()?;
            let callees = callees(Arch::NATIVE, &code, start);
            // Before JDK 16 it is called for each kind of metadata in turn.
            let sums = callees.chunk_by(|a, b| a == b).filter_map(|calls| {
                let parts = (0..).zip(calls).map(|(kind, &it)| getter::call(&jvm.memory, it, kind));
                parts.reduce(|sum, part| Some(sum?.plus(part?)))?
            });
            let fitting = sums.filter(|it| {
                let varies = it.formula.words().next().is_some() && it.formula != used.formula;
                varies && it.now.is_multiple_of(PAGE) && (used.now..1 << 40).contains(&it.now)
            });
            let [only] = <[_; 1]>::try_from(Vec::from_iter(fitting)).ok()?;
            Some(only.formula)
        };
        let name = metadata.name();
        committed().with_context(|| format!("cannot follow this build's code for the pool {name}"))
    }

    fn pool(&self, name: &str) -> Option<u64> {
        self.pools.iter().find(|it| &*it.0 == name).map(|it| it.1)
    }

    /// It is the same for all pools. For one of code, only that method reads the heap's own fields.
    fn slot_of_used(&self, jvm: &Jvm) -> Option<u64> {
        let (name, heap) = code_heaps(jvm).ok()?.pop()?;
        let fields = heap..heap.saturating_add(jvm.structs.size_of("CodeHeap").ok()?);
        let pool = self.pool(&name)?;
        (0..MAX_SLOTS).find(|&slot| {
            let words = call(jvm, pool, slot).map(|it| Vec::from_iter(it.formula.words()));
            words.is_some_and(|all| {
                !all.is_empty() && all.iter().all(|word| fields.contains(&word.constant))
            })
        })
    }
}

fn method(jvm: &Jvm, object: u64, slot: u64) -> Option<u64> {
    jvm.memory.field(jvm.memory.word(object).ok()?, 8 * slot).ok()
}

fn call(jvm: &Jvm, object: u64, slot: u64) -> Option<getter::Value> {
    getter::call(&jvm.memory, method(jvm, object, slot)?, object)
}
