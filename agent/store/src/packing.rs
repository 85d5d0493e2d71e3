//! Keeps in little memory what is seldom read. These bytes never leave the process.

use serde::{Serialize, de::DeserializeOwned};
use zstd::{bulk::Compressor, zstd_safe::CParameter};

const LEVEL: i32 = 1;
/// Each call clears a new table. With the level's own, faulting that in takes longer than compressing.
const HASH_LOG: u32 = 11;

pub fn pack(value: &impl Serialize) -> Box<[u8]> {
    compress(&rmp_serde::to_vec(value).expect("plain data can be written to memory"))
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> T {
    rmp_serde::from_slice(&decompress(packed)).expect("it was packed as this type")
}

pub fn compress(bytes: &[u8]) -> Box<[u8]> {
    let mut compressor = Compressor::new(LEVEL).expect("the level exists");
    compressor.set_parameter(CParameter::HashLog(HASH_LOG)).expect("it is within zstd's bounds");
    // A copy: shrinking the buffer would leave a hole beside each block that is kept.
    compressor.compress(bytes).expect("any bytes can be compressed")[..].into()
}

pub fn decompress(packed: &[u8]) -> Vec<u8> {
    let length = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    zstd::bulk::decompress(packed, length as usize).expect("it was compressed here")
}
