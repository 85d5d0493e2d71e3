//! Finds a field of one of the kernel's structs in its BTF.
//!
//! The libraries build every type first, which takes 160 ms and 65 MiB or more.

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

/// In bytes. It has to be a member of the struct itself, and not of one that is nested in it.
pub fn field_offset(btf: &[u8], owner: &str, field: &str) -> Option<u64> {
    let word = |at: usize| Some(u32::from_ne_bytes(*btf.get(at..)?.first_chunk()?) as usize);
    let (mut at, strings) = (word(4)? + word(8)?, word(4)? + word(16)?);
    let end = at + word(12)?;
    let is_named = |item: usize, name: &str| {
        let text = word(item).and_then(|offset| btf.get(strings + offset..)).unwrap_or_default();
        text.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
    };
    while at < end {
        let info = word(at + 4)?;
        let (kind, items) = (info >> 24 & 0x7f, info & 0xff_ffff);
        if kind == STRUCT && is_named(at, owner) {
            let mut members = (at + 12..end.min(btf.len())).step_by(12).take(items);
            let bits = word(members.find(|&member| is_named(member, field))? + 8)?;
            return Some((bits & 0xff_ffff) as u64 / 8);
        }
        let (once, each) = TAILS.get(kind)?;
        at += 12 + once + each * items;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::field_offset;

    #[test]
    fn the_running_kernels_fields_are_where_its_interface_has_them() {
        let btf = std::fs::read("/sys/kernel/btf/vmlinux").unwrap();
        assert_eq!(field_offset(&btf, "perf_event_attr", "sample_type"), Some(24));
        assert_eq!(field_offset(&btf, "list_head", "prev"), Some(8));
        assert_eq!(field_offset(&btf, "list_head", "pre"), None);
        assert_eq!(field_offset(&btf[..100], "task_struct", "signal"), None);
    }
}
