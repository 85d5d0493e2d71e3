#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = agent::hotspot::getter::call(&bytes, 0, 8);
});
