#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for packing in [8, 21].map(hotspot::streams::Packing::of_jdk) {
        let _ = packing.scope(bytes);
        let _ = packing.lines(bytes).and_then(|lines| lines.line(7));
    }
});
