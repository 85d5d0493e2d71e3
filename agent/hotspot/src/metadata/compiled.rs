//! Turns a place in compiled code into the methods that are inlined there.

use super::{
    Cache, Classes,
    inline_allocation::{MAX_WRITING_BYTES, slow_call},
    layout::place,
    streams::Packing,
};
use crate::{
    Jvm, Remote,
    instructions::{Effect, effects},
};
use agent_ebpf::{
    Peek,
    code::{CodeLayout, Place},
    shape::ShapeLayout,
    walk::RawFrame,
};
use anyhow::Result;
use model::Frame;
use process::{Arch, PageCache};
use std::sync::Arc;

/// The compilers inline 15 levels deep, and more through method handles.
const MAX_INLINED: usize = 256;

const MAX_JUMPS: usize = 8;
const MAX_FOLLOWED_BYTES: u64 = 512;

pub struct Compiled {
    code: CodeLayout,
    fields: Fields,
    packing: Packing,
    /// A method's address and stamp, by the code's address and id and the index in its metadata.
    methods: Cache<(u64, u32, u32), (u64, u32)>,
}

struct Fields {
    block_is_used: u64,
    method: u64,
    /// Since JDK 23 the records and scopes are kept apart from the code.
    immutable_data: Option<u64>,
    records: Place,
    records_end: Place,
    scopes: Place,
    /// What the metadata's distance counts from, if not from the blob.
    metadata_origin: Option<Place>,
    metadata: Place,
    record_bytes: u64,
    record_pc: u64,
    record_scope: u64,
}

impl Compiled {
    pub fn new(jvm: &Jvm, code: CodeLayout) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let immutable_data = field("nmethod::_immutable_data").ok();
        let after_records = match immutable_data {
            Some(_) => "nmethod::_scopes_data_offset",
            None => "nmethod::_dependencies_offset",
        };
        let origins = [("CodeBlob::_mutable_data", 8), ("CodeBlob::_data_offset", 4)];
        let metadata_origin = immutable_data.map(|_| place(jvm, &origins)).transpose()?;
        let metadata = match metadata_origin {
            None => ("nmethod::_metadata_offset", 4),
            Some(Place { bytes: 8, .. }) => ("CodeBlob::_relocation_size", 4),
            Some(_) => ("nmethod::_metadata_offset", 2),
        };
        let scopes =
            [("CompiledMethod::_scopes_data_begin", 8), ("nmethod::_scopes_data_offset", 4)];
        let fields = Fields {
            block_is_used: field("HeapBlock::Header::_used")?,
            method: field("nmethod::_method|CompiledMethod::_method")?,
            immutable_data,
            records: place(jvm, &[("nmethod::_scopes_pcs_offset", 4)])?,
            records_end: place(jvm, &[(after_records, 4)])?,
            scopes: place(jvm, &scopes)?,
            metadata_origin,
            metadata: place(jvm, &[metadata])?,
            record_bytes: jvm.structs.size_of("PcDesc")?,
            record_pc: field("PcDesc::_pc_offset")?,
            record_scope: field("PcDesc::_scope_decode_offset")?,
        };
        Ok(Self { code, fields, packing: Packing::of(jvm.release), methods: Cache::default() })
    }

    /// The innermost first. `None` if the code is gone, or has no record of a call that it makes.
    pub fn frames(
        &mut self,
        remote: Remote,
        classes: &mut Classes,
        raw: RawFrame,
    ) -> Option<Vec<Arc<Frame>>> {
        let pages = PageCache::new(remote.0);
        let memory = &Remote(&pages);
        let (blob, fields) = (raw.owner, &self.fields);
        let outermost = self.method_of(memory, raw)?;
        let data = self.data(memory, blob)?;
        let (mut frames, mut new_methods) = (Vec::new(), Vec::new());
        let mut at = self.scope_at(memory, raw, data)?;
        if at == 0 {
            let method = classes.method(remote, outermost, classes.stamp(remote, outermost)?)?;
            (method.is_native() || raw.position & RawFrame::INEXACT != 0).then_some(())?;
            frames.push(classes.frame(&method, None));
        }
        let scopes = fields.scopes.find(memory, blob, data)?;
        let origin = fields.metadata_origin.map_or(Some(blob), |it| it.find(memory, blob, blob))?;
        let metadata = fields.metadata.find(memory, blob, origin)?;
        while at != 0 {
            (frames.len() < MAX_INLINED).then_some(())?;
            let bytes: [u8; Packing::SCOPE_BYTES] = memory.at(scopes, at.into())?;
            let scope = self.packing.scope(&bytes)?;
            let key = (blob, raw.stamp, scope.method);
            let (method, stamp) = self.methods.get(key).or_else(|| {
                let method = memory.at(metadata, 8 * u64::from(scope.method.checked_sub(1)?))?;
                Some(new_methods.push_mut((key, (method, classes.stamp(remote, method)?))).1)
            })?;
            let method = classes.method(remote, method, stamp)?;
            frames.push(classes.frame(&method, scope.bytecode_index));
            at = scope.caller;
        }

        // Code is unloaded before its classes, so if it is still there then all that was read is its.
        self.method_of(&Remote(&PageCache::new(remote.0)), raw)?;
        for (key, method) in new_methods {
            self.methods.put(key, method, 0);
        }
        Some(frames)
    }

    /// For a frame that was interrupted as it wrote a new object: the same frame at that allocation.
    pub fn allocating(&self, remote: Remote, vm: &ShapeLayout, raw: RawFrame) -> Option<RawFrame> {
        let pages = PageCache::new(remote.0);
        let (memory, blob) = (&Remote(&pages), raw.owner);
        self.method_of(memory, raw)?;
        let records = self.records(memory, blob, self.data(memory, blob)?)?;
        let pc = blob.wrapping_add((raw.position & RawFrame::NOWHERE).into());
        let earlier = records.first_from(pc.saturating_sub(2 * MAX_WRITING_BYTES))?;
        // The first record is a bound, before the code.
        let start = records.pc(earlier.saturating_sub(1))?.max(records.code);
        let position = slow_call(Arch::NATIVE, *memory, vm, start, pc)?.checked_sub(blob)?;
        let position = u32::try_from(position).ok().filter(|&it| it < RawFrame::NOWHERE)?;
        Some(RawFrame { position, ..raw })
    }

    /// `None` unless the compilation that was sampled is still at its address.
    fn method_of(&self, memory: &Remote, raw: RawFrame) -> Option<u64> {
        let block = raw.owner.wrapping_sub(self.code.block_header_bytes);
        let is_same = memory.at::<u8>(block, self.fields.block_is_used)? != 0
            && u64::from(memory.at::<u16>(raw.owner, self.code.header_size)?)
                == self.code.nmethod_bytes
            && memory.at::<u32>(raw.owner, self.code.compile_id)? == raw.stamp;
        memory.at(raw.owner, self.fields.method).filter(|&method| is_same && method != 0)
    }

    /// Where the scope for a place is; 0 if there is none.
    ///
    /// Only calls and safepoints have records. Any other place takes the next record that the code
    /// runs on to, which need not be the next in memory.
    fn scope_at(&self, memory: &Remote, raw: RawFrame, data: u64) -> Option<u32> {
        let records = self.records(memory, raw.owner, data)?;
        let mut pc = raw.owner.wrapping_add((raw.position & RawFrame::NOWHERE).into());
        let mut loops = Vec::new();
        for _ in 0..MAX_JUMPS {
            let index = records.first_from(pc)?;
            let next = if index < records.count { records.pc(index)? } else { u64::MAX };
            match flow(*memory, pc, next, &mut loops) {
                _ if next != pc && raw.position & RawFrame::INEXACT == 0 => break,
                Flow::Arrives if index < records.count => return records.scope(index),
                Flow::Jumps(target) => pc = target,
                _ => break,
            }
        }
        Some(0)
    }

    fn data(&self, memory: &Remote, blob: u64) -> Option<u64> {
        self.fields.immutable_data.map_or(Some(blob), |field| memory.at(blob, field))
    }

    fn records<'a>(&'a self, memory: &'a Remote, blob: u64, data: u64) -> Option<Records<'a>> {
        let (code, fields) = (self.code.code.find(memory, blob, blob)?, &self.fields);
        let first = fields.records.find(memory, blob, data)?;
        let bytes = fields.records_end.find(memory, blob, data)?.checked_sub(first)?;
        Some(Records {
            memory,
            fields,
            code,
            first,
            count: bytes.checked_div(fields.record_bytes)?,
        })
    }
}

