#![no_main]

use hotspot::{Spellings, operations};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut place, mut names) = (operations::Place::default(), Spellings::default());
    for ring in bytes.chunks(3 * 280) {
        let news = operations::parse(ring, &place, &mut names);
        assert!(news.ended.iter().all(|it| it.begin_ns <= it.end_ns));
        place = news.place;
    }
});
