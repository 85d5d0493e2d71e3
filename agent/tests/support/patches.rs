//! Looks for probes in a JVM's code.

use super::{Java, Jdk};
use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
};

/// How many bytes of libjvm's code in memory differ from the file: one or more for each probe.
pub fn patched_bytes(jdk: &Jdk, java: &Java) -> usize {
    let maps = fs::read_to_string(format!("/proc/{}/maps", java.pid())).unwrap();
    let code =
        maps.lines().find(|line| line.contains("r-xp") && line.ends_with("libjvm.so")).unwrap();
    let fields: Vec<_> = code.split([' ', '-']).collect();
    let [start, end, offset] =
        [0, 1, 4].map(|index| u64::from_str_radix(fields[index], 16).unwrap());
    let mut memory = vec![0; (end - start) as usize];
    File::open(format!("/proc/{}/mem", java.pid()))
        .unwrap()
        .read_exact_at(&mut memory, start)
        .unwrap();
    memory
        .iter()
        .zip(&fs::read(jdk.libjvm()).unwrap()[offset as usize..])
        .filter(|(a, b)| a != b)
        .count()
}
