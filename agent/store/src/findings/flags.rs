//! Starts advice from the values that this JVM's flags have.

use super::words::size;
use model::{Vm, settings::Value};
use std::collections::HashSet;

/// Leaves out what is done already, and gives each flag its value where it is first named.
pub fn fitted(advice: Vec<String>, vm: &Vm) -> Vec<String> {
    let is_done = |sentence: &String| {
        let switch =
            sentence.strip_prefix("Set -XX:+").and_then(|it| it.split([' ', ',', ':']).next());
        switch.is_some_and(|name| vm.is_on(name))
    };
    let mut told = HashSet::new();
    let mut with_value = |word: &str| {
        let flag = word.trim_end_matches(['.', ',', ':']);
        match present(flag, vm).filter(|_| told.insert(flag.to_owned())) {
            Some(value) => format!("{flag} (now {value}){}", &word[flag.len()..]),
            None => word.into(),
        }
    };
    let open = advice.iter().filter(|it| !is_done(it));
    open.map(|it| Vec::from_iter(it.split(' ').map(&mut with_value)).join(" ")).collect()
}

fn present(flag: &str, vm: &Vm) -> Option<String> {
    let name = match flag {
        "-Xmx" => "MaxHeapSize",
        "-Xms" => "InitialHeapSize",
        "-Xmn" if vm.is_set("MaxNewSize") => "MaxNewSize",
        _ => flag.strip_prefix("-XX:")?,
    };
    match vm.flag(name)?.value {
        Value::Number(number) => Some(number.to_string()),
        Value::Bytes(bytes) => bytes.filter(|&it| it > 0).map(size),
        Value::Switch(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::settings::{Flag, Origin};

    #[test]
    fn a_flag_gets_its_value_once_and_what_is_on_is_not_advised() {
        let flags =
            [("MaxHeapSize", Value::Bytes(Some(64 << 20))), ("UseTLAB", Value::Switch(true))];
        let flags =
            flags.map(|(name, value)| Flag { name: name.into(), value, origin: Origin::Set });
        let advice = ["Set -XX:+UseTLAB, at once.", "Raise -Xmx, or -Xmn.", "Lower -Xmx."];
        let fitted =
            fitted(advice.map(Into::into).into(), &Vm { flags: flags.into(), ..Vm::default() });
        assert_eq!(fitted, ["Raise -Xmx (now 64.0 MiB), or -Xmn.", "Lower -Xmx."]);
    }
}
