//! ZGC's pointers. Each has a colour, which says whether its object may have moved since.
//!
//! An object is known by its address in the first of the heap's views.

use crate::{Jvm, getter};
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use process::{Arch, Memory};

const LOG2_GRANULE: u32 = 21;
/// With generations: the four bits of which one says when a pointer was last brought up to date.
const REMAPPED_SHIFT: u32 = 12;
/// Both are set in a pointer between old objects.
const REMEMBERED: u64 = 0b11 << 4;
/// A table is at most half full, so a real search ends long before.
const MAX_PROBES: u64 = 256;
const MAX_HEAP_WORDS: u64 = 8192;

pub struct Pointers {
    /// The lowest bit above an offset into the heap.
    pub base: u64,
    pub generational: bool,
    /// Of the mask of good colours.
    good_address: u64,
    good: u64,
    /// The young generation's first. Without generations both are the same.
    tables: [u64; 2],
    granules: u64,
    fields: Fields,
    forwardings: [HashMap<u64, Forwarding>; 2],
}

struct Fields {
    start: u64,
    shift: u64,
    length: u64,
    users: u64,
    size: u64,
}

/// Where the objects of one page went: a hash table.
#[derive(Clone, Copy)]
struct Forwarding {
    start: u64,
    shift: u64,
    entries: u64,
    length: u64,
}

impl Fields {
    /// The table at this address, and whether all of its page's objects have been moved.
    fn read(&self, memory: &dyn Memory, at: u64) -> Option<(Forwarding, bool)> {
        let mut bytes = [0; 256];
        memory.read(at, bytes.get_mut(..self.size as usize)?).ok()?;
        let word = |offset| (&bytes[..]).word(offset).ok();
        let forwarding = Forwarding {
            start: word(self.start)?,
            shift: word(self.shift)? & 63,
            entries: at.wrapping_add(self.size),
            length: word(self.length)?,
        };
        Some((forwarding, word(self.users)? as u32 == 0))
    }
}

impl Pointers {
    pub fn new(jvm: &Jvm, collected_heap: u64, generational: bool, granules: u64) -> Result<Self> {
        let (z, heap) = super::heap(jvm, collected_heap, generational)?;
        let field = |name: &str| jvm.structs.field(&format!("{z}{name}"));
        let globals = jvm.memory.word(field("GlobalsForVMStructs::_instance_p")?)?;
        let global =
            |name| jvm.memory.field(globals, field(&format!("GlobalsForVMStructs::_{z}{name}"))?);
        let base = jvm.memory.word(global("AddressOffsetMask")?)?.wrapping_add(1);
        ensure!(base.is_power_of_two() && base < 1 << 48, "ZGC's addresses are not understood");
        let map = field("GranuleMapForForwarding::_map")?;
        let tables = if generational {
            let owners = [field("Heap::_page_allocator")?, field("Heap::_page_table")?];
            generations(jvm, heap, owners.map(|it| heap.wrapping_add(it)))?
        } else {
            [heap.wrapping_add(field("Heap::_forwarding_table")?); 2]
        };
        let [young, old] = tables.map(|table| jvm.memory.field(table, map));
        let size = jvm.structs.size_of(&format!("{z}Forwarding"))?;
        Ok(Self {
            base,
            generational,
            good_address: global(if generational {
                "PointerLoadGoodMask"
            } else {
                "AddressGoodMask"
            })?,
            good: 0,
            tables: [young?, old?],
            // A table starts with its length.
            granules: granules.min(jvm.memory.word(tables[0])?),
            fields: Fields {
                start: field("Forwarding::_virtual")?,
                shift: field("Forwarding::_object_alignment_shift")?,
                length: field("Forwarding::_entries")?,
                users: field("Forwarding::_ref_count").or_else(|_| users(jvm, size))?,
                size,
            },
            forwardings: Default::default(),
        })
    }

    /// The address of 32 bits that change whenever objects begin to move.
    pub fn colour_sign(&self) -> u64 {
        self.good_address.wrapping_add(if self.generational { 0 } else { 4 })
    }

