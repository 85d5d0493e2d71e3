#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = probe::btf::field_offset(bytes, "a", "b");
});
