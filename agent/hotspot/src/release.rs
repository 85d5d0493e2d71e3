//! What differs between releases of the JDK, where the VM's own tables do not tell.
//!
//! No other module can compare versions. One that can ask vmStructs or the symbols does that
//! instead, which also holds for backports and for releases yet to come. One that can do neither
//! has the release [vouch](Release::vouch_for) for what it assumes.

use crate::structs::Structs;
use anyhow::{Result, bail, ensure};
use model::text::Name;
use process::{Arch, Memory};

/// A feature release, such as 17.
#[derive(Clone, Copy)]
pub struct Release(u64);

/// How metaspace keeps its chunks.
pub(crate) enum MetaspaceChunks {
    /// Each starts with its header, and free ones are on lists.
    Listed,
    /// The header has a flag for free ones.
    Flagged,
    /// A buddy allocator's, with their headers elsewhere.
    Buddies,
}

impl Release {
    /// Raise it only once the tests' matrix has that release.
    pub const NEWEST_TESTED: u64 = 27;

    pub fn new(feature: u64) -> Self {
        Self(feature)
    }

    pub(crate) fn is_untested(self) -> bool {
        self.0 > Self::NEWEST_TESTED
    }

    /// For what is known only from the releases that were tested, and would be misread in silence
    /// if it had changed.
    pub(crate) fn vouch_for(self, what: &str) -> Result<()> {
        ensure!(
            !self.is_untested(),
            "JDK {} is newer than those tested (up to {}), and does not describe {what}; \
             upgrade the agent",
            self.0,
            Self::NEWEST_TESTED
        );
        Ok(())
    }

    /// How a release behaves that lacks one of these switches. `None` if it ought to have it.
    pub(crate) fn without_switch(self, name: &str) -> Option<bool> {
        match (name, self.0) {
            ("UseCompactObjectHeaders", ..24)
            | ("UseParNewGC", 10..)
            | ("NeverActAsServerClassMachine", 27..)
            // Any build may leave JVMCI out.
            | ("UseJVMCICompiler", _)
            | ("UseAdaptiveGCBoundary", 15..)
            | ("ZGenerational", ..21) => Some(false),
            ("UseCompressedClassPointers", 27..)
            | ("UseParallelOldGC", 15..)
            | ("ZGenerational", 24..) => Some(true),
            _ => None,
        }
    }

    /// With the whole version, such as `17.0.9` or `8u472`.
    pub(crate) fn read(memory: &impl Memory, structs: &Structs) -> Result<(Self, Name)> {
        let field = |name| structs.field(&format!("Abstract_VM_Version::{name}"));
        let major = memory.number(field("_vm_major_version")?, 4)?;
        if field("_vm_security_version").is_ok() {
            let release = memory.string(memory.word(field("_s_vm_release")?)?)?;
            return Ok((Self(major), release.split(['+', '-']).next().unwrap_or_default().into()));
        }
        // Until JDK 9 HotSpot had its own numbers: 25.472 is JDK 8u472.
        ensure!(major == 25, "this JVM is older than JDK 8, which is the oldest supported");
        Ok((Self(8), format!("8u{}", memory.number(field("_vm_minor_version")?, 4)?).into()))
    }
}

/// Objects, metadata and stacks.
impl Release {
    /// Without compressed class pointers, an array's elements used to start on a whole word.
    pub(crate) fn pads_array_headers(self) -> bool {
        self.0 < 23
    }

    /// A header has a bit for "forwarded to itself", and full collections forward by an offset.
    pub(crate) fn has_compact_forwarding(self) -> bool {
        self.0 >= 24
    }

    /// Added to each byte of a packed number, so that none is 0.
    pub(crate) fn least_packed_byte(self) -> u32 {
        (self.0 >= 20).into()
    }

    /// How many words below an interpreted frame's pointer its bytecode pointer is.
    pub(crate) fn bytecode_slot(self, arch: Arch) -> Result<u64> {
        Ok(match (arch, self.0) {
            (Arch::X86_64, 8) => 7,
            // JDK 9 added a slot for the class's mirror.
            (Arch::X86_64, _) => 8,
            (Arch::Aarch64, ..11) => bail!("on aarch64, stacks are walked only from JDK 11 on"),
            (Arch::Aarch64, _) => 9,
        })
    }

