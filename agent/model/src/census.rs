//! What is in the heap, and who holds it. Nothing here comes from the contents of an object.

use crate::{Placement, text::Name};
use serde::{Deserialize, Serialize};

/// The most rows of each kind. What is left out is the smallest.
pub const MAX_CLASSES: usize = 2000;
pub const MAX_HOLDERS: usize = 50;
pub const MAX_BRANCHES: usize = 2000;
pub const MAX_CELLS: usize = 8192;
pub const MAX_LOADERS: usize = 100;
pub const MAX_SPREADS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub trigger: Trigger,
    pub duration_ns: u64,
    /// The agent's, for all of it and for the classes alone.
    pub cpu_ns: u64,
    pub classes_cpu_ns: u64,
    /// What is reachable, and so outlives a full collection.
    pub objects: u64,
    pub bytes: u64,
    /// The parts of `bytes` that have no single strong holder.
    pub shared_bytes: u64,
    pub soft_bytes: u64,
    pub finalizer_bytes: u64,
    /// The rest of the heap in use: what only weak references lead to, and what nothing does.
    pub weak_bytes: u64,
    pub garbage_bytes: u64,
    /// The least share of the reachable bytes that was read while it lay still.
    pub coverage: f64,
    /// How often objects were moved meanwhile.
    pub collections: u64,
    /// Sentences on what falls short.
    pub notes: Vec<String>,
    /// The largest first, in these three.
    pub classes: Vec<ClassCount>,
    pub loaders: Vec<LoaderCount>,
    pub holders: Vec<Holder>,
    /// The holders and what lies below them. A branch comes after its parent.
    pub branches: Vec<Branch>,
    /// No page or client is shown these, as they have addresses.
    #[serde(skip)]
    pub cells: Cells,
}

impl Census {
    /// If not, `bytes` is a lower bound, and `garbage_bytes` has live objects that were not reached.
    pub fn is_whole(&self) -> bool {
        self.coverage >= 0.99
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    #[default]
    Asked,
    HeapFull,
    Growth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassCount {
    pub class: Name,
    pub objects: u64,
    pub bytes: u64,
}

/// All the loaders of one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoaderCount {
    pub loader: Name,
    pub loaders: u64,
    /// Those that they have defined, and the instances of those.
    pub classes: u64,
    pub objects: u64,
    pub bytes: u64,
}

/// No byte counts for two holders: one that lies inside another is taken out of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// The root, or the field below it that holds the memory. With `kind`, it is what the holder
    /// is known by from one census to the next.
    pub name: Name,
    pub kind: HolderKind,
    pub root: Name,
    /// From the root on, to where most of the memory is.
    pub path: Name,
    pub retained_bytes: u64,
    /// Twice the standard error, where what others share was found by sampling.
    pub error_bytes: u64,
    pub objects: u64,
    /// Another root that leads to the same memory.
    pub shared_with: Option<Name>,
    /// The few that take the most of it. A collection's nodes and arrays count as the collection.
    pub classes: Vec<ClassCount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    Static,
    Thread,
    /// The stack of a thread that never stood still, whose words may be stale.
    RunningThread,
    Jni,
    ClassLoader,
    Vm,
    Finalizer,
    Shared,
    Soft,
    Weak,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// Its place in the list. A holder has none.
    pub parent: Option<u32>,
    pub name: Name,
    pub kind: HolderKind,
    /// With all that lies below it.
    pub bytes: u64,
}

/// Where the reachable objects lay, in equal parts of the heap. Each list has an entry for each
/// part that had any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cells {
    pub placement: Option<Placement>,
    pub cell_bytes: u64,
    /// Which part each is, in rising order.
    pub indices: Vec<u32>,
    pub objects: Vec<u32>,
    pub array_bytes: Vec<u32>,
    pub instance_bytes: Vec<u32>,
    /// From other parts.
    pub references: Vec<u32>,
    /// Estimates, for the largest.
    pub classes: Vec<Spread>,
    pub holders: Vec<Spread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub name: Name,
    /// Of each cell's reachable bytes.
    pub percents: Vec<u8>,
}

/// How far a census has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Progress {
    pub stage: Stage,
    /// Of this stage, as far as can be told before its end.
    pub share: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Waiting,
    Roots,
    Objects,
    Holders,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting for its turn",
            Self::Roots => "finding the roots",
            Self::Objects => "counting objects",
            Self::Holders => "weighing holders",
        }
    }
}

impl HolderKind {
    /// As in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::Thread => "thread",
            Self::RunningThread => "running_thread",
            Self::Jni => "jni",
            Self::ClassLoader => "class_loader",
            Self::Vm => "vm",
            Self::Finalizer => "finalizer",
            Self::Shared => "shared",
            Self::Soft => "soft",
            Self::Weak => "weak",
        }
    }

    /// What has to be said beside its path, if anything.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::RunningThread => Some("probable"),
            Self::Shared => Some("shared"),
            Self::Soft => Some("only softly held"),
            Self::Weak => Some("only weakly held"),
            _ => None,
        }
    }

    /// Whether the collector has to keep what it holds.
    pub fn is_strong(self) -> bool {
        !matches!(self, Self::Soft | Self::Weak)
    }
}
