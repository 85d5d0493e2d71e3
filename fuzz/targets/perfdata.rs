#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = hotspot::perfdata::PerfData::parse(bytes, u64::MAX - 64);
});
