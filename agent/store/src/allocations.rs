//! Sampled allocation, by site, class, thread and size.

use super::{CallStacks, Site, StackTotal, bounded::make_room, ranking::largest, site::Sum};
use model::{AllocationSample, Mark, text::Name};
use serde::{Serialize, Serializer};
use std::collections::{BTreeMap, HashMap};

/// From this size on, an object is called large.
pub const LARGE_BYTES: u64 = 128 << 10;

/// Past this many names, the lightest are counted together as `[other]`.
const MAX_THREADS: usize = 1024;

#[derive(Default)]
pub struct Allocations {
    pub total: Volume,
    /// Those whose site could not be named.
    pub unknown_bytes: u64,
    pub sites: HashMap<Site, Volume>,
    pub stacks: CallStacks,
    pub threads: HashMap<Name, Volume>,
    sizes: BTreeMap<u64, Volume>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Volume {
    pub bytes: u64,
    #[serde(serialize_with = "rounded")]
    pub objects: f64,
    pub samples: u64,
    pub max_size_bytes: u64,
    /// Humongous objects included.
    pub large_bytes: u64,
    pub humongous_bytes: u64,
}

#[derive(Serialize)]
pub struct NamedVolume {
    pub name: Name,
    #[serde(flatten)]
    pub volume: Volume,
}

#[derive(Serialize)]
pub struct SizeVolume {
    /// And more than half of it.
    pub up_to_bytes: u64,
    #[serde(flatten)]
    pub volume: Volume,
}

fn rounded<S: Serializer>(count: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(count.round() as u64)
}

impl Volume {
    pub fn of(sample: &AllocationSample, bytes: u64) -> Self {
        Self {
            bytes,
            objects: bytes as f64 / sample.size_bytes.max(1) as f64,
            samples: (!sample.is_remainder).into(),
            max_size_bytes: sample.size_bytes,
            large_bytes: if sample.size_bytes >= LARGE_BYTES { bytes } else { 0 },
            humongous_bytes: if sample.is_humongous { bytes } else { 0 },
        }
    }
}

impl Sum for Volume {
    fn weight(&self) -> u64 {
        self.bytes
    }

    fn add(&mut self, more: &Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.objects += more.objects;
        self.samples += more.samples;
        self.max_size_bytes = self.max_size_bytes.max(more.max_size_bytes);
        self.large_bytes = self.large_bytes.saturating_add(more.large_bytes);
        self.humongous_bytes = self.humongous_bytes.saturating_add(more.humongous_bytes);
    }
}

impl StackTotal {
    pub(super) fn of(sample: &AllocationSample, bytes: u64) -> Self {
        let count = Volume::of(sample, bytes).objects;
        Self {
            stack: sample.stack.clone(),
            class: Some(sample.class.clone()),
            weight: bytes,
            count,
        }
    }
}

impl Allocations {
    pub fn add(&mut self, sample: &AllocationSample) {
        let volume = Volume::of(sample, sample.weight_bytes);
        self.total.add(&volume);
        if Mark::Unknown.is(sample.stack.top()) {
            self.unknown_bytes = self.unknown_bytes.saturating_add(volume.bytes);
        }
        Site::of(sample).entry(&mut self.sites).add(&volume);
        for light in make_room(&mut self.threads, MAX_THREADS, &sample.thread, Volume::weight) {
            self.threads.entry(Site::other().class).or_default().add(&light);
        }
        self.threads.entry(sample.thread.clone()).or_default().add(&volume);
        let size = sample.size_bytes.checked_next_power_of_two().unwrap_or(u64::MAX);
        self.sizes.entry(size).or_default().add(&volume);
        self.stacks.add(StackTotal::of(sample, volume.bytes));
    }

    pub fn classes(&self) -> HashMap<Name, Volume> {
        let mut classes = HashMap::<_, Volume>::new();
        for (site, volume) in &self.sites {
            classes.entry(site.class.clone()).or_default().add(volume);
        }
        classes
    }

    /// The smallest first.
    pub fn sizes(&self) -> Vec<SizeVolume> {
        self.sizes
            .iter()
            .map(|(&up_to_bytes, &volume)| SizeVolume { up_to_bytes, volume })
            .collect()
    }
}

pub(super) fn ranked(volumes: &HashMap<Name, Volume>, limit: usize) -> Vec<NamedVolume> {
    let named = volumes.iter().map(|(name, &volume)| NamedVolume { name: name.clone(), volume });
    largest(named, limit, |named| named.volume.bytes)
}
