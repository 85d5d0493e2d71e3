//! The maps of the programs that take stacks and follow objects.

use super::{
    Attachment, Probe,
    maps::{Bytes, SharedMaps, chunk_keys, take_map},
    ring::{Batch, Ring, head},
};
use agent_ebpf::{
    Operand, errors,
    follow::Fate,
    sample::{
        Fates, Point, Profile, SAMPLE_RING_BYTES, STACK_SLOTS, Sample, Stamp, Timed, record_kind,
        thread_slot,
    },
    walk::RawFrame,
};
use anyhow::{Context, Result};
use aya::Ebpf;
use bytemuck::{Pod, Zeroable, cast};
use process::Process;
use std::{mem::offset_of, os::unix::fs::MetadataExt};

pub struct Samplers {
    pub(super) ring: Ring,
    maps: SharedMaps,
    limit: u32,
}

pub enum SampleRecord<'a> {
    /// The frames that came with it: none, if the kernel has sent this stack before.
    Sample(&'a Sample, &'a [RawFrame]),
    Point(&'a Point),
    Fates(&'a Fates, &'a [Fate]),
}

impl Samplers {
    pub(super) fn new(ebpf: &mut Ebpf, maps: &SharedMaps, limit: u32) -> Result<Self> {
        let ring = Ring::new(
            take_map(ebpf, "SAMPLES")?,
            SAMPLE_RING_BYTES,
            |record| head(record).map(|Stamp { target, kind, .. }| (target, kind)),
            |kind| matches!(kind, record_kind::ALARM | record_kind::CALL),
        )?;
        Ok(Self { ring, maps: maps.clone(), limit })
    }

    pub(super) fn share(&self) -> Result<Self> {
        Ok(Self { ring: self.ring.share()?, maps: self.maps.clone(), limit: self.limit })
    }

    /// How many targets can be sampled at once on this kernel.
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// Whether one more target can be sampled.
    pub fn has_room(&self) -> bool {
        self.maps.lock().profiles.keys().nth(self.limit as usize - 1).is_none()
    }

    pub(super) fn add(&mut self, target: u32, profile: &Profile) -> Result<()> {
        self.ring.open()?;
        self.ring.claim(target);
        let (mut profile, mut maps) = (*profile, self.maps.lock());
        profile.fates.stamp = Stamp { kind: record_kind::FATES, target, time_ns: 0 };
        let added = maps.profiles.insert(target, cast::<_, Bytes<_>>(profile), 0);
        added.with_context(|| format!("at most {} JVMs can be sampled", self.limit))?;
        if profile.follower.heap.whole.length > 0 {
            chunk_keys(target).try_for_each(|key| maps.followed.insert(key, [0; _], 0))?;
        }
        Ok(())
    }

    /// Lets the programs that are on no probe know this process: the timer, and those for faults and exits.
    pub fn time(&mut self, attachment: &Attachment, process: &Process) -> Result<()> {
        let namespace = process.pid_namespace()?;
        let timed = Timed {
            namespace_device: namespace.dev(),
            namespace_inode: namespace.ino(),
            pid: process.inner_id(process.pid()).context("the JVM's own pid cannot be read")?,
            target: attachment.target,
        };
        self.maps.lock().time(timed)
    }

    /// A probe for errors that sends its samples as those of another attachment.
    pub(crate) fn joined_to(&self, attachment: &Attachment, mut probe: Probe) -> Probe {
        probe.operands[errors::operand::TARGET] = Operand::constant(attachment.target.into());
        probe
    }

    /// Lets the timer find a Java thread that it never sees in Java code.
    pub fn note_thread(&mut self, attachment: &Attachment, id: u32, address: u64) -> Result<()> {
        Ok(self.maps.lock().java_threads.set(thread_slot(attachment.target, id), address, 0)?)
    }

    pub(crate) fn profile(&self, attachment: &Attachment) -> Result<Profile> {
        Ok(cast(self.maps.lock().profiles.get(&attachment.target, 0)?))
    }

    /// Of a process that has ended: its code as `wait` gives it, and whether memory was short.
    pub fn exit(&self, attachment: &Attachment) -> Option<(u32, bool)> {
        let note = self.profile(attachment).ok()?.exit;
        (note.has_ended_thread != 0).then_some((note.code, note.is_oom_victim != 0))
    }

    pub fn lost_samples(&self, attachment: &Attachment) -> Result<u64> {
        let profile = self.profile(attachment)?;
        let dropped = self.ring.dropped().count(attachment.target, |kind| {
            !matches!(kind, record_kind::FATES | record_kind::ALARM)
        });
        Ok(profile.lost_samples + dropped)
    }

    /// The waiting records, at most a ring's worth. They have to be [`read`](Self::read).
    #[must_use]
    pub fn take(&self) -> Batch {
        self.ring.take()
    }

    pub fn read(&mut self, batch: Batch, mut each: impl FnMut(SampleRecord)) {
        let (mut sample, mut fates) = (Sample::zeroed(), Fates::zeroed());
        let has_dropped = self.ring.read(batch, |record, dropped| {
            let Some(Stamp { kind, target, .. }) = head(record) else { return };
            // As when the kernel loses fates: objects whose deaths were missed would seem to leak.
            let resets = dropped.count(target, |kind| kind == record_kind::FATES) as u32;
            if kind == record_kind::POINT {
                head(record).into_iter().for_each(|point| each(SampleRecord::Point(&point)));
            } else if kind == record_kind::FATES {
                let count = fill::<_, Fate>(&mut fates, record, offset_of!(Fates, fates));
                fates.resets = fates.resets.wrapping_add(resets);
                each(SampleRecord::Fates(&fates, &fates.fates[..count]));
            } else if kind != record_kind::ALARM {
                let count =
                    fill::<_, RawFrame>(&mut sample, record, offset_of!(Sample, walk.frames));
                sample.header.resets = sample.header.resets.wrapping_add(resets);
                each(SampleRecord::Sample(&sample, &sample.walk.frames[..count]));
            }
        });
        // The kernel would never again send the frames of the stacks that were dropped.
        if has_dropped {
            let stacks = &mut self.maps.lock().stacks;
            (0..STACK_SLOTS).for_each(|slot| _ = stacks.set(slot, 0, 0));
        }
    }
}

/// Copies a record that was cut short, and returns how many items it has from `tail` on.
fn fill<T: Pod, Item>(whole: &mut T, record: &[u8], tail: usize) -> usize {
    let length = record.len().min(size_of::<T>());
    bytemuck::bytes_of_mut(whole)[..length].copy_from_slice(&record[..length]);
    length.saturating_sub(tail) / size_of::<Item>()
}
