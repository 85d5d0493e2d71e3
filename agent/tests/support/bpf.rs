//! The eBPF objects of one process, by their ids, as other agents may be running too.
#![allow(unsafe_code)] // aya reads only maps whose types are known, and opens every object to list them.

use aya::maps::MapInfo;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::fd::{AsFd, AsRawFd},
};

const MAP_GET_NEXT_KEY: u32 = 4;
const MAP_TYPE_HASH: u64 = 1;

/// Each is the command that finds the next id of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Program = 11,
    Map = 12,
    Link = 31,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub kind: Kind,
    id: u32,
    is_hash_map: bool,
}

/// Those that it has descriptors of; none if it has ended.
pub fn objects_of(pid: u32) -> BTreeSet<Object> {
    described(pid).map(|(object, _)| object).collect()
}

/// What the kernel charges for its maps.
pub fn map_bytes(pid: u32) -> u64 {
    let maps = described(pid).filter(|(object, _)| object.kind == Kind::Map);
    let sizes = maps.map(|(map, text)| (map.id, field(&text, "memlock").unwrap()));
    BTreeMap::from_iter(sizes).values().sum()
}

/// The number of entries in its hash maps, but for those that evict their own.
pub fn map_entries(pid: u32) -> usize {
    objects_of(pid).iter().filter(|it| it.is_hash_map).map(Object::entries).sum()
}

fn described(pid: u32) -> impl Iterator<Item = (Object, String)> {
    let files = fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
    files.filter_map(|file| {
        let text = fs::read_to_string(file.path()).ok()?;
        // A link names its program too.
        let kinds = [(Kind::Link, "link_id"), (Kind::Program, "prog_id"), (Kind::Map, "map_id")];
        let (kind, id) = kinds.iter().find_map(|&(kind, key)| Some((kind, field(&text, key)?)))?;
        let is_hash_map = field(&text, "map_type") == Some(MAP_TYPE_HASH);
        Some((Object { kind, id: id as u32, is_hash_map }, text))
    })
}

fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.trim().parse().ok())
}

impl Object {
    pub fn is_in_kernel(&self) -> bool {
        let mut ids = [self.id - 1, 0];
        // SAFETY: these commands take the id to start after, write the next, and follow no pointer.
        let has_next = unsafe { finds(self.kind as u32, &mut ids) };
        has_next && ids[1] == self.id
    }

    fn entries(&self) -> usize {
        let map = MapInfo::from_id(self.id).unwrap();
        let (file, mut key) = (map.fd().unwrap(), vec![0u8; map.key_size() as usize]);
        // A key that is deleted meanwhile makes the walk start again.
        let mut seen = BTreeSet::new();
        loop {
            let next = key.as_mut_ptr() as u64;
            let after = if seen.is_empty() { 0 } else { next };
            let mut attributes = [file.as_fd().as_raw_fd() as u64, after, next];
            // SAFETY: `next` points to as many bytes as the map's keys have, and `after` too or is null.
            if !unsafe { finds(MAP_GET_NEXT_KEY, &mut attributes) } {
                return seen.len();
            }
            seen.insert(key.clone());
        }
    }
}

/// # Safety
/// `attributes` has to be the start of this command's `bpf_attr`, with any pointer in it valid.
unsafe fn finds<T>(command: u32, attributes: &mut T) -> bool {
    // SAFETY: the caller's promise.
    let outcome =
        unsafe { libc::syscall(libc::SYS_bpf, command, &raw mut *attributes, size_of::<T>()) };
    let error = io::Error::last_os_error();
    assert!(outcome == 0 || error.kind() == io::ErrorKind::NotFound, "CANNOT RUN bpf(): {error}");
    outcome == 0
}
