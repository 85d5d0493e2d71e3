//! What happens in a VM, in terms that fit any VM. The serialised form is the public JSON.
//!
//! Invariant: nothing here knows how an event was observed, or how it is shown.
//!
//! Recordings store that form too: a new field needs a default, and a new variant a new
//! `recording::VERSION`.

mod bus;
pub mod census;
mod collector;
mod demand;
mod exit;
pub mod fault;
mod footprint;
mod gap;
mod handler_names;
mod heap;
mod labels;
mod orders;
mod pauses;
mod samples;
pub mod settings;
mod source;
mod stack;
pub mod text;
mod trouble;
mod vm;
mod vocabulary;

pub use bus::{Bus, Handler, QUEUE_CAPACITY};
pub use collector::Collector;
pub use demand::{Demand, Watch};
pub use exit::{Exit, How};
pub use footprint::{Buffers, Classes, Container, Footprint, Loaders, NativeSite, Part};
pub use gap::Gap;
pub use heap::{HeapFrame, MAX_SPACES, MAX_TILES, Moment, Placement, Space, TileKind, Tiles};
pub use labels::Labels;
pub use orders::{Order, Orders};
pub use pauses::{
    Collection, CollectionKind, Cycle, CycleKind, Pause, Pool, PoolChange, Role, Usage,
};
pub use samples::{AllocationSample, CpuSample, Death, Lifetimes, Object, ThreadRole, UNKNOWN};
pub use source::Source;
pub use stack::{Frame, Mark, Method, Stack};
pub use trouble::{Caller, OutOfMemory, Shortage, Tally, Trouble};
pub use vm::{Figure, Reasons, Vm};
pub use vocabulary::{Cause, Metadata, Operation, Phase};

use handler_names::HandlerName;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub pid: u32,
    /// When it began, or was sampled.
    pub time: Timestamp,
    #[serde(flatten)]
    pub what: What,
}

/// Totals count from attach, so one that is lost costs nothing but delay.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum What {
    Attached(Arc<Vm>),
    Pause(Pause),
    Cycle(Cycle),
    Pools {
        pools: Vec<Pool>,
    },
    Allocation {
        allocated_bytes: u64,
        /// Known only if the VM was started so that it reports every object.
        allocated_objects: Option<u64>,
    },
    Promotion {
        promoted_bytes: u64,
    },
    GcCpu(GcCpu),
    Memory(Arc<Footprint>),
    Loss(Loss),
    Detached {
        reason: Ending,
        /// `None` if it runs on. Recordings of format 3 and earlier lack it.
        #[serde(default)]
        exit: Option<Exit>,
    },
    /// The VM's own table of the young objects that survived a collection. The first have age 1.
    Ages {
        bytes_by_age: Vec<u64>,
    },
    /// These two hold the samples since the last such event.
    #[serde(skip_deserializing)]
    AllocationSamples {
        samples: Vec<Arc<AllocationSample>>,
    },
    #[serde(skip_deserializing)]
    CpuSamples {
        samples: Vec<CpuSample>,
    },
    #[serde(skip_deserializing)]
    Lifetimes(Lifetimes),
    Heap(HeapFrame),
    Trouble(Trouble),
    /// What the map has no frames to show for.
    Gathering {
        /// To keep it within its share of the JVM's time.
        skipped_frames: u64,
        /// What the JVM spent on frames that were lost in the kernel.
        lost_probe_ns: u64,
    },
    #[serde(skip_deserializing)]
    Census(Arc<census::Census>),
    /// Only the reader of a recording makes these.
    #[serde(skip_deserializing)]
    Gap(Gap),
}

/// What a handler registers for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `Attached` and `Detached`. These are never dropped.
    Lifecycle,
    Pause,
    Cycle,
    Pools,
    Allocation,
    Promotion,
    GcCpu,
    Memory,
    Loss,
    Ages,
    AllocationSamples,
    CpuSamples,
    Lifetimes,
    Heap,
    Trouble,
    Gathering,
    Census,
}

impl Kind {
    pub const ALL: &[Self] = &[
        Self::Lifecycle,
        Self::Pause,
        Self::Cycle,
        Self::Pools,
        Self::Allocation,
        Self::Promotion,
        Self::GcCpu,
        Self::Memory,
        Self::Loss,
        Self::Ages,
        Self::Trouble,
        Self::Gathering,
        Self::AllocationSamples,
        Self::CpuSamples,
        Self::Lifetimes,
        Self::Census,
        Self::Heap,
    ];

    /// All but the tiles.
    pub const FIGURES: &[Self] = Self::ALL.split_at(Self::ALL.len() - 1).0;

    /// All but the samples, censuses and tiles, which are too much to be read one by one.
    pub const READABLE: &[Self] = Self::ALL.split_at(Self::ALL.len() - 5).0;
}

impl What {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Attached(_) | Self::Detached { .. } => Kind::Lifecycle,
            Self::Pause(_) => Kind::Pause,
            Self::Cycle(_) => Kind::Cycle,
            Self::Pools { .. } => Kind::Pools,
            Self::Allocation { .. } => Kind::Allocation,
            Self::Promotion { .. } => Kind::Promotion,
            Self::GcCpu(_) => Kind::GcCpu,
            Self::Memory(_) => Kind::Memory,
            Self::Loss(_) | Self::Gap(_) => Kind::Loss,
            Self::Ages { .. } => Kind::Ages,
            Self::AllocationSamples { .. } => Kind::AllocationSamples,
            Self::CpuSamples { .. } => Kind::CpuSamples,
            Self::Lifetimes(_) => Kind::Lifetimes,
            Self::Heap(_) => Kind::Heap,
            Self::Trouble(_) => Kind::Trouble,
            Self::Gathering { .. } => Kind::Gathering,
            Self::Census(_) => Kind::Census,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GcCpu {
    pub gc_threads_ns: u64,
    /// The thread that runs every pause. A serial collector does all its work there.
    pub vm_thread_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// Probe hits that the kernel's ring had no room for.
    pub records: u64,
    /// Pauses that went unreported because of those, or are known to lie in a recording's gaps.
    pub pauses: u64,
    /// Allocation hits that could not be counted.
    pub allocations: u64,
    /// Samples of allocations or threads that could not be taken or sent.
    pub samples: u64,
    /// Sampled objects that could not be followed to their end.
    pub objects: u64,
    /// Frames of the heap that were wanted, and that the kernel could not read or send.
    pub frames: u64,
    /// Stretches that a recording lacks, with all that happened in them.
    #[serde(default)]
    pub gaps: u64,
    /// Events dropped from each handler's full queue.
    #[serde(deserialize_with = "handler_names::counts")]
    pub handlers: BTreeMap<HandlerName, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    JvmExited,
    Stopped,
}
