//! A bpftrace script for the agent's list of probes. It counts every hit, times safepoints, and sums
//! allocation by class. It takes no stacks, since bpftrace cannot name Java's frames.

use anyhow::{Context, Result, bail};
use object::{Object, ObjectSymbol, SymbolKind};
use std::{fs, path::Path};

pub const PAUSES: &str = "@pause_ns";
pub const BYTES: &str = "@bytes";

pub fn write(library: &Path, probes: &[String]) -> Result<String> {
    let bytes = fs::read(library)?;
    let elf = object::File::parse(&*bytes)?;
    let functions = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let functions = Vec::from_iter(functions.filter_map(|symbol| symbol.name().ok()));
    let library = library.display();
    let mut script = String::from("BEGIN { printf(\"ready\\n\"); }\n");
    for (index, probe) in probes.iter().enumerate() {
        let place = match probe.split_once(':') {
            Some(("usdt", name)) => format!("usdt:{library}:*:{name}"),
            Some(("uprobe", name)) => {
                let symbol = functions.iter().find(|symbol| is_symbol_of(name, symbol));
                let symbol =
                    symbol.with_context(|| format!("{library} has no symbol for {name}"))?;
                format!("uprobe:{library}:{symbol}")
            }
            _ => bail!("the agent names an unknown kind of probe: {probe}"),
        };
        script += &format!("{place} {{ @hits[{index}] = count(); {} }}\n", action(probe));
    }
    Ok(script)
}

fn action(probe: &str) -> String {
    match probe.rsplit(':').next().unwrap_or_default() {
        "safepoint__begin" | "record_safepoint_begin" => "@began = nsecs;".into(),
        "safepoint__end" | "record_safepoint_end" => {
            format!("if (@began) {{ {PAUSES} = hist(nsecs - @began); }}")
        }
        "send_allocation_in_new_tlab" | "send_allocation_outside_tlab" => {
            format!("{BYTES}[arg0] = sum(arg2);")
        }
        _ => String::new(),
    }
}

/// The agent writes `Class::method`, `Class::new` for a constructor, and `Class::delete` for a destructor.
fn is_symbol_of(name: &str, symbol: &str) -> bool {
    let mangle = |part: &str| match part {
        "new" => "C1".to_owned(),
        "delete" => "D1".to_owned(),
        part => format!("{}{part}", part.len()),
    };
    let parts = String::from_iter(name.split("::").map(mangle));
    let starts = [format!("_ZN{parts}E"), format!("_ZNK{parts}E"), format!("_Z{parts}")];
    // A dot marks a fragment, such as `.cold`.
    symbol == name || !symbol.contains('.') && starts.iter().any(|it| symbol.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::is_symbol_of;

    #[test]
    fn names_match_whole_functions_only() {
        assert!(is_symbol_of("Pool::end", "_ZN4Pool3endEb"));
        assert!(is_symbol_of("Pool::end", "_ZNK4Pool3endEv"));
        assert!(is_symbol_of("Pool::new", "_ZN4PoolC1Ev"));
        assert!(is_symbol_of("Pool::delete", "_ZN4PoolD1Ev"));
        assert!(is_symbol_of("report", "_Z6reportPKc") && is_symbol_of("JVM_Fill", "JVM_Fill"));
        assert!(!is_symbol_of("Pool::end", "_ZN4Pool3endEb.cold"));
        assert!(!is_symbol_of("Pool::end", "_ZN4Pool6endingEb"));
    }
}
