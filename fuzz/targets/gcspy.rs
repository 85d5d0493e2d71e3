#![no_main]

use export::gcspy::requests;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut received = bytes.to_vec();
    while let Ok(Some(message)) = requests::take_message(&mut received) {
        let _ = requests::greeting(&message);
        let _ = requests::commands(&message);
    }
});
