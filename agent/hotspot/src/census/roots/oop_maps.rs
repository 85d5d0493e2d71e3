//! The compilers' maps of where a frame has references while it is in a call.

use crate::{Jvm, Remote, metadata::streams::Packing};
use agent_ebpf::Peek;
use anyhow::Result;
use process::Arch;

const MAX_MAPS: u32 = 1 << 20;
const MAX_VALUES: u32 = 4096;
/// A value is one or two packed numbers.
const MAX_VALUE_BYTES: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    pub place: Place,
    pub is_narrow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// So many bytes above the stack pointer.
    Stack(u64),
    /// The only register that a Java method keeps for its caller.
    FramePointer,
    /// One that only the VM's stubs save.
    Register,
}

pub struct OopMaps {
    maps: u64,
    /// The size of a map's header, where the maps lie in one block. JDK 8 points at each.
    header_bytes: Option<u64>,
    packing: Packing,
    type_bits: u64,
    /// The types of a reference, and of a compressed one.
    references: [u64; 2],
    /// These two types have a second number.
    longer: [u64; 2],
    first_stack_slot: u64,
}

impl OopMaps {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let constant = |name| jvm.structs.constant(&format!("OopMapValue::{name}"));
        // Where a register is an address and not a number, the stack follows the last one.
        let first_stack_slot = match jvm.static_word("VMRegImpl::stack0")? {
            number @ ..4096 => number,
            _ => jvm
                .structs
                .constant("ConcreteRegisterImpl::number_of_registers")?
                .next_multiple_of(8),
        };
        Ok(Self {
            maps: jvm.structs.field("CodeBlob::_oop_maps")?,
            header_bytes: jvm.structs.size_of("ImmutableOopMap").ok(),
            packing: Packing::of(jvm.release),
            type_bits: constant("type_bits")? & 15,
            references: [constant("oop_value")?, constant("narrowoop_value")?],
            longer: [constant("callee_saved_value")?, constant("derived_oop_value")?],
            first_stack_slot,
        })
    }

    /// For the call that returns to `offset` in the blob's code.
    pub fn locations(&self, memory: Remote, blob: u64, offset: u32) -> Option<Vec<Location>> {
        let (count, data) = self.find(memory, memory.at(blob, self.maps)?, offset)?;
        (count <= MAX_VALUES).then_some(())?;
        let mut bytes = vec![0; (u64::from(count) * MAX_VALUE_BYTES) as usize];
        let length = memory.0.read_some(data, &mut bytes);
        let (mut bytes, mut locations) = (&bytes[..length], Vec::new());
        // A register has a number for each of its halves.
        let frame_pointer = 2 * if Arch::NATIVE == Arch::X86_64 { 5 } else { 29 };
        for _ in 0..count {
            let value = u64::from(self.packing.number(&mut bytes)? as u16);
            let (kind, register) = (value & ((1 << self.type_bits) - 1), value >> self.type_bits);
            let place = match register.checked_sub(self.first_stack_slot) {
                Some(slot) => Place::Stack(4 * slot),
                None if register == frame_pointer => Place::FramePointer,
                None => Place::Register,
            };
            if self.references.contains(&kind) {
                locations.push(Location { place, is_narrow: kind == self.references[1] });
            } else if self.longer.contains(&kind) {
                self.packing.number(&mut bytes)?;
            }
        }
        Some(locations)
    }

    /// The count of the map's values, and their address. Maps are in the order of their calls.
    fn find(&self, memory: Remote, set: u64, offset: u32) -> Option<(u32, u64)> {
        let count = u64::from(memory.peek::<u32>(set).filter(|&it| it <= MAX_MAPS)?);
        // It starts with the offset of its call.
        let entry = |index: u64| match self.header_bytes {
            Some(_) => Some(set.wrapping_add(8 + 8 * index)),
            None => memory.at::<u64>(memory.at(set, 8)?, 8 * index),
        };
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if memory.peek::<u32>(entry(middle)?)? < offset {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        let [found, second]: [u32; 2] = memory.peek(entry(low)?).filter(|_| low < count)?;
        (found == offset).then_some(())?;
        match self.header_bytes {
            Some(header) => {
                let map = set.wrapping_add(8 + 8 * count + u64::from(second));
                Some((memory.peek(map)?, map.wrapping_add(header)))
            }
            None => Some((second, memory.at(entry(low)?, 16)?)),
        }
    }
}
