//! Many uprobes on one link, which aya 0.14 does not offer.
//!
//! Such a link comes off in one wait, and under no global lock. Its program has to be loaded for it.
#![allow(unsafe_code)]

use super::{
    bpf::{create, empty},
    link::Link,
};
use anyhow::{Context, Result, bail};
use aya::{Ebpf, maps::Map, util::KernelVersion};
use aya_obj::{
    Object,
    generated::{bpf_attach_type::BPF_TRACE_UPROBE_MULTI, bpf_cmd, bpf_prog_type},
};
use std::{
    collections::HashMap,
    ffi::CString,
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

const LOG_BYTES: usize = 1 << 20;

/// The programs, bound to the maps that aya has made. Those have to outlive it.
pub struct Multi {
    object: Object,
    types: OwnedFd,
    loaded: HashMap<&'static str, OwnedFd>,
}

impl Multi {
    /// Before 6.10 such a link could miss all but a process's first thread.
    pub fn is_supported() -> bool {
        KernelVersion::current().is_ok_and(|it| it >= KernelVersion::new(6, 10, 0))
    }

    pub fn new(mut object: Object, ebpf: &Ebpf) -> Result<Self> {
        let features = aya::features().btf().ok_or(io::Error::from_raw_os_error(libc::EPERM))?;
        let types = object.fixup_and_sanitize_btf(features)?.context("no BTF")?.to_bytes();
        let mut request = empty();
        request.__bindgen_anon_7.btf = types.as_ptr() as u64;
        request.__bindgen_anon_7.btf_size = types.len() as u32;
        // SAFETY: the one pointer is to `types`, whose length is given.
        let types = unsafe { create(bpf_cmd::BPF_BTF_LOAD, &mut request) }?;

        let (definitions, mut maps) = (std::mem::take(&mut object.maps), Vec::new());
        for (name, definition) in &definitions {
            let Some(
                Map::Array(map)
                | Map::HashMap(map)
                | Map::PerCpuArray(map)
                | Map::ProgramArray(map)
                | Map::RingBuf(map),
            ) = ebpf.map(name)
            else {
                bail!("no map {name}");
            };
            maps.push((name.as_str(), map.fd().as_fd().as_raw_fd(), definition));
        }
        let code = object.functions.keys().map(|&(section, _)| section).collect();
        object.relocate_maps(maps.into_iter(), &code)?;
        object.relocate_calls(&code)?;
        Ok(Self { object, types, loaded: HashMap::new() })
    }

    pub fn load(&mut self, name: &'static str) -> Result<&OwnedFd> {
        if !self.loaded.contains_key(name) {
            let program = self.verify(name, &mut []).or_else(|_| {
                let mut log = vec![0; LOG_BYTES];
                self.verify(name, &mut log).map_err(|error| refusal(error, &log))
            })?;
            self.loaded.insert(name, program);
        }
        Ok(&self.loaded[name])
    }

    /// Each place is an offset in the file, and a cookie. They are probed in this order.
    pub fn attach(
        &mut self,
        name: &'static str,
        pid: u32,
        file: &Path,
        places: &[(u64, u64)],
    ) -> Result<Link> {
        let (offsets, cookies): (Vec<_>, Vec<_>) = places.iter().copied().unzip();
        let path = CString::new(file.as_os_str().as_bytes())?;
        let mut request = empty();
        request.link_create.__bindgen_anon_1.prog_fd = self.load(name)?.as_raw_fd() as u32;
        request.link_create.attach_type = BPF_TRACE_UPROBE_MULTI as u32;
        // SAFETY: a request is plain numbers, and zero is a value of each.
        let probes = unsafe { &mut request.link_create.__bindgen_anon_3.uprobe_multi };
        (probes.path, probes.cnt) = (path.as_ptr() as u64, places.len() as u32);
        (probes.offsets, probes.cookies) = (offsets.as_ptr() as u64, cookies.as_ptr() as u64);
        // With 0 it would probe every process.
        probes.pid = std::num::NonZero::try_from(pid)?.get();
        // SAFETY: the pointers are to a C string, and to two arrays of `cnt` words.
        unsafe { Link::create(&mut request) }
    }

    fn verify(&self, name: &str, log: &mut [u8]) -> io::Result<OwnedFd> {
        let program = self.object.programs.get(name).ok_or(io::ErrorKind::NotFound)?;
        let function = &self.object.functions[&program.function_key()];
        let functions = function.func_info.func_info_bytes();
        let mut request = empty();
        // SAFETY: a request is plain numbers, and zero is a value of each.
        let load = unsafe { &mut request.__bindgen_anon_3 };
        load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
        load.expected_attach_type = BPF_TRACE_UPROBE_MULTI as u32;
        load.prog_name[..15].iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
        load.license = program.license.as_ptr() as u64;
        load.insns = function.instructions.as_ptr() as u64;
        load.insn_cnt = function.instructions.len() as u32;
        // By their types the verifier knows the global functions.
        load.prog_btf_fd = self.types.as_raw_fd() as u32;
        load.func_info = functions.as_ptr() as u64;
        load.func_info_cnt = function.func_info.len() as u32;
        load.func_info_rec_size = function.func_info_rec_size as u32;
        if !log.is_empty() {
            (load.log_buf, load.log_size) = (log.as_mut_ptr() as u64, log.len() as u32);
            load.log_level = 1;
        }
        // SAFETY: the pointers are to a C string and to arrays whose lengths are given.
        unsafe { create(bpf_cmd::BPF_PROG_LOAD, &mut request) }
    }
}

/// In aya's form, so that it is explained like any other.
fn refusal(io_error: io::Error, log: &[u8]) -> anyhow::Error {
    let text = String::from_utf8_lossy(log).trim_end_matches('\0').into();
    let verifier_log = aya_obj::VerifierLog::new(text);
    aya::programs::ProgramError::LoadError { io_error, verifier_log }.into()
}
