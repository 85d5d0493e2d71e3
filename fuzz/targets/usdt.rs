#![no_main]

use probe::usdt::parse_arguments;
use process::{Arch, UsdtNote};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let _ = UsdtNote::parse(bytes).map(|note| parse_arguments(arch, &note.arguments));
        let _ = parse_arguments(arch, &String::from_utf8_lossy(bytes));
    }
});
