#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = process::Mapping::parse(bytes);
    let _ = process::residency::Region::parse(bytes);
});
