//! Builds subject.c for aarch64, and stops it under qemu where a probe would fire.

use crate::support::{Owned, output_of, setting};
use agent_ebpf::{Operand, Peek};
use process::{Image, Memory, Symbols};
use std::{
    cell::RefCell,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::FileExt,
    path::Path,
    process::{Command, Stdio},
};
use tempfile::TempDir;

pub const GCC: &str = "aarch64-linux-gnu-gcc";
const BRK: u32 = 0xd420_0000;

pub struct Subject {
    folder: TempDir,
    image: Image,
    pub symbols: Symbols,
}

impl Subject {
    pub fn build(flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let program = folder.path().join("subject");
        let headers = Path::new(&setting("TEST_ARM64")).join("usr/include/aarch64-linux-gnu");
        let mut gcc = Command::new(GCC);
        gcc.args(flags.split(' ')).args(["-static", "-I"]).arg(headers).arg("-o").arg(&program);
        output_of(gcc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/aarch64/subject.c")));
        let (image, symbols) = Image::read(File::open(program).unwrap(), 0).unwrap();
        Self { folder, image, symbols }
    }

    pub fn address(&self, symbol: &str) -> u64 {
        self.symbols.all(symbol).find(|(name, _)| *name == symbol).unwrap().1.start
    }

    pub fn stop_at(&self, address: u64) -> Stopped {
        let [program, patched] = ["subject", "patched"].map(|name| self.folder.path().join(name));
        fs::copy(program, &patched).unwrap();
        let file = File::options().write(true).open(&patched).unwrap();
        file.write_all_at(&BRK.to_le_bytes(), self.image.code_offset(address).unwrap()).unwrap();
        let mut qemu = Command::new("qemu-aarch64");
        let mut process =
            Owned::spawn(qemu.arg(patched).stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut registers = vec![0; 32 * 8];
        let answers = process.0.stdout.as_mut().unwrap();
        answers.read_exact(&mut registers).expect("the breakpoint is reached");
        Stopped { registers, process: process.into() }
    }
}

pub struct Stopped {
    registers: Vec<u8>,
    process: RefCell<Owned>,
}

impl Stopped {
    /// As the eBPF programs do it.
    pub fn fetch(&self, operand: &Operand) -> u64 {
        let register = match operand.register {
            Operand::NO_REGISTER => 0,
            offset => (&self.registers[..]).peek(offset.into()).unwrap(),
        };
        operand.follow(self, register).unwrap()
    }
}

impl Memory for Stopped {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let (child, mut word) = (&mut self.process.borrow_mut().0, [0; 8]);
        child.stdin.as_mut().unwrap().write_all(&address.to_le_bytes()).unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut word).expect("the address is mapped");
        (&word[..]).read_some(0, buffer)
    }
}

impl Peek for Stopped {
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        (&self.word(address).ok()?.to_le_bytes()[..]).copy(0, buffer)
    }
}
