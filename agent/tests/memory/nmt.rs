//! What Native Memory Tracking says of a JVM, and which of those pages the kernel has in memory.

use crate::support::{Jdk, output_of};
use regex::Regex;
use std::{fs::File, ops::Range, os::unix::fs::FileExt};

const PAGE: u64 = 4096;

pub struct Nmt {
    pid: u32,
    text: String,
}

impl Nmt {
    pub fn of(jdk: &Jdk, pid: u32) -> Self {
        let arguments = [&pid.to_string(), "VM.native_memory", "detail", "scale=KB"];
        Self { pid, text: output_of(jdk.tool("jcmd").args(arguments)) }
    }

    pub fn committed(&self, category: &str) -> u64 {
        let line =
            Regex::new(&format!(r"- +{category} \(reserved=\d+KB, committed=(\d+)KB")).unwrap();
        line.captures(&self.text).map_or(0, |found| found[1].parse::<u64>().unwrap() << 10)
    }

    /// All that the VM has from malloc, its arenas and NMT's own headers included.
    pub fn malloc(&self) -> u64 {
        let summary = self.text.split("Virtual memory map").next().unwrap();
        let amounts = Regex::new(r"\((?:malloc|arena|tracking overhead)=(\d+)KB").unwrap();
        amounts.captures_iter(summary).map(|found| found[1].parse::<u64>().unwrap() << 10).sum()
    }

    /// NMT counts what is committed, touched or not. This is what is resident of its reservations.
    pub fn resident(&self, categories: &str) -> u64 {
        let range = r"(?m)^\[0x(\w+) - 0x(\w+)\] reserved (?:and committed )?\d+KB for";
        let ranges = Regex::new(&format!("{range} (?:{categories})(?: from|$)")).unwrap();
        let address = |text: &str| u64::from_str_radix(text, 16).unwrap();
        let pagemap = File::open(format!("/proc/{}/pagemap", self.pid)).unwrap();
        let each = ranges.captures_iter(&self.text).map(|it| address(&it[1])..address(&it[2]));
        each.map(|addresses| present(&pagemap, addresses)).sum()
    }
}

/// Without the kernel's shared page of zeros, which is neither a file's nor this process's alone.
fn present(pagemap: &File, addresses: Range<u64>) -> u64 {
    let mut entries = vec![0u8; ((addresses.end - addresses.start) / PAGE * 8) as usize];
    pagemap.read_exact_at(&mut entries, addresses.start / PAGE * 8).unwrap();
    PAGE * entries.chunks(8).filter(|entry| entry[7] & 0x80 != 0 && entry[7] & 0x21 != 0).count()
        as u64
}
