//! The `.note.stapsdt` entries.

#[derive(Debug, PartialEq)]
pub struct UsdtNote {
    pub name: String,
    /// Of the probe's `nop`.
    pub address: u64,
    /// The assembler's operands, each after its size.
    pub arguments: String,
}

impl UsdtNote {
    /// `None` for a malformed body, and for a probe with a semaphore: turning that on would be a
    /// write to the target's memory.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let (address, rest) = body.split_first_chunk::<8>()?;
        let (_link_time_base, rest) = rest.split_first_chunk::<8>()?;
        let (semaphore, rest) = rest.split_first_chunk::<8>()?;
        let mut texts = str::from_utf8(rest).ok()?.split('\0');
        let (_provider, name, arguments) = (texts.next()?, texts.next()?, texts.next()?);
        (u64::from_le_bytes(*semaphore) == 0).then(|| Self {
            name: name.into(),
            address: u64::from_le_bytes(*address),
            arguments: arguments.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_with_a_semaphore_is_left_alone() {
        let note = |semaphore: u64| {
            let numbers = [0x1234, 0, semaphore].map(u64::to_le_bytes).concat();
            UsdtNote::parse(&[&numbers[..], b"hotspot\0gc__begin\x001@%dil\0"].concat())
        };
        let (name, arguments) = ("gc__begin".into(), "1@%dil".into());
        assert_eq!(note(0), Some(UsdtNote { name, address: 0x1234, arguments }));
        assert_eq!(note(8), None);
    }
}
