//! The references of one thread: its own object, and those in its frames.
//!
//! The frames of a thread that is waiting, or is in native code, are read as the collector reads
//! them. Of one that is running Java code not even the top is known, so its words are guesses.

use super::{
    handles::Chain,
    locals,
    oop_maps::{Location, OopMaps, Place},
};
use crate::{
    Jvm, Remote,
    census::{
        catalog::Catalog,
        fields::{Field, GUESS, ROOT, Role},
        heap::{Heap, Miss},
    },
    profile::layout,
};
use agent_ebpf::{
    Peek,
    walk::{RawFrame, Registers, StackLayout, Walk, ending},
};
use anyhow::Result;
use bytemuck::Zeroable;
use foldhash::{HashMap, HashSet};
use process::{Memory, PageCache};
use std::{ops::Range, rc::Rc};

/// Of each stack, the oldest so many bytes are read.
const MAX_STACK_BYTES: u64 = 8 << 20;
const MAX_FRAMES: usize = 1 << 16;
const MAX_KNOWN_FRAMES: usize = 1 << 16;
/// How often a running thread is looked at, in case it calls the VM.
const TRIES: usize = 16;
/// Above a frame pointer are the caller's, and the return address.
const LINKAGE: u64 = 16;

pub struct Stacks {
    layout: StackLayout,
    fields: Fields,
    maps: OopMaps,
    chain: Chain,
    known: HashMap<RawFrame, Option<Rc<Frame>>>,
}

struct Fields {
    object: u64,
    is_behind_handle: bool,
    base: u64,
    size: u64,
    jni_handles: u64,
    compiled_method: u64,
    variables: u64,
    parameters: u64,
}

/// What is the same for all frames at one place in the code.
struct Frame {
    field: u32,
    references: References,
}

enum References {
    Compiled(Vec<Location>),
    Interpreted { variables: u64, live: Option<u128> },
}

/// A copy of a stack, before all other memory.
struct Copy<'a> {
    start: u64,
    bytes: Vec<u8>,
    rest: PageCache<'a>,
}

/// Each with the field that stands for its frame, and whether it is compressed.
type Words = Vec<(u32, u64, bool)>;

impl Memory for Copy<'_> {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        match address.checked_sub(self.start).filter(|&it| it < self.bytes.len() as u64) {
            Some(offset) => (&self.bytes[..]).read_some(offset, buffer),
            None => self.rest.read_some(address, buffer),
        }
    }
}

impl Copy<'_> {
    fn words(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let offset = |address: u64| (address.saturating_sub(self.start) as usize & !7).min(self.bytes.len());
        let bytes = self.bytes.get(offset(range.start)..offset(range.end)).unwrap_or_default();
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
    }

    fn guess(&self, range: Range<u64>, words: &mut Words) {
        for word in self.words(range).filter(|&it| it != 0) {
            words.extend([(GUESS, word, false), (GUESS, word, true), (GUESS, word >> 32, true)]);
        }
    }
}

