#![no_main]

use hotspot::tiles::{code_cache::CodeHeap, metaspace::Design};
use model::TileKind;

libfuzzer_sys::fuzz_target!(|memory: &[u8]| {
    let code = CodeHeap { low: 0, high: 8, log2_segment: 4, length_field: 0, used_field: 4 };
    code.survey(&memory).draw("", TileKind::Code);
    for design in [Design::Listed { manager: 16 }, Design::Flagged, Design::Buddies] {
        design.survey(&memory, 0, 64).draw("", TileKind::Metadata);
    }
});
