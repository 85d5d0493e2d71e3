#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = agent::probe::usdt::parse_note(bytes);
    let _ = agent::probe::usdt::parse_argument(&String::from_utf8_lossy(bytes));
});
