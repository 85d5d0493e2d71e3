//! Sampled allocation, by site, class, thread and size.

use super::{
    CallStacks, Site,
    bounded::make_room,
    interval::{Estimate, Margin},
    ranking::largest,
    row::{Row, SizeClass},
    site::Sum,
};
use model::{Mark, UNKNOWN, text::Name};
use serde::{Serialize, Serializer};
use std::collections::{BTreeMap, HashMap};

/// Past this many names, the lightest are counted together as `[other]`.
const MAX_THREADS: usize = 1024;

#[derive(Clone, Default)]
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
    #[serde(skip)]
    pub variance: f64,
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
    #[serde(flatten)]
    pub margin: Margin,
}

#[derive(Serialize)]
pub struct SizeVolume {
    /// And more than half of it.
    pub up_to_bytes: u64,
    #[serde(flatten)]
    pub volume: Volume,
    #[serde(flatten)]
    pub margin: Margin,
}

fn rounded<S: Serializer>(count: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(count.round() as u64)
}

impl Volume {
    pub(crate) fn estimate(&self) -> Estimate {
        Estimate { value: self.bytes, variance: self.variance }
    }
}

impl Sum for Volume {
    fn weight(&self) -> u64 {
        self.bytes
    }

    fn add(&mut self, more: &Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.variance += more.variance;
        self.objects += more.objects;
        self.samples += more.samples;
        self.max_size_bytes = self.max_size_bytes.max(more.max_size_bytes);
        self.large_bytes = self.large_bytes.saturating_add(more.large_bytes);
        self.humongous_bytes = self.humongous_bytes.saturating_add(more.humongous_bytes);
    }
}

impl Allocations {
    pub fn add_site(&mut self, row: &Row, log2: u8, size: SizeClass) {
        let volume = row.volume(size);
        self.total.add(&volume);
        if Mark::Unknown.is(row.stack.top()) {
            self.unknown_bytes = self.unknown_bytes.saturating_add(volume.bytes);
        }
        row.site().entry(&mut self.sites).add(&volume);
        let up_to_bytes = 1u64.checked_shl(log2.into()).unwrap_or(u64::MAX);
        self.sizes.entry(up_to_bytes).or_default().add(&volume);
        self.stacks.add(row.stack_total());
    }

    pub fn add_thread(&mut self, row: &Row, size: SizeClass) {
        for light in make_room(&mut self.threads, MAX_THREADS, &row.name, Volume::weight) {
            self.threads.entry(Site::other().class).or_default().add(&light);
        }
        self.threads.entry(row.name.clone()).or_default().add(&row.volume(size));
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
        let sizes = self.sizes.iter().filter(|(_, volume)| volume.bytes > 0);
        let sizes = sizes.map(|(&up_to_bytes, &volume)| SizeVolume {
            up_to_bytes,
            volume,
            margin: self.margin(volume, 0),
        });
        sizes.collect()
    }

    /// With how many there are. Any of them may have what has no name.
    pub fn ranked(
        &self,
        volumes: &HashMap<Name, Volume>,
        limit: usize,
    ) -> (Vec<NamedVolume>, usize) {
        let nameless = volumes.get(UNKNOWN).map_or(0, |volume| volume.bytes);
        let all = Vec::from_iter(volumes.iter().filter(|(_, volume)| volume.bytes > 0));
        let count = all.len();
        let top =
            largest(all, limit, |(_, volume)| volume.bytes).into_iter().map(|(name, &volume)| {
                let margin = self.margin(volume, if **name == *UNKNOWN { 0 } else { nameless });
                NamedVolume { name: name.clone(), volume, margin }
            });
        (top.collect(), count)
    }

    /// The site may also have the bytes of its class, or of no known class, that have no known site.
    pub fn site_margin(&self, site: &Site, volume: Volume) -> Margin {
        let unplaced = [site.class.clone(), UNKNOWN.into()].map(|class| {
            let unknown = Site { frame: Mark::Unknown.frame(), caller: None, class };
            self.sites.get(&unknown).filter(|_| unknown != *site).map_or(0, |it| it.bytes)
        });
        self.margin(volume, unplaced[0].saturating_add(unplaced[1]))
    }

    fn margin(&self, volume: Volume, unplaced: u64) -> Margin {
        volume.estimate().margin(self.total.estimate(), unplaced)
    }
}
