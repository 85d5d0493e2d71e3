//! USDT probes: the `.note.stapsdt` entries, and the assembler operands that name their arguments.

use super::registers;
use agent_ebpf::Operand;

#[derive(Debug, PartialEq)]
pub struct Note {
    pub name: String,
    /// The address of the probe's `nop`, before the library is loaded.
    pub address: u64,
    /// `None` if any is of a form that a probe cannot fetch.
    pub arguments: Option<Vec<Operand>>,
}

/// Parses one note's body. Returns `None` for a malformed note, and for a probe with a semaphore:
/// turning that on would be a write to the target's memory.
pub fn parse_note(body: &[u8]) -> Option<Note> {
    let (address, rest) = body.split_first_chunk::<8>()?;
    let (_link_time_base, rest) = rest.split_first_chunk::<8>()?;
    let (semaphore, rest) = rest.split_first_chunk::<8>()?;
    let mut texts = str::from_utf8(rest).ok()?.split('\0');
    let (_provider, name, arguments) = (texts.next()?, texts.next()?, texts.next()?);
    (u64::from_le_bytes(*semaphore) == 0).then(|| Note {
        name: name.to_owned(),
        address: u64::from_le_bytes(*address),
        arguments: arguments.split_ascii_whitespace().map(parse_argument).collect(),
    })
}

/// Parses `8@%r15`, `-4@%ecx`, `1@$1` or `8@-88(%rbp)`. Values are not sign-extended.
pub fn parse_argument(text: &str) -> Option<Operand> {
    let (size, place) = text.split_once('@')?;
    let bytes = size.parse::<i8>().ok()?.unsigned_abs();
    let number = |text: &str| text.parse::<i64>().ok().map(i64::cast_unsigned);
    let operand = if let Some(constant) = place.strip_prefix('$') {
        Operand::constant(number(constant)?)
    } else if let Some(register) = place.strip_prefix('%') {
        registers::named(register)?
    } else {
        let (offset, register) = place.strip_suffix(')')?.split_once("(%")?;
        registers::named(register)?.load(if offset.is_empty() { 0 } else { number(offset)? })
    };
    matches!(bytes, 1 | 2 | 4 | 8).then(|| operand.narrow(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn register(name: &str) -> Operand {
        registers::named(name).unwrap()
    }

    #[test]
    fn the_forms_in_real_jdks() {
        assert_eq!(parse_argument("8@%r15"), Some(register("r15")));
        assert_eq!(parse_argument("-4@%ecx"), Some(register("rcx").narrow(4)));
        assert_eq!(parse_argument("1@$1"), Some(Operand::constant(1).narrow(1)));
        assert_eq!(parse_argument("8@-88(%rbp)"), Some(register("rbp").load(-88i64 as u64)));
        assert_eq!(parse_argument("8@(%rax)"), Some(register("rax").load(0)));
    }

    #[test]
    fn other_forms_are_refused_rather_than_misread() {
        for text in ["8@x(%rip)", "8@8(%rip)", "8@(%rax,%rbx,8)", "1@%ah", "3@%rax", "8@%", "8@"] {
            assert_eq!(parse_argument(text), None, "{text}");
        }
    }

    #[test]
    fn a_probe_with_a_semaphore_is_left_alone() {
        let note = |semaphore: u64| {
            let numbers = [0x1234, 0, semaphore].map(u64::to_le_bytes).concat();
            parse_note(&[&numbers[..], b"hotspot\0gc__begin\x001@%dil\0"].concat())
        };
        let arguments = Some(vec![register("rdi").narrow(1)]);
        assert_eq!(note(0), Some(Note { name: "gc__begin".into(), address: 0x1234, arguments }));
        assert_eq!(note(8), None);
    }
}
