#![no_main]

use probe::{Arch, usdt};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let _ = usdt::parse_note_for(arch, bytes);
        let _ = usdt::parse_argument_for(arch, &String::from_utf8_lossy(bytes));
    }
});
