#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Spreads the exported symbols over the first words of the input.
    let symbol = |name: &str| Some(8 * (name.bytes().map(u64::from).sum::<u64>() % 32));
    let _ = agent::hotspot::structs::Structs::read(&bytes, symbol);
});
