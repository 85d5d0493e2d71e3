//! All of a VM's memory as the kernel counts it, and the counts that explain it.

use crate::text::Name;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A count is `None` if it is unavailable, or could not be read just now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub resident_bytes: u64,
    pub swapped_bytes: u64,
    /// They add up to `resident_bytes`. One that cannot be told apart is in [`Part::Malloc`].
    pub parts: BTreeMap<Part, u64>,
    /// `None` if no cgroup limits its memory.
    pub container: Option<Container>,
    pub machine_bytes: u64,
    /// What its quota and its affinity let it use.
    pub cpu_millicores: u64,
    pub threads: Option<u64>,
    pub classes: Option<Classes>,
    pub class_loaders: Option<Loaders>,
    pub direct_buffers: Option<Buffers>,
    pub mapped_buffers: Option<Buffers>,
    pub pending_finalizers: Option<u64>,
    /// For lack of room in the code cache.
    pub is_compiler_off: Option<bool>,
    /// Who touched the pages that came while it grew outside the heap, and are still there.
    /// The largest come first.
    pub native_sites: Vec<NativeSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Heap,
    Metaspace,
    Code,
    ThreadStacks,
    GcTables,
    DirectBuffers,
    MappedBuffers,
    Malloc,
    Files,
    /// Without generations ZGC maps a page up to three times, and the kernel counts each.
    HeapAliases,
}

/// The cgroup whose limit is the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Container {
    pub limit_bytes: u64,
    /// By all its processes, less the files' pages, which the kernel can take back.
    pub used_bytes: u64,
}

/// Since the VM started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    pub loaded: u64,
    pub unloaded: u64,
}

/// Without those that the VM and reflection make for themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loaders {
    pub count: u64,
    /// The class that most of them have.
    pub commonest: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Buffers {
    pub count: u64,
    pub used_bytes: u64,
    pub capacity_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NativeSite {
    pub part: Part,
    /// The innermost line outside the JDK, or a mark such as `[compiler thread]`.
    pub site: Name,
    /// The JDK's method that it called, if it did.
    pub through: Option<Name>,
    /// An estimate.
    pub bytes: u64,
    pub samples: u64,
}

impl Footprint {
    pub fn part(&self, part: Part) -> u64 {
        self.parts.get(&part).copied().unwrap_or(0)
    }

    /// What only the VM can give back: neither the heap nor the pages of files.
    pub fn native_bytes(&self) -> u64 {
        let native = self.parts.iter().filter(|(part, _)| part.is_native());
        native.fold(0, |sum, (_, &bytes)| sum.saturating_add(bytes))
    }

    /// What its container holds that is not this VM's.
    pub fn others_bytes(&self) -> Option<u64> {
        let own = self.native_bytes().saturating_add(self.part(Part::Heap));
        Some(self.container?.used_bytes.saturating_sub(own))
    }

    /// What has to fit under a limit beside the heap. Its libraries run slowly if they do not.
    pub fn beside_heap_bytes(&self) -> u64 {
        let parts = [self.native_bytes(), self.part(Part::Files), self.others_bytes().unwrap_or(0)];
        parts.into_iter().fold(0, u64::saturating_add)
    }

    /// The one that took most of this part.
    pub fn native_site(&self, part: Part) -> Option<&NativeSite> {
        self.native_sites.iter().find(|site| site.part == part)
    }
}

impl NativeSite {
    pub fn is_java(&self) -> bool {
        !self.site.starts_with('[')
    }
}

impl Classes {
    pub fn count(self) -> u64 {
        self.loaded.saturating_sub(self.unloaded)
    }
}

impl Part {
    pub const ALL: [Self; 10] = [
        Self::Heap,
        Self::Metaspace,
        Self::Code,
        Self::ThreadStacks,
        Self::GcTables,
        Self::DirectBuffers,
        Self::MappedBuffers,
        Self::Malloc,
        Self::Files,
        Self::HeapAliases,
    ];

    /// For people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Metaspace => "metaspace",
            Self::Code => "compiled code",
            Self::ThreadStacks => "thread stacks",
            Self::GcTables => "the collector's tables",
            Self::DirectBuffers => "direct buffers",
            Self::MappedBuffers => "mapped buffers",
            Self::Malloc => "malloc",
            Self::Files => "libraries and files",
            Self::HeapAliases => "the heap's other mappings",
        }
    }

    pub fn is_native(self) -> bool {
        !matches!(self, Self::Heap | Self::HeapAliases | Self::MappedBuffers | Self::Files)
    }
}
