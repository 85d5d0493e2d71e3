#![no_main]

use process::Image;
use rustix::fs::{MemfdFlags, memfd_create};
use std::{fs::File, io::Write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = File::from(memfd_create("libjvm.so", MemfdFlags::CLOEXEC).unwrap());
    file.write_all(bytes).unwrap();
    let Ok((image, mut symbols)) = Image::read(file.try_clone().unwrap(), 1 << 63) else { return };
    let _ = symbols.add_debug_file(&file);
    let notes = symbols.notes.iter().map(|note| note.address);
    for address in symbols.all("").map(|(_, addresses)| addresses.start).chain(notes) {
        let _ = (image.code_offset(address), image.string(address));
    }
});