impl Stacks {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let field = |names| jvm.structs.field(names);
        let fields = Fields {
            object: field("JavaThread::_threadObj")?,
            is_behind_handle: jvm.release.has_thread_handles(),
            base: field("JavaThread::_stack_base")?,
            size: field("JavaThread::_stack_size")?,
            jni_handles: field("JavaThread::_active_handles|Thread::_active_handles")?,
            compiled_method: field("nmethod::_method|CompiledMethod::_method")?,
            variables: field("ConstMethod::_max_locals")?,
            parameters: field("ConstMethod::_size_of_parameters")?,
        };
        let (layout, maps, chain) = (layout::stack(jvm)?, OopMaps::new(jvm)?, Chain::new(jvm)?);
        Ok(Self { layout, fields, maps, chain, known: HashMap::default() })
    }

    pub fn thread_object(&self, thread: u64, heap: &mut Heap) -> Result<u64, Miss> {
        let mut handle = thread.wrapping_add(self.fields.object);
        if self.fields.is_behind_handle {
            handle = heap.jvm.memory.word(handle).map_err(|_| Miss::Invalid)?;
        }
        heap.pages.forget(handle);
        heap.handle(handle)
    }

    /// Nothing for a thread that has ended.
    pub fn read(&mut self, thread: u64, heap: &mut Heap, catalog: &mut Catalog) -> Result<Vec<(u32, u64)>, Miss> {
        let object = match self.thread_object(thread, heap) {
            Ok(object) if catalog.is_object(heap, object)? => object,
            Err(Miss::Moved) => return Err(Miss::Moved),
            _ => return Ok(Vec::new()),
        };
        let words = self.words(thread, heap.jvm, catalog).unwrap_or_default();
        heap.pages.check()?;

        let (mut found, mut seen, mut is_use_known) = (vec![(ROOT, object)], HashSet::default(), heap.is_thrashing());
        // The outermost frame that has an object is the one that keeps it longest.
        for (field, word, is_narrow) in words.into_iter().rev() {
            let target = if is_narrow { heap.widen(word as u32) } else { heap.local(word)? };
            let Some(zone) = heap.zones.index(target).filter(|_| seen.insert((field == GUESS, target))) else { continue };
            // What lies past the objects in use is left from before a collection.
            let is_unused = |heap: &Heap| field == GUESS && heap.zones.offset(target) >= heap.zones.all[zone].used;
            if is_unused(heap) && !std::mem::replace(&mut is_use_known, true) {
                heap.update_use();
            }
            if (heap.is_thrashing() || !is_unused(heap)) && catalog.is_object(heap, target)? {
                found.push((field, target));
            }
        }
        Ok(found)
    }

    /// From the innermost frame out.
    fn words(&mut self, thread: u64, jvm: &Jvm, catalog: &mut Catalog) -> Option<Words> {
        let memory = Remote(&jvm.memory);
        let base: u64 = memory.at(thread, self.fields.base)?;
        let stack = base.checked_sub(memory.at::<u64>(thread, self.fields.size)?.min(MAX_STACK_BYTES))?..base;
        let anchor = || memory.at::<[u64; 3]>(thread, self.layout.anchor).filter(|it| stack.contains(&it[0]));
        // On x86-64 the return address of the last call lies just below the anchor.
        let copy = |start: u64| Some(Copy { start, bytes: memory.bytes(start, base - start)?, rest: PageCache::new(memory.0) });
        let mut words = Vec::new();
        let still = (0..TRIES).find_map(|_| {
            let before = anchor()?;
            let copy = copy(before[0].saturating_sub(LINKAGE) & !7)?;
            let mut walk = Box::new(Walk::zeroed());
            walk.begin_at_anchor(&self.layout, &Remote(&copy), thread);
            (anchor()? == before && walk.cursor().sp == before[0]).then_some((copy, walk))
        });
        let Some((copy, mut walk)) = still else {
            copy(touched(memory, stack)?)?.guess(0..base, &mut words);
            return Some(words);
        };
        let block = memory.at(thread, self.fields.jni_handles)?;
        words.extend(self.chain.handles(memory, block).into_iter().filter_map(|it| Some((GUESS, memory.peek(it)?, false))));

        let mut callee = walk.cursor();
        for _ in 0..MAX_FRAMES {
            let at = walk.cursor();
            walk.count = 0;
            walk.step(&self.layout, &Remote(&copy));
            if let [raw] = walk.frames[..walk.count as usize] {
                match self.frame(raw, Remote(&copy), catalog) {
                    Some(frame) => frame.read(&self.layout, &copy, [callee, at], &mut words),
                    None => copy.guess(at.sp..walk.cursor().sp, &mut words),
                }
            }
            callee = at;
            if walk.is_over() {
                break;
            }
        }
        if walk.ending != ending::COMPLETE {
            copy.guess(callee.sp..base, &mut words);
        }
        Some(words)
    }

    fn frame(&mut self, raw: RawFrame, memory: Remote, catalog: &mut Catalog) -> Option<Rc<Frame>> {
        if let Some(known) = self.known.get(&raw) {
            return known.clone();
        }
        let frame = self.describe(raw, memory, catalog).map(Rc::new);
        if self.known.len() < MAX_KNOWN_FRAMES {
            self.known.insert(raw, frame.clone());
        }
        frame
    }

    fn describe(&self, raw: RawFrame, memory: Remote, catalog: &mut Catalog) -> Option<Frame> {
        let (is_interpreted, position) = (raw.position & RawFrame::INTERPRETED != 0, raw.position & RawFrame::NOWHERE);
        let method = if is_interpreted { raw.owner } else { memory.at(raw.owner, self.fields.compiled_method)? };
        let known = catalog.names.method(memory, method, catalog.names.stamp(memory, method)?)?;
        let references = if is_interpreted {
            let fixed = memory.at(method, self.layout.metadata.const_method)?;
            let (variables, parameters) = (memory.at::<u16>(fixed, self.fields.variables)?, memory.at(fixed, self.fields.parameters)?);
            let code = memory.bytes(self.layout.metadata.bytecode.wrapping_add(fixed), known.code_size.into())?;
            let live = if known.is_native() { Some(u128::MAX) } else { locals::references(&code, parameters, position as usize) };
            References::Interpreted { variables: variables.max(parameters).into(), live }
        } else {
            let code = self.layout.code.code.find(&memory, raw.owner, raw.owner)?;
            let offset = raw.owner.wrapping_add(position.into()).wrapping_sub(code);
            References::Compiled(self.maps.locations(memory, raw.owner, offset.try_into().ok()?)?)
        };
        let (owner, name) = (known.method.class.clone(), known.method.name.clone());
        Some(Frame { field: catalog.fields.number(Field { owner, name, role: Role::Local, declared: None }), references })
    }
}

