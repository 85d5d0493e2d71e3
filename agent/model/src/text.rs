//! Makes text from a target safe to show, and fit to read.

use std::sync::Arc;

/// A short text that is cheap to copy.
pub type Name = Arc<str>;

/// The text before the first NUL, with nothing left in it that could steer a terminal.
pub fn printable(bytes: &[u8]) -> Name {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    String::from_utf8_lossy(text).replace(steers, "\u{fffd}").into()
}

/// A type's descriptor as in source code: `[Ljava/lang/String;` is `java.lang.String[]`.
pub fn type_name(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let name = match element {
        "Z" => "boolean",
        "B" => "byte",
        "C" => "char",
        "S" => "short",
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        "V" => "void",
        _ => element.strip_prefix('L').and_then(|it| it.strip_suffix(';')).unwrap_or(element),
    };
    // A hidden class's name ends in its address, which would differ from run to run.
    let name = name.rsplit_once("+0x").map_or(name, |(name, _)| name);
    name.replace('/', ".") + &"[]".repeat(descriptor.len() - element.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_line_breaks_and_direction_marks_are_replaced() {
        let shown = super::printable("a\x1b[2J\n\u{202e}é\0hidden".as_bytes());
        assert_eq!(&*shown, "a\u{fffd}[2J\u{fffd}\u{fffd}é");
    }
}
