#![no_main]

use store::{Observatory, recording::play_records};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut observatory = Observatory::default();
    let _ = play_records(bytes, &mut observatory);
    observatory.histories().for_each(|history| drop(history.summary()));
});