impl Frame {
    fn read(&self, layout: &StackLayout, stack: &Copy, [callee, at]: [Registers; 2], words: &mut Words) {
        match &self.references {
            References::Compiled(locations) => {
                for &Location { place, is_narrow } in locations {
                    let word = match place {
                        Place::Stack(offset) => stack.field(at.sp, offset).ok(),
                        Place::FramePointer => Some(at.fp),
                        Place::Register => None,
                    };
                    words.extend(word.map(|word| (self.field, word, is_narrow)));
                }
                if locations.iter().any(|it| it.place == Place::Register) {
                    stack.guess(callee.sp..at.sp, words);
                }
            }
            &References::Interpreted { variables, live } => {
                // Below the frame's fixed part lie its locks and operands.
                let operands = at.sp..at.fp.wrapping_sub(layout.bytecode_pointer);
                words.extend(stack.words(operands).map(|word| (self.field, word, false)));
                // Since JDK 21 the pointer to the first variable counts words from the frame pointer.
                let first = match stack.word(at.fp.wrapping_sub(layout.bytecode_pointer - 8)) {
                    Ok(distance @ ..0x10_0000) => at.fp.wrapping_add(8 * distance),
                    other => other.unwrap_or(0),
                };
                let end = first.wrapping_add(8);
                let values = Vec::from_iter(stack.words(end.wrapping_sub(8 * variables)..end));
                for (variable, word) in (0..).zip(values.into_iter().rev()) {
                    match live.filter(|_| variable < locals::TRACKED) {
                        Some(live) if live >> variable & 1 == 0 => {}
                        live => words.push((if live.is_some() { self.field } else { GUESS }, word, false)),
                    }
                }
            }
        }
    }
}

/// The lowest address of a stack that may be in use: below it is a long stretch of zeros.
fn touched(memory: Remote, stack: Range<u64>) -> Option<u64> {
    const STRETCH: u64 = 8 << 10;
    let mut start = stack.end;
    while let Some(lower) = start.checked_sub(STRETCH).filter(|&it| it >= stack.start)
        && memory.bytes(lower, STRETCH)?.iter().any(|&byte| byte != 0)
    {
        start = lower;
    }
    Some(start)
}
