//! USDT probes: the `.note.stapsdt` entries, and the assembler operands that name their arguments.

use super::Arch;
use agent_ebpf::Operand;

#[derive(Debug, PartialEq)]
pub struct Note {
    pub name: String,
    /// The address of the probe's `nop`, before the library is loaded.
    pub address: u64,
    /// `None` if any is of a form that a probe cannot fetch.
    pub arguments: Option<Vec<Operand>>,
}

/// [`parse_note_for`] this machine.
pub fn parse_note(body: &[u8]) -> Option<Note> {
    parse_note_for(Arch::NATIVE, body)
}

/// [`parse_argument_for`] this machine.
pub fn parse_argument(text: &str) -> Option<Operand> {
    parse_argument_for(Arch::NATIVE, text)
}

/// Parses one note's body. Returns `None` for a malformed note, and for a probe with a semaphore:
/// turning that on would be a write to the target's memory.
pub fn parse_note_for(arch: Arch, body: &[u8]) -> Option<Note> {
    let (address, rest) = body.split_first_chunk::<8>()?;
    let (_link_time_base, rest) = rest.split_first_chunk::<8>()?;
    let (semaphore, rest) = rest.split_first_chunk::<8>()?;
    let mut texts = str::from_utf8(rest).ok()?.split('\0');
    let (_provider, name, arguments) = (texts.next()?, texts.next()?, texts.next()?);
    // Spaces part the arguments, but aarch64 also has one in `[sp, 16]`.
    let arguments = arguments.replace(", ", ",");
    let arguments = arguments.split_ascii_whitespace().map(|text| parse_argument_for(arch, text));
    (u64::from_le_bytes(*semaphore) == 0).then(|| Note {
        name: name.to_owned(),
        address: u64::from_le_bytes(*address),
        arguments: arguments.collect(),
    })
}

/// Parses a size, `@`, and an operand. Values are not sign-extended.
pub fn parse_argument_for(arch: Arch, text: &str) -> Option<Operand> {
    let (size, place) = text.split_once('@')?;
    let bytes = size.parse::<i8>().ok()?.unsigned_abs();
    let operand = match arch {
        Arch::X86_64 => x86_64_place(place),
        Arch::Aarch64 => aarch64_place(place),
    }?;
    matches!(bytes, 1 | 2 | 4 | 8).then(|| operand.narrow(bytes))
}

/// `%r15`, `$1`, `(%rax)` or `-88(%rbp)`
fn x86_64_place(text: &str) -> Option<Operand> {
    let register = |name| Arch::X86_64.register(name);
    if let Some(constant) = text.strip_prefix('$') {
        number(constant).map(Operand::constant)
    } else if let Some(name) = text.strip_prefix('%') {
        register(name)
    } else {
        let (offset, base) = text.strip_suffix(')')?.split_once("(%")?;
        Some(register(base)?.load(if offset.is_empty() { 0 } else { number(offset)? }))
    }
}

/// `x0`, `5`, `[x1]` or `[sp, 16]`. Clang puts a `#` before a number.
fn aarch64_place(text: &str) -> Option<Operand> {
    let register = |name| Arch::Aarch64.register(name);
    let number = |text: &str| number(text.strip_prefix('#').unwrap_or(text));
    let Some(address) = text.strip_prefix('[') else {
        return register(text).or_else(|| number(text).map(Operand::constant));
    };
    let address = address.strip_suffix(']')?;
    let (base, offset) = address.split_once(',').unwrap_or((address, "0"));
    Some(register(base)?.load(number(offset.trim_start())?))
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().map(i64::cast_unsigned)
}

#[cfg(test)]
mod tests {
    use super::{
        Arch::{Aarch64, X86_64},
        *,
    };

    #[test]
    fn the_forms_in_real_jdks() {
        let register = |name| X86_64.register(name).unwrap();
        for (text, operand) in [
            ("8@%r15", register("r15")),
            ("-4@%ecx", register("rcx").narrow(4)),
            ("1@$1", Operand::constant(1).narrow(1)),
            ("8@-88(%rbp)", register("rbp").load(-88i64 as u64)),
            ("8@(%rax)", register("rax").load(0)),
        ] {
            assert_eq!(parse_argument_for(X86_64, text), Some(operand), "{text}");
            assert_eq!(parse_argument_for(Aarch64, text), None, "{text}");
        }
    }

    #[test]
    fn the_forms_of_aarch64() {
        for (text, operand) in [
            ("8@x0", Operand::register(0)),
            ("-4@w1", Operand::register(8).narrow(4)),
            ("8@x30", Operand::register(240)),
            ("8@sp", Operand::register(248)),
            ("8@xzr", Operand::constant(0)),
            ("4@5", Operand::constant(5).narrow(4)),
            ("-8@-1", Operand::constant(u64::MAX)),
            ("8@[x1]", Operand::register(8).load(0)),
            ("8@[sp, 16]", Operand::register(248).load(16)),
            ("1@[x29, #-8]", Operand::register(232).load(-8i64 as u64).narrow(1)),
        ] {
            assert_eq!(parse_argument_for(Aarch64, text), Some(operand), "{text}");
            assert_eq!(parse_argument_for(X86_64, text), None, "{text}");
        }
    }

    #[test]
    fn other_forms_are_refused_rather_than_misread() {
        for text in ["8@x(%rip)", "8@8(%rip)", "8@(%rax,%rbx,8)", "1@%ah", "3@%rax", "8@%", "8@"] {
            assert_eq!(parse_argument_for(X86_64, text), None, "{text}");
        }
        let indexed = ["8@[x0, x1]", "8@[x0, x1, lsl 3]", "8@[x0, #:lo12:name]"];
        let others = ["8@[x0, 8]!", "8@[x0], 8", "8@[]", "8@x31", "8@x+1", "8@d0", "3@x0", "8@"];
        for text in indexed.into_iter().chain(others) {
            assert_eq!(parse_argument_for(Aarch64, text), None, "{text}");
        }
    }

    #[test]
    fn a_probe_with_a_semaphore_is_left_alone() {
        let note = |semaphore: u64| {
            let numbers = [0x1234, 0, semaphore].map(u64::to_le_bytes).concat();
            parse_note_for(X86_64, &[&numbers[..], b"hotspot\0gc__begin\x001@%dil\0"].concat())
        };
        let arguments = Some(vec![X86_64.argument(0).narrow(1)]);
        assert_eq!(note(0), Some(Note { name: "gc__begin".into(), address: 0x1234, arguments }));
        assert_eq!(note(8), None);
    }
}
