#![no_main]

use process::Image;
use rustix::fs::{MemfdFlags, memfd_create};
use std::{fs::File, io::Write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = File::from(memfd_create("libjvm.so", MemfdFlags::CLOEXEC).unwrap());
    file.write_all(bytes).unwrap();
    let Ok((image, symbols)) = Image::read(file, 1 << 63) else { return };
    let notes = symbols.notes.iter().map(|note| note.address);
    for address in symbols.all("").map(|(_, addresses)| addresses.start).chain(notes) {
        let _ = (image.code_offset(address), image.string(address));
    }
});
