//! Samples that are alike, added up. All profiles are made of these, whatever time they cover.

use crate::{Site, StackTotal, Suspect, Volume, interval::Estimate};
use model::{AllocationSample, CpuSample, Death, Mark, Object, Stack, ThreadRole, text::Name};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, LazyLock};

/// From this size on, an object is called large.
const LARGE_BYTES: u64 = 128 << 10;

/// How much more the weights of followed objects vary than those of plain draws.
const FOLLOWED_SPREAD: f32 = 1.25;

/// Counts of survived collections stop here, past the oldest age in the young generation.
pub const MANY_COLLECTIONS: u32 = 16;

#[derive(Clone)]
pub struct Row {
    pub stack: Arc<Stack>,
    /// The objects' class, or the thread's name.
    pub name: Name,
    pub detail: Detail,
    pub sum: Sum,
}

/// What a row is of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Detail {
    /// Of sizes up to 2 to the power of `log2`.
    Allocated {
        log2: u8,
        size: SizeClass,
    },
    /// Apart from the sites, or each site would have a row for each thread of a pool.
    Thread(SizeClass),
    Running(ThreadRole),
    Promoted,
    Died {
        is_old: bool,
        age_ns: u64,
        collections: u32,
    },
    Live,
    Suspect {
        growth: u64,
        growing_for_ns: u64,
        is_confirmed: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SizeClass {
    is_large: bool,
    is_humongous: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sum {
    /// Bytes, or nanoseconds.
    pub weight: u64,
    pub variance: f32,
    /// Objects, or ticks.
    pub count: f32,
    /// Those that it rests on.
    pub samples: u64,
    pub max_size_bytes: u64,
}

/// The rows that one kind of question needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Allocation,
    Threads,
    Cpu,
    Fates,
    /// These two are states: later rows replace earlier ones.
    Live,
    Suspects,
}

impl Topic {
    pub const FLOWS: [Self; 4] = [Self::Allocation, Self::Threads, Self::Cpu, Self::Fates];
    pub const STATES: [Self; 2] = [Self::Live, Self::Suspects];
    pub const COUNT: usize = Self::FLOWS.len() + Self::STATES.len();
}

impl Sum {
    fn of(sample: &AllocationSample) -> Self {
        let &AllocationSample { weight_bytes: weight, size_bytes, .. } = sample;
        Self {
            weight,
            variance: sample.variance.unwrap_or((weight as f32).powi(2)),
            count: weight as f32 / size_bytes.max(1) as f32,
            samples: (!sample.is_remainder).into(),
            max_size_bytes: size_bytes,
        }
    }

    /// A followed object's weight hangs on its own draw, and on those of the points.
    fn followed(&Object { weight_bytes, ref sample, .. }: &Object) -> Self {
        let unsure = weight_bytes.saturating_sub(sample.size_bytes) as f32;
        let variance = Some(FOLLOWED_SPREAD * weight_bytes as f32 * unsure);
        Self::of(&AllocationSample { weight_bytes, variance, ..AllocationSample::clone(sample) })
    }

    pub fn estimate(self) -> Estimate {
        Estimate { value: self.weight, variance: self.variance.into() }
    }

    pub fn add(&mut self, more: Self) {
        self.weight = self.weight.saturating_add(more.weight);
        self.variance += more.variance;
        self.count += more.count;
        self.samples += more.samples;
        self.max_size_bytes = self.max_size_bytes.max(more.max_size_bytes);
    }
}

impl Row {
    /// That of its site, and that of its thread.
    pub fn allocated(sample: &AllocationSample) -> [Self; 2] {
        static NO_STACK: LazyLock<Arc<Stack>> =
            LazyLock::new(|| Stack::new(vec![Mark::Other.frame()]));
        let &AllocationSample { size_bytes, is_humongous, .. } = sample;
        let size = SizeClass { is_large: size_bytes >= LARGE_BYTES, is_humongous };
        let log2 = (u64::BITS - size_bytes.saturating_sub(1).leading_zeros()) as u8;
        let sum = Sum::of(sample);
        [
            (&sample.stack, &sample.class, Detail::Allocated { log2, size }),
            (&NO_STACK, &sample.thread, Detail::Thread(size)),
        ]
        .map(|(stack, name, detail)| Self {
            stack: stack.clone(),
            name: name.clone(),
            detail,
            sum,
        })
    }

    pub fn running(sample: &CpuSample) -> Self {
        Self {
            stack: sample.stack.clone(),
            name: Name::default(),
            detail: Detail::Running(sample.role),
            sum: Sum { weight: sample.weight_ns, count: 1.0, samples: 1, ..Sum::default() },
        }
    }

    pub fn live(object: &Object) -> Self {
        let (stack, name) = (object.sample.stack.clone(), object.sample.class.clone());
        Self { stack, name, detail: Detail::Live, sum: Sum::followed(object) }
    }

    pub fn promoted(object: &Object) -> Self {
        Self::fate(object, Detail::Promoted)
    }

    pub fn died(Death { object, age_ns }: &Death) -> Self {
        // To three significant bits, and to a millisecond or more.
        let ns = (*age_ns).clamp(1_000_000, u64::MAX / 2);
        let age_ns = ns.next_multiple_of(1 << (ns.ilog2() - 2));
        let collections = object.survived.min(MANY_COLLECTIONS);
        Self::fate(object, Detail::Died { is_old: object.is_old, age_ns, collections })
    }

    /// Fates are told by site, so the other frames are left out.
    fn fate(object: &Object, detail: Detail) -> Self {
        let (stack, Sum { weight, variance, .. }) = (&object.sample.stack, Sum::followed(object));
        Self {
            stack: Stack::new([stack.top()].into_iter().chain(stack.caller()).cloned().collect()),
            name: object.sample.class.clone(),
            detail,
            sum: Sum { weight, variance, ..Sum::default() },
        }
    }

    pub fn suspect(suspect: &Suspect) -> Self {
        let &Suspect { growth_bytes_per_second: growth, growing_for_ns, is_confirmed, .. } =
            suspect;
        let (samples, variance) = (suspect.samples as u64, suspect.variance as f32);
        Self {
            stack: suspect.stack.clone(),
            name: suspect.site.class.clone(),
            detail: Detail::Suspect { growth, growing_for_ns, is_confirmed },
            sum: Sum { weight: suspect.live_bytes, variance, samples, ..Sum::default() },
        }
    }

    pub fn topic(&self) -> Topic {
        match self.detail {
            Detail::Allocated { .. } => Topic::Allocation,
            Detail::Thread(_) => Topic::Threads,
            Detail::Running(_) => Topic::Cpu,
            Detail::Promoted | Detail::Died { .. } => Topic::Fates,
            Detail::Live => Topic::Live,
            Detail::Suspect { .. } => Topic::Suspects,
        }
    }

    pub fn site(&self) -> Site {
        Site::new(&self.stack, &self.name)
    }

    pub fn volume(&self, size: SizeClass) -> Volume {
        let Sum { weight: bytes, variance, count, samples, max_size_bytes } = self.sum;
        Volume {
            bytes,
            variance: variance.into(),
            objects: count.into(),
            samples,
            max_size_bytes,
            large_bytes: if size.is_large { bytes } else { 0 },
            humongous_bytes: if size.is_humongous { bytes } else { 0 },
        }
    }

    pub fn stack_total(&self) -> StackTotal {
        StackTotal {
            stack: self.stack.clone(),
            class: (self.topic() != Topic::Cpu).then(|| self.name.clone()),
            weight: self.sum.weight,
            count: self.sum.count.into(),
        }
    }
}