    /// Whether objects were moved between two values of that sign. Without generations it also
    /// changes when a marking begins.
    pub fn has_relocated(&self, before: u32, now: u32) -> bool {
        let is_marking = |sign| u64::from(sign) << 32 != self.base << 2;
        before != now && (self.generational || is_marking(before) || !is_marking(now))
    }

    /// Reads the colours and the forwarding tables. It is `None` while objects are still to be moved.
    /// Otherwise it has the addresses of words that change before the tables are reused.
    pub fn survey(&mut self, memory: &dyn Memory) -> Option<Vec<u64>> {
        self.good = memory.word(self.good_address).ok()?;
        let (mut signs, fields) = (Vec::new(), &self.fields);
        let mut pointers = vec![0u64; self.granules as usize];
        let tables = self.tables.iter().zip(&mut self.forwardings);
        for (&table, forwardings) in tables.take(1 + usize::from(self.generational)) {
            forwardings.clear();
            memory.read(table, bytemuck::cast_slice_mut(&mut pointers)).ok()?;
            for (granule, &at) in (0..).zip(&pointers).filter(|it| *it.1 != 0) {
                let (forwarding, _) = fields.read(memory, at).filter(|&(_, is_done)| is_done)?;
                if forwardings.is_empty() {
                    signs.push(table.wrapping_add(8 * granule));
                }
                forwardings.insert(granule, forwarding);
            }
        }
        Some(signs)
    }

    /// Where it points, though the object may have moved from there.
    pub fn address(&self, pointer: u64) -> u64 {
        if self.generational { self.uncolour(pointer).0 } else { self.unmask(pointer).0 }
    }

    /// The object that a pointer in the heap or in a handle stands for now; 0 if none.
    pub fn decode<E>(
        &self,
        pointer: u64,
        read: impl FnMut(u64) -> Result<u64, E>,
    ) -> Result<u64, E> {
        let (address, generation) =
            if self.generational { self.uncolour(pointer) } else { self.unmask(pointer) };
        match generation.and_then(|it| self.forwarding(it, address)) {
            Some(forwarding) if address != 0 => self.find(forwarding, address, read),
            _ => Ok(address),
        }
    }

    /// As [`decode`](Self::decode), with no survey: it reads what this one pointer needs.
    pub fn decode_alone(&mut self, memory: &dyn Memory, pointer: u64) -> Option<u64> {
        self.good = memory.word(self.good_address).ok()?;
        let address = self.address(pointer);
        let granule = (address & (self.base - 1)) >> LOG2_GRANULE;
        for (&table, forwardings) in self.tables.iter().zip(&mut self.forwardings) {
            forwardings.clear();
            if let at @ 1.. = memory.field(table, 8 * granule).ok()? {
                forwardings.insert(granule, self.fields.read(memory, at)?.0);
            }
        }
        // An object that has not been moved yet is where it was.
        let moved = self.decode(pointer, |entry| memory.word(entry)).ok()?;
        Some(if moved == 0 { address } else { moved })
    }

    /// With generations a stack's words have no colour, so nothing says whether one is up to date.
    /// It is taken not to be if an object has moved from that very address.
    pub fn decode_local<E>(
        &self,
        word: u64,
        mut read: impl FnMut(u64) -> Result<u64, E>,
    ) -> Result<u64, E> {
        if !self.generational {
            let colour = word / self.base;
            return if colour.is_power_of_two() && colour <= 4 {
                self.decode(word, read)
            } else {
                Ok(0)
            };
        }
        let forwardings = [0, 1].map(|generation| self.forwarding(generation, word));
        for forwarding in forwardings.into_iter().flatten().filter(|_| word / self.base == 1) {
            match self.find(forwarding, word, &mut read)? {
                0 => {}
                moved => return Ok(moved),
            }
        }
        Ok(word)
    }

    /// The address, and the table to look it up in if it may be stale.
    fn unmask(&self, pointer: u64) -> (u64, Option<usize>) {
        let is_current = pointer & (self.good | self.base << 2) != 0;
        let address = if pointer == 0 { 0 } else { pointer & (self.base - 1) | self.base };
        (address, (!is_current).then_some(0))
    }

