//! Tables that turn the pointers and numbers in a probe's hit into the VM's own names.
//!
//! They are filled before attaching, because the last hits are read after the VM has gone.

use super::{Jvm, getter};
use anyhow::{Context, Result, ensure};
use model::text::Name;
use process::Memory;
use std::collections::HashMap;

pub type Table = HashMap<u64, Name>;

/// An object points past the two words that start its class's vtable.
const VTABLE_HEADER: u64 = 16;
const MAX_VTABLE_SLOTS: u64 = 32;
const MAX_OPERATIONS: usize = 512;

/// How the symbol of a member, such as `Class::method`, starts. A method's parameters follow.
pub fn mangled(member: &str) -> String {
    let parts: String = member.split("::").map(|part| format!("{}{part}", part.len())).collect();
    format!("_ZN{parts}E")
}

/// The starts that a method's symbol can have, joined by `|`. `Class::new` is a constructor, and
/// `Class::delete` the destructor.
pub fn method_symbols(method: &str, parameters: &str) -> String {
    match method.rsplit_once("::") {
        Some((class, "new")) => format!("_ZN{}{class}C1E{parameters}", class.len()),
        Some((class, "delete")) => format!("_ZN{}{class}D1Ev", class.len()),
        _ => {
            let plain = mangled(method) + parameters;
            format!("{plain}|{}", plain.replacen("_ZN", "_ZNK", 1))
        }
    }
}

/// The first word of every object of a class.
pub fn vtable_pointer(jvm: &Jvm, class: &str) -> Result<u64> {
    Ok(jvm.symbol(&format!("_ZTV{}{class}", class.len()))?.wrapping_add(VTABLE_HEADER))
}

/// VM operations, by the vtable pointer of the object that asks for one.
pub fn operations(jvm: &Jvm) -> Result<Table> {
    // One known class tells which slot holds `type()`.
    let (vtable, type_getter) =
        (jvm.symbol("_ZTV13VM_ThreadDump")?, jvm.symbol("_ZNK13VM_ThreadDump4typeEv")?);
    let mut slots = (0..MAX_VTABLE_SLOTS).map(|slot| 8 * slot);
    let slot = slots.find(|&slot| jvm.memory.field(vtable, slot).is_ok_and(|f| f == type_getter));
    let slot = slot.context("VM_Operation::type() is not in the vtable")?;
    let names = jvm.symbol("_ZN12VM_Operation6_namesE")?;

    let classes = jvm
        .symbols
        .all("_ZTV")
        .filter(|(class, _)| class.contains("VM_") || class.contains("Operation"));
    let named = classes.take(MAX_OPERATIONS).filter_map(|(_, vtable)| {
        let index = getter::call(&jvm.memory, jvm.memory.field(vtable.start, slot).ok()?, 0)?.now;
        let name = jvm.image.string(jvm.memory.field(names, index.checked_mul(8)?).ok()?)?;
        Some((vtable.start.wrapping_add(VTABLE_HEADER), name))
    });
    Ok(named.collect())
}

/// GC causes, by their number.
pub fn causes(jvm: &Jvm) -> Result<Table> {
    let to_string = jvm.symbol("_ZN7GCCause9to_stringENS_5CauseE")?;
    let name = |cause| jvm.image.string(getter::call(&jvm.memory, to_string, cause)?.now);
    let causes: Table = (0..64).filter_map(|cause| Some((cause, name(cause)?))).collect();
    ensure!(!causes.is_empty(), "cannot follow this build's code for GCCause::to_string");
    Ok(causes)
}

/// Memory managers (the `GarbageCollectorMXBean`s), by their address.
pub fn managers(jvm: &Jvm) -> Result<Table> {
    let managers = jvm.short_list(jvm.symbol("_ZN13MemoryService14_managers_listE")?)?;
    Ok(managers.into_iter().filter_map(|it| Some((it, manager_name(jvm, it)?))).collect())
}

pub fn manager_name(jvm: &Jvm, manager: u64) -> Option<Name> {
    if !jvm.release.has_virtual_manager_names() {
        return first_string(jvm, manager, 16);
    }
    // JDK 8 has a virtual method where later ones have a field.
    let vtable = jvm.memory.word(manager).ok().filter(|&it| jvm.image.has(it))?;
    (0..6).find_map(|slot| {
        let method = jvm.memory.field(vtable, 8 * slot).ok()?;
        jvm.image.string(getter::call(&jvm.memory, method, manager)?.now)
    })
}

/// The name of an object whose class vmStructs does not spell out: the first of its words that
/// points at a string constant.
pub fn first_string(jvm: &Jvm, object: u64, words: u64) -> Option<Name> {
    (0..words.min(64)).find_map(|word| {
        let text = jvm.image.string(jvm.memory.field(object, 8 * word).ok()?)?;
        // An uninitialised field may hold a stale pointer to any constant.
        text.starts_with(|c: char| c.is_ascii_uppercase()).then_some(text)
    })
}
