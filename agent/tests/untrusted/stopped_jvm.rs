//! Damages the memory of a JVM that the caller started, as the JVM's owner could. fuzz/ uses it too.
#![allow(dead_code)] // Each user takes a part.

use hotspot::structs::Structs;
use process::{Image, Memory, Process, Runtime, Symbols};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use std::{fs::File, os::unix::fs::FileExt};

pub struct StoppedJvm {
    pub process: Process,
    pub memory: File,
    pub structs: Structs,
    symbols: Symbols,
}

impl StoppedJvm {
    /// Stops the JVM for good, since it would not live long. It must be the caller's child.
    pub fn new(pid: u32) -> Self {
        let child = Pid::from_raw(pid as i32).unwrap();
        kill_process(child, Signal::STOP).unwrap();
        waitpid(Some(child), WaitOptions::UNTRACED).unwrap();
        let process = Process::open(pid).unwrap();
        let memory = File::options().read(true).write(true).open(process.path("mem")).unwrap();
        let Ok(Runtime::HotSpot(libjvm)) = process.runtime() else { panic!("{pid} is no JVM") };
        let (_, symbols) = Image::read(libjvm.open(&process).unwrap(), libjvm.base).unwrap();
        let structs = Structs::read(&memory, |name| symbols.find(name)).unwrap();
        Self { process, memory, structs, symbols }
    }

    pub fn symbol(&self, name: &str) -> u64 {
        self.symbols.find(name).unwrap_or_else(|| panic!("CANNOT RUN: libjvm has no {name}"))
    }

    /// An offset, or a static's address.
    pub fn field(&self, names: &str) -> u64 {
        self.structs.field(names).unwrap()
    }

    pub fn word(&self, address: u64) -> u64 {
        self.memory.word(address).unwrap()
    }

    pub fn static_word(&self, names: &str) -> u64 {
        self.word(self.field(names))
    }

    pub fn follow(&self, object: u64, names: &str) -> u64 {
        self.word(object + self.field(names))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        self.memory.write_all_at(bytes, address).unwrap();
    }

    pub fn set(&self, address: u64, word: u64) {
        self.write(address, &word.to_le_bytes());
    }

    /// Runs `look` while these bytes are changed, as far as they can be.
    pub fn with_damage<T>(&self, damage: &[(u64, u8)], look: impl FnOnce() -> T) -> T {
        let mut originals = Vec::new();
        for &(address, byte) in damage {
            if let Ok(original) = self.memory.number(address, 1)
                && self.memory.write_all_at(&[byte], address).is_ok()
            {
                originals.push((address, original as u8));
            }
        }
        let seen = look();
        originals.into_iter().rev().for_each(|(address, byte)| self.write(address, &[byte]));
        seen
    }
}
