//! How objects lie in the heap. All that decodes one, here or in the kernel, starts from this module.
//!
//! The contract:
//! - An object is the address of its header, and a class the address of its `Klass`, which
//!   [`Classes`](crate::Classes) names.
//! - A reading is of one moment, and a collection may move the object in the next. The caller reads
//!   a snapshot, or between collections, or twice.
//! - Any address may be given. What cannot be read is `None`, and garbage may give a wrong answer,
//!   but never a panic.

use crate::{
    Jvm, Remote, collectors::z::pointers::Pointers, metadata::layout::known_class, names::mangled,
};
use agent_ebpf::{
    Peek,
    code::Span,
    heap::{HeapLayout, forwarding},
    parked::ReferenceBits,
    shape::{ClassBits, ShapeLayout},
};
use anyhow::{Result, ensure};
use model::Collector;
use process::Memory;

/// What the kernel's programs, and the masks below, take a mark and a class's layout helper to be.
const BUILT_IN: [(&str, i32); 7] = [
    ("markWord::lock_mask_in_place|markOopDesc::lock_mask_in_place", 3),
    ("markWord::age_mask_in_place|markOopDesc::age_mask_in_place", 0x78),
    ("markWord::unlocked_value|markOopDesc::unlocked_value", 1),
    ("markWord::marked_value|markOopDesc::marked_value", 3),
    ("Klass::_lh_log2_element_size_shift", 0),
    ("Klass::_lh_element_type_shift", 8),
    ("Klass::_lh_header_size_shift", 16),
];

// Bits of a mark. The others may hold a hash, a class, or the thread that it is biased to.
const LOCK_AND_AGE: u64 = 0x7b;
const UNUSED_IN_COMPACT: u64 = 0x784;
const PAST_ADDRESSES: u64 = 0xffff << 48;

/// Reads objects' headers.
#[derive(Clone, Copy)]
pub struct ObjectLayout {
    pub(crate) array_length: u64,
    pub(crate) array_data: u64,
    pub(crate) is_compact: bool,
    /// Where the class starts in a compact header.
    class_shift: u32,
    classes: Option<Compression>,
    pub(crate) alignment: u32,
}

/// Reads the fields and elements that point at other objects.
#[derive(Clone, Copy)]
pub struct References(Option<Compression>);

/// Follows single pointers under any collector, while the VM runs. Null is 0.
pub struct Handles {
    references: References,
    classes: ClassBits,
    z: Option<Pointers>,
}

/// How 32 bits stand for an address.
#[derive(Clone, Copy)]
struct Compression {
    base: u64,
    shift: u64,
}

impl ObjectLayout {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        jvm.release.vouch_for("the layout of its objects")?;
        jvm.confirm(&BUILT_IN)?;
        let is_compact = jvm.flags.is_on("UseCompactObjectHeaders")?;
        let is_compressed = jvm.flags.is_on("UseCompressedClassPointers")?;
        let (array_length, array_data) = match (is_compact, is_compressed) {
            (true, _) => (8, 12),
            (_, true) => (12, 16),
            _ => (16, if jvm.release.pads_array_headers() { 24 } else { 20 }),
        };
        let classes = is_compressed
            .then(|| Compression::read(jvm, "CompressedKlassPointers", "_narrow_klass"));
        let layout = Self {
            array_length,
            array_data,
            is_compact,
            class_shift: jvm.constant("markWord::klass_shift", 42)? as u32,
            classes: classes.transpose()?,
            alignment: jvm.flags.small_number("ObjectAlignmentInBytes")?,
        };
        ensure!(layout.fits(jvm)?, "this JVM's object headers are not as its flags say");
        Ok(layout)
    }

    /// The class `Object[]` tells where its elements start, and how wide they are.
    fn fits(self, jvm: &Jvm) -> Result<bool> {
        let array = jvm.follow(known_class(jvm, "Object")?, "InstanceKlass::_array_klasses")?;
        let [shift, _, header, ..] = jvm.follow(array, "Klass::_layout_helper")?.to_le_bytes();
        let class = "oopDesc::_compressed_klass|oopDesc::_metadata._compressed_klass";
        let is_class_found = match self.is_compact {
            true => (32..64).contains(&self.class_shift),
            false => jvm.structs.field(class)? == self.class_bits().offset,
        };
        let width = References::uncoloured(jvm)?.bytes();
        Ok(is_class_found
            && 1u64.checked_shl(shift.into()) == Some(width)
            && self.array_data.next_multiple_of(width) == header.into())
    }

    /// For the kernel: how to know a header, and the object's class and size.
    pub fn shapes(self, jvm: &Jvm) -> Result<ShapeLayout> {
        Ok(ShapeLayout {
            class: self.class_bits(),
            fixed_mark_bits: LOCK_AND_AGE
                | if self.is_compact { UNUSED_IN_COMPACT } else { PAST_ADDRESSES },
            array_length: self.array_length,
            alignment: self.alignment.into(),
            layout_helper: jvm.structs.field("Klass::_layout_helper")?,
            first_ancestor: jvm.structs.field("Klass::_primary_supers[0]")?,
            buffer_top: crate::tlab_field(jvm, "_top")?,
        })
    }

    /// An array's length, and the address of its first element if those have at most 4 bytes.
    pub fn array(self, memory: Remote, array: u64) -> Option<(u32, u64)> {
        Some((memory.at(array, self.array_length)?, array.wrapping_add(self.array_data)))
    }

    /// For the kernel: how to find an object's class.
    pub(crate) fn class_bits(self) -> ClassBits {
        let (offset, right) = if self.is_compact { (0, self.class_shift.into()) } else { (8, 0) };
        match self.classes {
            Some(Compression { base, shift }) => {
                ClassBits { offset, right, mask: u32::MAX.into(), left: shift, base }
            }
            None => ClassBits { offset, mask: u64::MAX, ..ClassBits::default() },
        }
    }

    /// For the kernel: what the headers of a heap's objects say during a collection.
    pub(crate) fn forwarding(self, jvm: &Jvm, whole: Span) -> Result<HeapLayout> {
        let mut layout = HeapLayout {
            whole,
            log2_alignment: self.alignment.checked_ilog2().unwrap_or(3).into(),
            class_field: if self.is_compact { 4 } else { 8 },
            class_mask: (u32::MAX << if self.is_compact { self.class_shift - 32 } else { 0 })
                .into(),
            ..HeapLayout::default()
        };
        if jvm.release.has_compact_forwarding() {
            let setting = |name, bytes| {
                jvm.memory
                    .number(jvm.symbol(&mangled(&format!("FullGCForwarding::{name}")))?, bytes)
            };
            layout.self_forwarded = 0b100;
            layout.forwarding = forwarding::RELATIVE;
            layout.relative_base = setting("_heap_base", 8)?;
            layout.relative_mask = u64::MAX >> (64 - setting("_num_low_bits", 4)?.clamp(1, 64));
        }
        Ok(layout)
    }
}

