//! The `bpf` system call, for what aya 0.14 does not offer.
#![allow(unsafe_code)]

use aya_obj::generated::{bpf_attr, bpf_cmd, bpf_map_type};
use std::{
    io,
    os::fd::{FromRawFd, OwnedFd},
};

pub fn empty() -> bpf_attr {
    // SAFETY: a request is plain numbers, and zero is a value of each.
    unsafe { std::mem::zeroed() }
}

/// # Safety
///
/// The command has to be one that returns a descriptor, and the request's pointers good for it.
pub unsafe fn create(command: bpf_cmd, request: &mut bpf_attr) -> io::Result<OwnedFd> {
    let (request, size) = (std::ptr::from_mut(request), size_of::<bpf_attr>());
    // SAFETY: by the caller's promise.
    match unsafe { libc::syscall(libc::SYS_bpf, command as libc::c_int, request, size) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
    }
}

pub fn open_link(id: u32) -> io::Result<OwnedFd> {
    let mut request = empty();
    request.__bindgen_anon_6.__bindgen_anon_1.link_id = id;
    // SAFETY: the request has no pointer.
    unsafe { create(bpf_cmd::BPF_LINK_GET_FD_BY_ID, &mut request) }
}

/// The smallest hash map without preallocation.
pub fn create_map_on_demand() -> io::Result<OwnedFd> {
    const NO_PREALLOC: u32 = 1;
    let mut request = empty();
    // SAFETY: a request is plain numbers, and zero is a value of each.
    let map = unsafe { &mut request.__bindgen_anon_1 };
    (map.map_type, map.map_flags) = (bpf_map_type::BPF_MAP_TYPE_HASH as u32, NO_PREALLOC);
    (map.key_size, map.value_size, map.max_entries) = (4, 4, 1);
    // SAFETY: the request has no pointer.
    unsafe { create(bpf_cmd::BPF_MAP_CREATE, &mut request) }
}
