//! Keeps in little memory what is seldom read. These bytes never leave the process.

use serde::{Serialize, de::DeserializeOwned};

const LEVEL: i32 = 1;

pub fn pack(value: &impl Serialize) -> Box<[u8]> {
    compress(&rmp_serde::to_vec(value).expect("plain data can be written to memory"))
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> T {
    rmp_serde::from_slice(&decompress(packed)).expect("it was packed as this type")
}

pub fn compress(bytes: &[u8]) -> Box<[u8]> {
    // A copy: shrinking the buffer would leave a hole beside each block that is kept.
    zstd::bulk::compress(bytes, LEVEL).expect("any bytes can be compressed")[..].into()
}

pub fn decompress(packed: &[u8]) -> Vec<u8> {
    let length = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    zstd::bulk::decompress(packed, length as usize).expect("it was compressed here")
}