impl References {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        ensure!(!matches!(jvm.collector, Collector::Z { .. }), "ZGC's references may be stale");
        Self::uncoloured(jvm)
    }

    /// For a caller that sees to ZGC's colours itself.
    pub(crate) fn uncoloured(jvm: &Jvm) -> Result<Self> {
        let is_compressed = jvm.flags.is_on("UseCompressedOops")?;
        let compression =
            is_compressed.then(|| Compression::read(jvm, "CompressedOops", "_narrow_oop"));
        compression.transpose().map(Self)
    }

    /// For the kernel, which follows only references that their thread has just used.
    pub(crate) fn bits(self, jvm: &Jvm) -> ReferenceBits {
        let has_low_colour = (jvm.collector == Collector::Z { generational: true }).into();
        match self.0 {
            Some(Compression { base, shift }) => {
                ReferenceBits { mask: u32::MAX.into(), left: shift, base, has_low_colour }
            }
            None => ReferenceBits { mask: u64::MAX, has_low_colour, ..ReferenceBits::default() },
        }
    }

    /// The size of one in an object.
    #[inline(always)]
    pub(crate) fn bytes(self) -> u64 {
        if self.0.is_some() { 4 } else { 8 }
    }

    #[inline(always)]
    pub(crate) fn widen(self, narrow: u32) -> Option<u64> {
        self.0?.address(narrow)
    }

    /// The object that the field at `offset` points at. Null is `None` too.
    pub fn follow(self, memory: Remote, object: u64, offset: u64) -> Option<u64> {
        match self.0 {
            Some(compression) => compression.address(memory.at(object, offset)?),
            None => memory.at(object, offset).filter(|&address| address != 0),
        }
    }
}

impl Handles {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let heap = jvm.static_word("Universe::_collectedHeap")?;
        let z = match jvm.collector {
            Collector::Z { generational } => {
                Some(Pointers::new(jvm, heap, generational, u64::MAX)?)
            }
            _ => None,
        };
        let (references, classes) =
            (References::uncoloured(jvm)?, ObjectLayout::new(jvm)?.class_bits());
        Ok(Self { references, classes, z })
    }

    /// For a pointer outside the heap, which is never compressed.
    pub fn object(&mut self, memory: Remote, handle: u64) -> Option<u64> {
        self.current(memory, memory.peek(handle)?)
    }

    pub fn field(&mut self, memory: Remote, slot: u64) -> Option<u64> {
        match self.references.bytes() {
            4 => self.current(memory, self.references.widen(memory.peek(slot)?).unwrap_or(0)),
            _ => self.object(memory, slot),
        }
    }

    pub fn class(&self, memory: Remote, object: u64) -> Option<u64> {
        self.classes.of(&memory, object)
    }

    fn current(&mut self, memory: Remote, pointer: u64) -> Option<u64> {
        match &mut self.z {
            Some(z) => z.decode_alone(&memory, pointer),
            None if pointer == 0 => Some(0),
            // Shenandoah leaves the new address in the old copy, until all pointers are updated.
            None => memory
                .peek(pointer)
                .map(|mark: u64| if mark & 3 == 3 { mark & !3 } else { pointer }),
        }
    }
}

impl Compression {
    /// `owner` holds the two settings today. Older JDKs have them in a struct named `older`.
    fn read(jvm: &Jvm, owner: &str, older: &str) -> Result<Self> {
        let setting = |part| {
            jvm.static_word(&format!(
                "{owner}::{part}|{owner}::{older}.{part}|Universe::{older}.{part}"
            ))
        };
        Ok(Self { base: setting("_base")?, shift: setting("_shift")? & 31 })
    }

    #[inline(always)]
    fn address(self, narrow: u32) -> Option<u64> {
        (narrow != 0).then(|| self.base.wrapping_add(u64::from(narrow) << self.shift))
    }
}
