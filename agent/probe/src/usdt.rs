//! The assembler operands that name a USDT probe's arguments.

use crate::Registers;
use agent_ebpf::Operand;
use process::Arch;

/// `None` if any is of a form that a probe cannot fetch.
pub fn parse_arguments(arch: Arch, text: &str) -> Option<Vec<Operand>> {
    // Spaces part the arguments, but aarch64 also has one in `[sp, 16]`.
    let text = text.replace(", ", ",");
    text.split_ascii_whitespace().map(|text| parse_argument(arch, text)).collect()
}

/// Parses a size, `@`, and an operand. Values are not sign-extended.
pub fn parse_argument(arch: Arch, text: &str) -> Option<Operand> {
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
            assert_eq!(parse_argument(X86_64, text), Some(operand), "{text}");
            assert_eq!(parse_argument(Aarch64, text), None, "{text}");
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
            assert_eq!(parse_argument(Aarch64, text), Some(operand), "{text}");
            assert_eq!(parse_argument(X86_64, text), None, "{text}");
        }
    }

    #[test]
    fn other_forms_are_refused_rather_than_misread() {
        for text in ["8@x(%rip)", "8@8(%rip)", "8@(%rax,%rbx,8)", "1@%ah", "3@%rax", "8@%", "8@"] {
            assert_eq!(parse_argument(X86_64, text), None, "{text}");
        }
        let indexed = ["8@[x0, x1]", "8@[x0, x1, lsl 3]", "8@[x0, #:lo12:name]"];
        let others = ["8@[x0, 8]!", "8@[x0], 8", "8@[]", "8@x31", "8@x+1", "8@d0", "3@x0", "8@"];
        for text in indexed.into_iter().chain(others) {
            assert_eq!(parse_argument(Aarch64, text), None, "{text}");
        }
    }
}
