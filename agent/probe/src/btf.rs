//! Finds a field of one of the kernel's structs in its BTF.
//!
//! The libraries build every type first, which takes 160 ms and 65 MiB or more.

use anyhow::{Context, Result};

/// The size of what follows a type's three words, by its kind: once, and for each of its items.
const TAILS: [(usize, usize); 20] = {
    let mut tails = [(0, 0); 20];
    // An integer, a variable and a tag; an array.
    (tails[1], tails[14], tails[17], tails[3]) = ((4, 0), (4, 0), (4, 0), (12, 0));
    // A struct, a union, a section and a wide enum; an enum and a prototype.
    (tails[4], tails[5], tails[15], tails[19]) = ((0, 12), (0, 12), (0, 12), (0, 12));
    (tails[6], tails[13]) = ((0, 8), (0, 8));
    tails
};
const STRUCT: usize = 4;

pub(crate) fn of_kernel() -> Result<Vec<u8>> {
    std::fs::read("/sys/kernel/btf/vmlinux").context("the kernel has no BTF")
}

pub(crate) fn required_field(btf: &[u8], owner: &str, field: &str) -> Result<u64> {
    field_offset(btf, owner, field).with_context(|| format!("the kernel lacks {owner}.{field}"))
}

/// In bytes. It has to be a member of the struct itself, and not of one that is nested in it.
pub fn field_offset(btf: &[u8], owner: &str, field: &str) -> Option<u64> {
    let (at, items) = find_struct(btf, owner)?;
    let mut members = (at + 12..btf.len()).step_by(12).take(items);
    let bits = word(btf, members.find(|&member| is_named(btf, member, field))? + 8)?;
    Some((bits & 0xff_ffff) as u64 / 8)
}

/// Of a struct, in bytes.
pub(crate) fn size(btf: &[u8], name: &str) -> Option<usize> {
    word(btf, find_struct(btf, name)?.0 + 8)
}

/// Where it is described, and how many members it has.
fn find_struct(btf: &[u8], name: &str) -> Option<(usize, usize)> {
    let mut at = word(btf, 4)? + word(btf, 8)?;
    let end = at + word(btf, 12)?;
    while at < end {
        let info = word(btf, at + 4)?;
        let (kind, items) = (info >> 24 & 0x7f, info & 0xff_ffff);
        if kind == STRUCT && is_named(btf, at, name) {
            return Some((at, items));
        }
        let (once, each) = TAILS.get(kind)?;
        at += 12 + once + each * items;
    }
    None
}

fn is_named(btf: &[u8], item: usize, name: &str) -> bool {
    let text = || btf.get(word(btf, 4)? + word(btf, 16)? + word(btf, item)?..);
    text().and_then(|it| it.strip_prefix(name.as_bytes())).is_some_and(|it| it.first() == Some(&0))
}

fn word(btf: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*btf.get(at..)?.first_chunk()?) as usize)
}

#[cfg(test)]
mod tests {
    use super::{field_offset, size};

    #[test]
    fn the_running_kernels_fields_are_where_its_interface_has_them() {
        let btf = std::fs::read("/sys/kernel/btf/vmlinux").unwrap();
        assert_eq!(field_offset(&btf, "perf_event_attr", "sample_type"), Some(24));
        assert_eq!(field_offset(&btf, "list_head", "prev"), Some(8));
        assert_eq!(size(&btf, "list_head"), Some(16));
        assert_eq!(field_offset(&btf, "list_head", "pre"), None);
        assert_eq!(field_offset(&btf[..100], "task_struct", "signal"), None);
    }
}