    fn uncolour(&self, pointer: u64) -> (u64, Option<usize>) {
        let is_arm = Arch::NATIVE == Arch::Aarch64;
        // Its low bit is the young generation's turn, and its high bit the old one's.
        let turns =
            |bits: u64| (if is_arm { !bits } else { bits } >> REMAPPED_SHIFT).trailing_zeros() & 3;
        let own = turns(pointer);
        let address = pointer >> (REMAPPED_SHIFT + if is_arm { 4 } else { 1 + own });
        let good = (self.good >> REMAPPED_SHIFT).trailing_zeros() & 3;
        let generation = match own ^ good {
            _ if pointer >> 16 == 0 => return (0, None),
            0 => None,
            1 => Some(0),
            2 => Some(1),
            _ if pointer & REMEMBERED == REMEMBERED => Some(1),
            _ => Some(usize::from(self.forwarding(0, address).is_none())),
        };
        (address, generation)
    }

    fn forwarding(&self, generation: usize, address: u64) -> Option<Forwarding> {
        self.forwardings[generation].get(&((address & (self.base - 1)) >> LOG2_GRANULE)).copied()
    }

    fn find<E>(
        &self,
        table: Forwarding,
        address: u64,
        mut read: impl FnMut(u64) -> Result<u64, E>,
    ) -> Result<u64, E> {
        let index = (address & (self.base - 1)).wrapping_sub(table.start) >> table.shift;
        for probe in (u64::from(scramble(index as u32))..).take(MAX_PROBES as usize) {
            let place = probe & table.length.wrapping_sub(1);
            // From the lowest: a bit for "in use", 45 for the new offset, and 18 for the index.
            match read(table.entries.wrapping_add(place.wrapping_mul(8)))? {
                entry if entry & 1 == 0 => break,
                entry if entry >> 46 == index => {
                    return Ok(entry >> 1 & (self.base - 1) | self.base);
                }
                _ => {}
            }
        }
        Ok(0)
    }
}

/// JDK 27's table leaves out a forwarding's count of users. The fields after it have a fixed size,
/// and the first of them has a getter, which shows the place to be right.
fn users(jvm: &Jvm, size: u64) -> Result<u64> {
    /// The VM's memory, with an object at address 0.
    struct With<'a>(&'a [u8], &'a Jvm);
    impl Memory for With<'_> {
        fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
            match address < self.0.len() as u64 {
                true => self.0.read_some(address, buffer),
                false => self.1.memory.read_some(address, buffer),
            }
        }
    }
    let unknown = "this build's forwarding tables are not understood";
    let users = size.checked_sub(48).filter(|&it| it < 250).context(unknown)?;
    ensure!(jvm.structs.has_room("ZForwarding", users), unknown);
    if let Ok(is_done) = jvm.symbol("_ZNK11ZForwarding7is_doneEv") {
        let mut object = [0; 256];
        object[users as usize + 4] = 1;
        // Not every build's code can be followed.
        ensure!(
            getter::call(&With(&object, jvm), is_done, 0).is_none_or(|it| it.now == 1),
            unknown
        );
    }
    Ok(users)
}

/// Thomas Wang's hash of 32 bits, by which ZGC places an entry.
fn scramble(index: u32) -> u32 {
    let fold = |bits: u32, shift: u32| bits ^ bits >> shift;
    let first = fold(index.wrapping_mul(0x7fff).wrapping_sub(1), 12);
    fold(fold(first.wrapping_mul(5), 4).wrapping_mul(2057), 16)
}

/// vmStructs leaves the generations out. Each starts with its id and with pointers to these two
/// `owners`, and its forwarding table follows.
fn generations(jvm: &Jvm, heap: u64, owners: [u64; 2]) -> Result<[u64; 2]> {
    let mut words = vec![0u64; (jvm.structs.size_of("ZHeap")? / 8).min(MAX_HEAP_WORDS) as usize];
    jvm.memory.read(heap, bytemuck::cast_slice_mut(&mut words))?;
    let table = |id: u8| {
        let is_it = |&[tag, first, second]: &[u64; 3]| (tag as u8, [first, second]) == (id, owners);
        let place = words.array_windows().position(is_it);
        place
            .map(|it| heap.wrapping_add(8 * (it as u64 + 3)))
            .context("ZGC's generations were not found")
    };
    Ok([table(0)?, table(1)?])
}
