//! Processes that are no JVMs, and have something mapped as libjvm.so.

use super::{
    fake_elf::{SYMBOL_BYTES, Section, library},
    stand_in::StandIn,
    trial::{Outcome::Refused, judge, on_pid},
};
use crate::support::{Jdk, fails_with, isolated};
use std::{fs, path::Path};
use tempfile::TempDir;

const TEBIBYTE: u64 = 1 << 40;

/// The rest of `length` is a hole.
pub fn write_sparse(path: &Path, bytes: &[u8], length: u64) {
    fs::write(path, bytes).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(length.max(bytes.len() as u64)).expect("CANNOT RUN: no sparse file can be made");
}

#[test]
fn fake_libraries_are_refused() {
    isolated(|| {
        let mut truncated = fs::read(Jdk::release(17).libjvm()).unwrap();
        truncated.truncate(1 << 20);
        let claims = |size| library(b"", [Section::symbols(0).claiming(size)]);
        let with_notes = |count, text: &str| library(b"", [Section::usdt_notes(count, text)]);
        // Each lookup meets every symbol, and each symbol has this name.
        let endless_name =
            [&b"gHotSpotVMStructEntryFieldNameOffset"[..], &[b'.'; 8 << 20]].concat();
        let fakes = [
            (b"garbage".repeat(1000), 0, "not a 64-bit ELF file"),
            (Vec::new(), TEBIBYTE, "not a 64-bit ELF file"),
            (truncated, 0, "cut short or damaged"),
            (library(b"", []), 0, "lacks gHotSpotVM"),
            (claims(SYMBOL_BYTES << 30), TEBIBYTE, "more than 64 MiB"),
            (claims(SYMBOL_BYTES * 2_000_000), TEBIBYTE, "more than 500000 symbols"),
            (library(b"", (0..5000).map(|_| Section::symbols(1))), 0, "too many sections"),
            (library(&endless_name, [Section::symbols(400_000)]), 0, "lacks gHotSpotVM"),
            (with_notes(100_000, "8@%rax"), 0, "more than 1 MiB of notes"),
            (with_notes(1, &"1@$1 ".repeat(8 << 20)), 0, "more than 1 MiB of notes"),
        ];
        let folder = TempDir::new().unwrap();
        let stand_in = StandIn::build(folder.path());
        let mut processes = Vec::new();
        for (index, (bytes, length, words)) in fakes.into_iter().enumerate() {
            let path = folder.path().join(format!("libjvm.so.{index}"));
            write_sparse(&path, &bytes, length);
            processes.push((stand_in.start(&[("map", &path)]), words));
        }
        let [libjvm, openj9] = ["libjvm.so", "libj9vm29.so"].map(|name| folder.path().join(name));
        processes.push((stand_in.start(&[("map", &libjvm), ("map", &openj9)]), "runs OpenJ9"));

        // It cannot be told whether this is a JVM, so it is in no list. It must not hold one up.
        let buried = stand_in.start(&[("bury", folder.path())]);
        fails_with(&mut on_pid(buried.0.id()), &["path of more than 16 KiB"]);
        judge(&Vec::from_iter(processes.iter().map(|(it, words)| (it.0.id(), Refused(words)))));
    });
}
