//! The maps of the programs that take stacks and follow objects, and the timer.

use super::{Attachment, loader::Bytes};
use crate::discover::Process;
use agent_ebpf::{
    follow::{Chunk, ChunkKey, Fate, OLD_CHUNKS, YOUNG_CHUNKS},
    sample::{
        Fates, MAX_PROFILES, Profile, SAMPLE_RING_BYTES, Sample, Stamp, Timed, record_kind,
        thread_slot,
    },
    walk::RawFrame,
};
use anyhow::{Context, Result};
use aya::{
    Ebpf,
    maps::{Array, HashMap, MapData, RingBuf},
    programs::{
        PerfEvent,
        perf_event::{PerfEventConfig, PerfEventScope, SamplePolicy, SoftwareEvent},
    },
};
use bytemuck::{Pod, Zeroable, cast};
use std::{
    mem::offset_of,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    time::Duration,
};

pub struct Samplers {
    ring: RingBuf<MapData>,
    profiles: HashMap<MapData, u32, Bytes<{ size_of::<Profile>() }>>,
    followed: HashMap<MapData, u64, Bytes<{ size_of::<Chunk>() }>>,
    timed: Array<MapData, Bytes<{ size_of::<Timed>() }>>,
    timed_count: u32,
    java_threads: Array<MapData, u64>,
}

pub enum SampleRecord<'a> {
    /// The frames that came with it: none, if the kernel has sent this stack before.
    Sample(&'a Sample, &'a [RawFrame]),
    Fates(&'a Fates, &'a [Fate]),
}

impl Samplers {
    pub(super) fn new(ebpf: &mut Ebpf) -> Result<Self> {
        let mut map = |name| ebpf.take_map(name).with_context(|| format!("no map {name}"));
        Ok(Self {
            ring: map("SAMPLES")?.try_into()?,
            profiles: map("PROFILES")?.try_into()?,
            followed: map("FOLLOWED")?.try_into()?,
            timed: map("TIMED")?.try_into()?,
            timed_count: 0,
            java_threads: map("JAVA_THREADS")?.try_into()?,
        })
    }

    pub(super) fn add(&mut self, target: u32, profile: &Profile) -> Result<()> {
        let mut profile = *profile;
        profile.fates.stamp = Stamp { kind: record_kind::FATES, target, time_ns: 0 };
        let added = self.profiles.insert(target, cast::<_, Bytes<_>>(profile), 0);
        added.with_context(|| format!("at most {MAX_PROFILES} JVMs can be sampled"))?;
        if profile.follower.heap.whole.length > 0 {
            for index in 0..YOUNG_CHUNKS + OLD_CHUNKS {
                self.followed.insert(cast::<_, u64>(ChunkKey { target, index }), [0; _], 0)?;
            }
        }
        Ok(())
    }

    /// Has the timer sample this process.
    pub fn time(&mut self, attachment: &Attachment, process: &Process) -> Result<()> {
        let namespace = process.pid_namespace()?;
        let timed = Timed {
            namespace_device: namespace.dev(),
            namespace_inode: namespace.ino(),
            pid: process.inner_id(process.pid()).context("the JVM's own pid cannot be read")?,
            target: attachment.target,
        };
        self.timed.set(self.timed_count, cast::<_, Bytes<_>>(timed), 0)?;
        self.timed_count += 1;
        Ok(())
    }

    /// Lets the timer find a Java thread that it never sees in Java code.
    pub fn note_thread(&mut self, attachment: &Attachment, id: u32, address: u64) -> Result<()> {
        Ok(self.java_threads.set(thread_slot(attachment.target, id), address, 0)?)
    }

    pub fn lost_samples(&self, attachment: &Attachment) -> Result<u64> {
        Ok(cast::<_, Profile>(self.profiles.get(&attachment.target, 0)?).lost_samples)
    }

    /// Becomes readable when the ring is filling up. Poll it on a timer too.
    pub fn urgency_signal(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    /// Hands over the waiting records in order, at most a ring's worth.
    pub fn drain(&mut self, mut each: impl FnMut(SampleRecord)) {
        let (mut sample, mut fates) = (Sample::zeroed(), Fates::zeroed());
        let mut budget = SAMPLE_RING_BYTES as usize;
        while budget > 0
            && let Some(record) = self.ring.next()
        {
            budget = budget.saturating_sub(record.len());
            if record.starts_with(&record_kind::FATES.to_ne_bytes()) {
                let count = fill::<_, Fate>(&mut fates, &record, offset_of!(Fates, fates));
                each(SampleRecord::Fates(&fates, &fates.fates[..count]));
            } else {
                let tail = offset_of!(Sample, walk.frames);
                let count = fill::<_, RawFrame>(&mut sample, &record, tail);
                each(SampleRecord::Sample(&sample, &sample.walk.frames[..count]));
            }
        }
    }
}

/// Copies a record that was cut short, and returns how many items it has from `tail` on.
fn fill<T: Pod, Item>(whole: &mut T, record: &[u8], tail: usize) -> usize {
    let length = record.len().min(size_of::<T>());
    bytemuck::bytes_of_mut(whole)[..length].copy_from_slice(&record[..length]);
    length.saturating_sub(tail) / size_of::<Item>()
}

pub(super) fn timer(ebpf: &mut Ebpf) -> Result<&mut PerfEvent> {
    let timer: &mut PerfEvent = ebpf.program_mut("timer").context("no such program")?.try_into()?;
    if timer.fd().is_err() {
        timer.load()?;
    }
    Ok(timer)
}

/// One timer on each CPU. Timers on threads would need a descriptor each, and slow every switch.
pub(super) fn start_timer(ebpf: &mut Ebpf, interval: Duration) -> Result<()> {
    let timer = timer(ebpf)?;
    for cpu in aya::util::online_cpus().map_err(|(_, error)| error)? {
        timer.attach(
            PerfEventConfig::Software(SoftwareEvent::CpuClock),
            PerfEventScope::AllProcessesOneCpu { cpu },
            SamplePolicy::Period(interval.as_nanos() as u64),
            false,
        )?;
    }
    Ok(())
}
