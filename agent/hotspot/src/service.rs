//! The pools and managers behind the MXBeans, for a libjvm whose symbols do not tell where they are.

use crate::{
    Jvm,
    formula::Formula,
    getter,
    names::{self, manager_name},
    pools::code_heaps,
    search,
};
use anyhow::{Context, Result};
use model::{Metadata, text::Name};
use process::Memory;
use std::collections::BTreeSet;

/// A pool has fewer virtual methods.
const MAX_SLOTS: u64 = 12;

pub struct MemoryService {
    /// In the VM's order, which is that of the sizes in its record of a collection.
    pub pools: Vec<(Name, u64)>,
    pub managers: Vec<(Name, u64)>,
    /// Where a pool's table of methods has `used_in_bytes`.
    used_slot: Option<u64>,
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
        let service = Self {
            pools: list(Metadata::All.name(), &|pool| names::first_string(jvm, pool, 2))?,
            managers: list("Metaspace Manager", &|manager| manager_name(jvm, manager))?,
            used_slot: None,
        };
        Some(Self { used_slot: service.slot_of_used(jvm), ..service })
    }

    pub fn has_pool(&self, name: &str) -> bool {
        self.pool(name).is_some()
    }

    /// What the pool's own `used_in_bytes` adds up.
    pub fn used(&self, jvm: &Jvm, name: &str) -> Result<Formula> {
        let used = || Some(call(jvm, self.pool(name)?, self.used_slot?)?.formula);
        used().with_context(|| format!("cannot follow this build's code for the pool {name}"))
    }

    /// From the method before that one, `get_memory_usage`, if that agrees on the bytes in use.
    pub fn committed(&self, jvm: &Jvm, name: &str) -> Result<Formula> {
        let committed = || {
            let (pool, slot) = (self.pool(name)?, self.used_slot?);
            let address = method(jvm, pool, slot.checked_sub(1)?)?;
            let [_, used, committed, _] = getter::call_for_struct(&jvm.memory, address, pool)?;
            let words = |it: &Formula| BTreeSet::from_iter(it.words().map(|word| word.constant));
            let agrees = words(&used.formula) == words(&call(jvm, pool, slot)?.formula);
            (agrees && !words(&committed.formula).is_empty()).then_some(committed.formula)
        };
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