    /// During a full collection, frames hold the bytecode's index in place of that pointer.
    pub(crate) fn rewrites_bytecode_pointers(self) -> bool {
        self.0 == 8
    }

    pub(crate) fn metaspace_chunks(self) -> MetaspaceChunks {
        match self.0 {
            ..10 => MetaspaceChunks::Listed,
            10..16 => MetaspaceChunks::Flagged,
            16.. => MetaspaceChunks::Buddies,
        }
    }

    /// A `BitMap` ends with the address of its bits, and their count. JDK 8's starts with an allocator.
    pub(crate) fn words_before_bits(self) -> usize {
        if self.0 == 8 { 4 } else { 0 }
    }
}

/// Threads, safepoints and allocation.
impl Release {
    /// Whether the kernel is given threads' names.
    pub(crate) fn names_threads(self) -> bool {
        self.0 > 8
    }

    /// A `JavaThread` points at a handle to its `Thread` object, and not at the object.
    pub(crate) fn has_thread_handles(self) -> bool {
        self.0 >= 16
    }

    /// A memory manager's name comes from a virtual method, and not from a field.
    pub(crate) fn has_virtual_manager_names(self) -> bool {
        self.0 == 8
    }

    /// The log of VM operations gives each one's cause.
    pub(crate) fn logs_causes(self) -> bool {
        self.0 >= 23
    }

    /// `SafepointTracing` keeps the times of the last safepoint.
    pub(crate) fn has_safepoint_tracing(self) -> bool {
        self.0 >= 13
    }

    pub(crate) fn has_one_operation_per_safepoint(self) -> bool {
        self.0 >= 17
    }

    /// Before, `object__alloc` got whatever was in a register, unless the VM itself allocated.
    pub(crate) fn reports_object_sizes(self) -> bool {
        self.0 >= 21
    }

    /// The interpreter and C1 refill TLABs from a contiguous eden, without calling the VM.
    pub(crate) fn refills_tlabs_inline(self) -> bool {
        self.0 == 8
    }
}

/// Serial, Parallel and Shenandoah.
impl Release {
    /// Before, a small machine got Serial with no flag set.
    pub(crate) fn flags_its_collector(self) -> bool {
        self.0 > 8
    }

    /// From a region's live words to its watermark for updating references.
    pub(crate) fn shenandoah_words_to_watermark(self) -> u64 {
        if self.0 >= 27 { 3 } else { 2 }
    }

    /// A full collection leaves new addresses in headers, and not in its summary tables.
    pub(crate) fn parallel_forwards_in_headers(self) -> bool {
        self.0 >= 23
    }
}

/// G1.
impl Release {
    /// Before, its full collections were Serial's, which mark in the objects' headers.
    pub(crate) fn g1_has_own_full_gc(self) -> bool {
        self.0 >= 10
    }

    /// Before, the old pool was whatever the survivors' whole regions left of the heap's use.
    pub(crate) fn g1_has_exact_old_pool(self) -> bool {
        self.0 >= 14
    }

    /// Before, two bitmaps took turns, and a region had a top and a count of marked bytes for each.
    pub(crate) fn g1_has_one_bitmap(self) -> bool {
        self.0 >= 20
    }

    /// The tops at mark start are in a table of the marker's, and not in the regions.
    pub(crate) fn g1_has_table_of_tops(self) -> bool {
        self.0 >= 23
    }

    /// A collection's counts are summed for all workers, with the unused ends of regions among them.
    pub(crate) fn g1_has_evacuation_summary(self) -> bool {
        self.0 > 8
    }

    /// Which argument of `note_self_forwarding_removal_end` is a failed region's live bytes.
    /// `None` once that method is gone.
    pub(crate) fn g1_failed_live_argument(self) -> Option<usize> {
        match self.0 {
            8 => Some(3),
            ..20 => Some(1),
            _ => None,
        }
    }
}
