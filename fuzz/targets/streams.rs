#![no_main]

use hotspot::{Release, streams::Packing};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for packing in [8, 21].map(Release::new).map(Packing::of) {
        let _ = packing.scope(bytes);
        let _ = packing.lines(bytes).and_then(|lines| lines.line(7));
    }
});
