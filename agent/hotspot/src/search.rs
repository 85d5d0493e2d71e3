//! Finds an object of the VM's with no symbol: by its shape, among those that libjvm's statics point at.

use crate::Jvm;
use process::Memory;
use std::collections::HashSet;

/// A real libjvm has 2 MiB, and in them some thousand pointers.
const MAX_STATIC_BYTES: u64 = 16 << 20;
const MAX_OBJECTS: usize = 1 << 16;

/// The first that `recognise` makes something of.
pub fn among_statics<T>(jvm: &Jvm, recognise: impl FnMut(u64) -> Option<T>) -> Option<T> {
    let statics = jvm.image.statics();
    let mut words = vec![0u64; (statics.end - statics.start).min(MAX_STATIC_BYTES) as usize / 8];
    jvm.memory.read_some(statics.start & !7, bytemuck::cast_slice_mut(&mut words));
    let (library, mut seen) = (jvm.image.base()..statics.end, HashSet::new());
    let pointers = words.into_iter().filter(|&it| is_allocated(it) && !library.contains(&it));
    pointers.filter(|&it| seen.insert(it)).take(MAX_OBJECTS).find_map(recognise)
}

/// Whether malloc could have given it. To read any other could bring a page in.
pub fn is_allocated(address: u64) -> bool {
    address.is_multiple_of(16) && (1 << 20..1 << 48).contains(&address)
}
