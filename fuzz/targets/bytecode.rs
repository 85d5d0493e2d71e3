#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [parameters, goal, code @ ..] = bytes else { return };
    hotspot::census::locals::references(code, (*parameters).into(), (*goal).into());
});
