//! The kernel's tables, in which every target has its entries.

use agent_ebpf::{
    Cookie, Counters, MAX_THREADS, Spec, ThreadBytes, ThreadKey,
    follow::{Chunk, ChunkKey, OLD_CHUNKS, YOUNG_CHUNKS},
    sample::{Profile, Timed},
    tiles::Scan,
};
use anyhow::{Context, Result};
use aya::{
    Ebpf,
    maps::{Array, HashMap, Map, MapData, MapError},
};
use bytemuck::cast;
use parking_lot::Mutex;
use std::{collections::BTreeMap, os::fd::OwnedFd, sync::Arc};

/// The shared structs cross into maps as bytes, which needs no `unsafe`.
pub type Bytes<const BYTES: usize> = [u8; BYTES];

pub type SharedMaps = Arc<Mutex<Maps>>;

/// No process has this pid, and it does not end the timer's list.
const VACANT: Timed = Timed { namespace_device: 0, namespace_inode: 0, pid: u32::MAX, target: 0 };

pub struct Maps {
    pub specs: HashMap<MapData, u64, Bytes<{ size_of::<Spec>() }>>,
    pub counters: HashMap<MapData, u32, Bytes<{ size_of::<Counters>() }>>,
    pub threads:
        HashMap<MapData, Bytes<{ size_of::<ThreadKey>() }>, Bytes<{ size_of::<ThreadBytes>() }>>,
    pub profiles: HashMap<MapData, u32, Bytes<{ size_of::<Profile>() }>>,
    pub followed: HashMap<MapData, u64, Bytes<{ size_of::<Chunk>() }>>,
    pub stacks: Array<MapData, u64>,
    pub java_threads: Array<MapData, u64>,
    pub scans: HashMap<MapData, u32, Bytes<{ size_of::<Scan>() }>>,
    pub watched: HashMap<MapData, u32, u32>,
    /// By cookie, where probes need a [relay](super::relay).
    pub relays: BTreeMap<u64, OwnedFd>,
    switching: HashMap<MapData, u32, u8>,
    timed: Array<MapData, Bytes<{ size_of::<Timed>() }>>,
    /// The target in each place of `timed`. None ever moves, or a tick could miss it.
    timed_targets: Vec<Option<u32>>,
}

pub fn take_map<T: TryFrom<Map>>(ebpf: &mut Ebpf, name: &str) -> Result<T>
where
    anyhow::Error: From<T::Error>,
{
    Ok(ebpf.take_map(name).with_context(|| format!("no map {name}"))?.try_into()?)
}

pub fn chunk_keys(target: u32) -> impl Iterator<Item = u64> {
    (0..YOUNG_CHUNKS + OLD_CHUNKS).map(move |index| cast(ChunkKey { target, index }))
}

impl Maps {
    pub fn take(ebpf: &mut Ebpf) -> Result<SharedMaps> {
        Ok(Arc::new(Mutex::new(Self {
            specs: take_map(ebpf, "SPECS")?,
            counters: take_map(ebpf, "COUNTERS")?,
            threads: take_map(ebpf, "THREADS")?,
            profiles: take_map(ebpf, "PROFILES")?,
            followed: take_map(ebpf, "FOLLOWED")?,
            stacks: take_map(ebpf, "STACKS")?,
            java_threads: take_map(ebpf, "JAVA_THREADS")?,
            scans: take_map(ebpf, "SCANS")?,
            watched: take_map(ebpf, "WATCHED")?,
            relays: BTreeMap::new(),
            switching: take_map(ebpf, "SWITCHING")?,
            timed: take_map(ebpf, "TIMED")?,
            timed_targets: Vec::new(),
        })))
    }

    /// Has the target's allocation go unsampled while `switch` puts its probes on, or takes them off.
    pub fn switching<T>(maps: &SharedMaps, target: u32, switch: impl FnOnce() -> T) -> T {
        let _ = maps.lock().switching.insert(target, 0, 0);
        let result = switch();
        let _ = maps.lock().switching.remove(&target);
        result
    }

    pub fn time(&mut self, timed: Timed) -> Result<()> {
        let count = self.timed_targets.len();
        let place = self.timed_targets.iter().position(Option::is_none).unwrap_or(count);
        self.set_timed(place, timed)?;
        self.timed_targets.resize(count.max(place + 1), None);
        self.timed_targets[place] = Some(timed.target);
        Ok(())
    }

    fn set_timed(&mut self, place: usize, timed: Timed) -> Result<(), MapError> {
        self.timed.set(place as u32, cast::<_, Bytes<_>>(timed), 0)
    }

    /// Before the target's pid can be another process's.
    pub fn stop_timing(&mut self, target: u32) {
        if let Some(place) = self.timed_targets.iter().position(|&it| it == Some(target)) {
            self.timed_targets[place] = None;
            let _ = self.set_timed(place, VACANT);
        }
        while self.timed_targets.pop_if(|last| last.is_none()).is_some() {
            let _ = self.set_timed(self.timed_targets.len(), Timed::default());
        }
    }

    /// Once its probes are off. A target need not have an entry in every table.
    pub fn forget(&mut self, target: u32, probes: u32) {
        for probe in 0..probes {
            let cookie = cast(Cookie { probe, target });
            let _ = self.specs.remove(&cookie);
            self.relays.remove(&cookie);
        }
        chunk_keys(target).for_each(|key| _ = self.followed.remove(&key));
        // The walk starts anew whenever another target's thread ends under it.
        let threads = self.threads.keys().take(16 * MAX_THREADS as usize).flatten();
        let own = threads.filter(|&key| cast::<_, ThreadKey>(key).target == u64::from(target));
        for key in Vec::from_iter(own) {
            let _ = self.threads.remove(&key);
        }
        let _ = self.counters.remove(&target);
        let _ = self.profiles.remove(&target);
        let _ = self.scans.remove(&target);
        let _ = self.watched.remove(&target);
    }
}
