//! Uprobes on a kernel that has no attach cookies, as before Linux 5.15.
//!
//! Each probe gets a tiny program of its own, which leaves the cookie in its CPU's slot and jumps to
//! the real one. Such a kernel starts no other tracing program on that CPU until both have ended.
#![allow(unsafe_code)]

use super::{
    bytecode::{Bytecode, FRAME},
    link::Link,
    maps::{SharedMaps, take_map},
    programs::Program,
};
use anyhow::{Context, Result, bail};
use aya::{
    Ebpf,
    maps::{IterableMap as _, Map, MapData, PerCpuArray, ProgramArray},
    programs::ProgramFd,
};
use aya_obj::generated::{
    PERF_EVENT_IOC_SET_BPF, PERF_FLAG_FD_CLOEXEC,
    bpf_func_id::{BPF_FUNC_map_lookup_elem, BPF_FUNC_tail_call},
    bpf_prog_type::BPF_PROG_TYPE_KPROBE,
    perf_event_attr,
};
use std::{
    ffi::{CStr, CString},
    fs, io,
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

const EVENT_TYPE: &str = "/sys/bus/event_source/devices/uprobe/type";

pub struct Relay {
    cookie: PerCpuArray<MapData, u64>,
    table: ProgramArray<MapData>,
    table_descriptor: OwnedFd,
    /// The program in each place of the table.
    names: Vec<&'static str>,
}

impl Relay {
    pub fn new(ebpf: &mut Ebpf) -> Result<Self> {
        let Some(Map::ProgramArray(table)) = ebpf.map("RELAYED") else { bail!("no map RELAYED") };
        Ok(Self {
            table_descriptor: table.fd().as_fd().try_clone_to_owned()?,
            table: take_map(ebpf, "RELAYED")?,
            cookie: take_map(ebpf, "COOKIE")?,
            names: Vec::new(),
        })
    }

    /// Each place is an offset in the file, and a cookie. They are probed in this order.
    pub fn attach(
        &mut self,
        (program, loaded): (Program, &ProgramFd),
        maps: &SharedMaps,
        pid: u32,
        file: &Path,
        places: &[(u64, u64)],
    ) -> Result<Vec<Link>> {
        let name = program.name();
        let index = self.names.iter().position(|&it| it == name).unwrap_or(self.names.len());
        if index == self.names.len() {
            self.table.set(index as u32, loaded, 0)?;
            self.names.push(name);
        }
        let kind = fs::read_to_string(EVENT_TYPE).context("the kernel offers no uprobes")?;
        let (kind, path) = (kind.trim().parse()?, CString::new(file.as_os_str().as_bytes())?);
        // With 0 it would probe the agent.
        let pid = std::num::NonZero::try_from(i32::try_from(pid)?)?.get();
        let attach = |&(offset, cookie): &(u64, u64)| {
            let kept = maps.lock().relays.remove(&cookie);
            let relay = kept.map_or_else(|| self.program(index as u32, cookie), Ok)?;
            let event = open_uprobe(kind, pid, &path, offset)?;
            // SAFETY: the request takes a descriptor, and no pointer.
            let outcome = unsafe {
                libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_SET_BPF as _, relay.as_raw_fd())
            };
            let (error, link) = (io::Error::last_os_error(), Link::from(event));
            // These go on again every second, and the kernel's audit would log each new program.
            if program.is_switched() {
                maps.lock().relays.insert(cookie, relay);
            }
            if outcome == 0 { Ok(link) } else { Err(error.into()) }
        };
        places.iter().map(attach).collect()
    }

    fn program(&self, index: u32, cookie: u64) -> io::Result<OwnedFd> {
        // The index goes through the slot so that the verifier forgets it. For one that it knows,
        // the kernel would track every relay, and patch their code when the table changes.
        let jump = Bytecode::default()
            .store_u32(0, 0, index)
            .load_u32(3, 0, 0)
            .set(1, cookie)
            .store(0, 0, 1)
            .copy(1, 6)
            .map(2, self.table_descriptor.as_fd())
            .call(BPF_FUNC_tail_call);
        Bytecode::default()
            .copy(6, 1)
            .store_u32(FRAME, -4, 0)
            .map(1, self.cookie.map().fd().as_fd())
            .copy(2, FRAME)
            .add(2, -4)
            .call(BPF_FUNC_map_lookup_elem)
            .unless_zero(0, jump)
            .load(BPF_PROG_TYPE_KPROBE, "relay")
    }
}

/// aya would keep the descriptor to itself, and a [`Link`] needs it.
fn open_uprobe(kind: u32, pid: i32, path: &CStr, offset: u64) -> io::Result<OwnedFd> {
    // SAFETY: the attributes are plain numbers, and zero is a value of each.
    let mut event: perf_event_attr = unsafe { std::mem::zeroed() };
    (event.type_, event.size) = (kind, size_of::<perf_event_attr>() as u32);
    event.__bindgen_anon_3.config1 = path.as_ptr() as u64;
    event.__bindgen_anon_4.config2 = offset;
    let (any_cpu, no_group, flags) = (-1, -1, libc::c_ulong::from(PERF_FLAG_FD_CLOEXEC));
    // SAFETY: the pointers are to the attributes, whose size is given, and to a C string.
    match unsafe {
        libc::syscall(libc::SYS_perf_event_open, &raw mut event, pid, any_cpu, no_group, flags)
    } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
    }
}