/// One compilation's, in the order of their places.
struct Records<'a> {
    memory: &'a Remote<'a>,
    fields: &'a Fields,
    code: u64,
    first: u64,
    count: u64,
}

impl Records<'_> {
    fn address(&self, index: u64) -> u64 {
        self.first.wrapping_add(index.wrapping_mul(self.fields.record_bytes))
    }

    fn pc(&self, index: u64) -> Option<u64> {
        let distance: i32 = self.memory.at(self.address(index), self.fields.record_pc)?;
        Some(self.code.wrapping_add_signed(distance.into()))
    }

    fn scope(&self, index: u64) -> Option<u32> {
        self.memory.at(self.address(index), self.fields.record_scope)
    }

    /// The index of the first one at or past `pc`.
    fn first_from(&self, pc: u64) -> Option<u64> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.pc(middle)? < pc { (middle + 1, high) } else { (low, middle) };
        }
        Some(low)
    }
}

enum Flow {
    Arrives,
    Jumps(u64),
    Leaves,
}

/// How the code at `pc` goes on, before `goal`, if the only conditional branches that it takes are
/// loops, each once.
fn flow(memory: Remote, pc: u64, goal: u64, taken: &mut Vec<u64>) -> Flow {
    let code =
        memory.bytes(pc, goal.saturating_sub(pc).min(MAX_FOLLOWED_BYTES)).unwrap_or_default();
    let mut instructions = effects(Arch::NATIVE, &code, pc).into_iter();
    let turn = instructions.find_map(|(address, effect)| match effect {
        Effect::Jumps(target) => Some(Flow::Jumps(target)),
        Effect::MayJump(target) if target <= pc && !taken.contains(&address) => {
            taken.push(address);
            Some(Flow::Jumps(target))
        }
        Effect::Returns => Some(Flow::Leaves),
        // What follows an instruction that is not understood cannot be trusted.
        Effect::Invalid => Some(Flow::Arrives),
        _ => None,
    });
    turn.unwrap_or(Flow::Arrives)
}
