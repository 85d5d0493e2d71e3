//! The ways in which one object can lead to another, each with a number.

use super::catalog::Slot;
use crate::metadata::fields::Declared;
use foldhash::HashMap;
use model::text::{Name, type_name};

/// From a root to the object that it names.
pub const ROOT: u32 = 0;
/// An element of an array or of a collection.
pub const ELEMENT: u32 = 1;
/// An element of a collection's own array of nodes.
pub const NODE: u32 = 2;
/// From an instance to its class's mirror.
pub const CLASS: u32 = 3;
/// A field that only the VM knows.
pub const INTERNAL: u32 = 4;
pub const CONSTANTS: u32 = 5;
/// A word of a virtual thread's stack.
pub const FRAMES: u32 = 6;
/// A word of a stack that may or may not be a reference.
pub const GUESS: u32 = 7;
/// The referents of references, from the strongest down.
pub const FINAL: u32 = 8;
pub const SOFT: u32 = 9;
pub const WEAK: u32 = 10;
/// Stands for any number of steps.
pub const GAP: u32 = 11;

pub const THREAD_LOCAL_MAP: &str = "java.lang.ThreadLocal$ThreadLocalMap";
pub const THREAD_LOCAL_ENTRY: &str = "java.lang.ThreadLocal$ThreadLocalMap$Entry";

pub struct Field {
    /// The class that declares it.
    pub owner: Name,
    pub name: Name,
    pub role: Role,
    /// `None` if it can hold anything.
    pub declared: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Plain,
    Static,
    /// In a collection, it leads to another of the collection's parts.
    Structure,
    /// In a collection, it leads to what the collection was given.
    Content,
    /// The value of the `ThreadLocal` that a static of this name holds.
    ThreadLocal,
    /// A local variable of the method of this name.
    Local,
    /// One of the constants above.
    Special,
}

pub struct Fields {
    all: Vec<Field>,
    numbers: HashMap<(Name, Name, Role), u32>,
}

pub fn is_utility(class: &str) -> bool {
    class.starts_with("java.util.") || class.starts_with(THREAD_LOCAL_MAP)
}

impl Fields {
    pub fn new() -> Self {
        let field = |(number, name): (u32, &str)| {
            let role = match number {
                ELEMENT => Role::Content,
                NODE => Role::Structure,
                _ => Role::Special,
            };
            Field { owner: "".into(), name: name.into(), role, declared: None }
        };
        let names = [
            "",
            "",
            "",
            "<class>",
            "<internal>",
            "<constants>",
            "<stack>",
            "on its stack",
            "referent",
            "referent",
            "referent",
            "…",
        ];
        Self { all: (0..).zip(names).map(field).collect(), numbers: HashMap::default() }
    }

    pub fn get(&self, field: u32) -> &Field {
        &self.all[field as usize]
    }

    /// Classes of one name share their fields, whichever loaders they have.
    pub fn number(&mut self, field: Field) -> u32 {
        let key = (field.owner.clone(), field.name.clone(), field.role);
        let number = *self.numbers.entry(key).or_insert(self.all.len() as u32);
        match self.all.get_mut(number as usize) {
            Some(known) if known.declared != field.declared => known.declared = None,
            Some(_) => {}
            None => self.all.push(field),
        }
        number
    }

    /// `None` for the field that the collector lists references by.
    pub fn slot(&mut self, owner: &Name, field: &Declared) -> Option<Slot> {
        let (offset, name) = (field.offset, &*field.name);
        match (&**owner, name) {
            ("java.lang.ref.Reference", "discovered") => return None,
            ("java.lang.ref.Reference", "referent") => {
                return Some(Slot { offset, field: WEAK, is_entry: false });
            }
            _ => {}
        }
        let declared = Some(type_name(&field.descriptor)).filter(|it| it != "java.lang.Object");
        let role = match (field.is_static, is_utility(owner), &declared) {
            (true, ..) => Role::Static,
            (_, false, _) => Role::Plain,
            (_, true, None) => Role::Content,
            (_, true, Some(_)) => Role::Structure,
        };
        // Where the key is a referent, the value is counted.
        let has_weak_key = ["java.util.WeakHashMap$Entry", THREAD_LOCAL_ENTRY].contains(&&**owner);
        let is_entry = role == Role::Content && (has_weak_key || matches!(name, "key" | "item"));
        let (owner, name, declared) = (owner.clone(), field.name.clone(), declared.map(Into::into));
        Some(Slot { offset, field: self.number(Field { owner, name, role, declared }), is_entry })
    }
}

/// A referent is weak, but for these classes and their descendants.
pub fn adjust(class: &str, slots: &mut [Slot]) {
    let field = match class {
        "java.lang.ref.SoftReference" => SOFT,
        "java.lang.ref.FinalReference" => FINAL,
        _ => return,
    };
    slots.iter_mut().filter(|slot| slot.field == WEAK).for_each(|slot| slot.field = field);
}
