//! Programs of a few instructions, which are put together at run time.
#![allow(unsafe_code)]

use super::bpf::{create, empty};
use aya_obj::generated::{
    BPF_ALU64, BPF_CALL, BPF_DW, BPF_JMP, BPF_LD, BPF_LDX, BPF_PSEUDO_MAP_FD, BPF_ST, BPF_STX,
    BPF_W, bpf_cmd, bpf_func_id, bpf_insn, bpf_prog_type,
};
use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
};

const MEMORY: u32 = 0x60;
const MOVE: u32 = 0xb0;
const FROM_REGISTER: u32 = 0x08;
const IF_EQUAL: u32 = 0x10;
const EXIT: u32 = 0x90;

pub const FRAME: u8 = 10;

/// Registers are given by number, the destination first.
#[derive(Default)]
pub struct Bytecode(Vec<bpf_insn>);

impl Bytecode {
    fn push(mut self, code: u32, (to, from): (u8, u8), off: i16, imm: i32) -> Self {
        let _bitfield_1 = bpf_insn::new_bitfield_1(to, from);
        self.0.push(bpf_insn { code: code as u8, _bitfield_align_1: [], _bitfield_1, off, imm });
        self
    }

    fn wide(self, to: u8, kind: u8, value: u64) -> Self {
        let (low, high) = (value as i32, (value >> 32) as i32);
        self.push(BPF_LD | BPF_DW, (to, kind), 0, low).push(0, (0, 0), 0, high)
    }

    pub fn set(self, to: u8, value: u64) -> Self {
        self.wide(to, 0, value)
    }

    pub fn map(self, to: u8, map: BorrowedFd) -> Self {
        self.wide(to, BPF_PSEUDO_MAP_FD as u8, map.as_raw_fd() as u64)
    }

    pub fn copy(self, to: u8, from: u8) -> Self {
        self.push(BPF_ALU64 | MOVE | FROM_REGISTER, (to, from), 0, 0)
    }

    pub fn add(self, to: u8, amount: i32) -> Self {
        self.push(BPF_ALU64, (to, 0), 0, amount)
    }

    pub fn store(self, base: u8, offset: i16, from: u8) -> Self {
        self.push(BPF_STX | MEMORY | BPF_DW, (base, from), offset, 0)
    }

    pub fn store_u32(self, base: u8, offset: i16, value: u32) -> Self {
        self.push(BPF_ST | MEMORY | BPF_W, (base, 0), offset, value as i32)
    }

    pub fn load_u32(self, to: u8, base: u8, offset: i16) -> Self {
        self.push(BPF_LDX | MEMORY | BPF_W, (to, base), offset, 0)
    }

    pub fn call(self, helper: bpf_func_id) -> Self {
        self.push(BPF_JMP | BPF_CALL, (0, 0), 0, helper as i32)
    }

    pub fn unless_zero(self, register: u8, then: Self) -> Self {
        let mut code = self.push(BPF_JMP | IF_EQUAL, (register, 0), then.0.len() as i16, 0);
        code.0.extend(then.0);
        code
    }

    /// Ends the program with a result of 0, and has the kernel verify it.
    pub fn load(self, kind: bpf_prog_type, name: &str) -> io::Result<OwnedFd> {
        let code = self.set(0, 0).push(BPF_JMP | EXIT, (0, 0), 0, 0).0;
        let mut request = empty();
        // SAFETY: a request is plain numbers, and zero is a value of each.
        let load = unsafe { &mut request.__bindgen_anon_3 };
        load.prog_type = kind as u32;
        load.prog_name[..15].iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
        load.license = c"Dual MIT/GPL".as_ptr() as u64;
        (load.insns, load.insn_cnt) = (code.as_ptr() as u64, code.len() as u32);
        loop {
            // SAFETY: the pointers are to a C string, and to an array whose length is given.
            match unsafe { create(bpf_cmd::BPF_PROG_LOAD, &mut request) } {
                // A signal has cut the verifier short.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
    }
}
