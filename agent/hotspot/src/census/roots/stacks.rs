//! The references of one thread: its own object, and those in its frames.
//!
//! The frames of a thread that is waiting, or is in native code, are read as the collector reads
//! them. Of one that is running Java code not even the top is known, so its words are guesses.
//! It is also looked at in a pause, for the old objects that it has in registers.

use super::{
    frames::{Copy, Frame, LINKAGE, References, Words},
    handles::Chain,
    locals,
    oop_maps::OopMaps,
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
    walk::{RawFrame, StackLayout, Walk, ending},
};
use anyhow::Result;
use bytemuck::Zeroable;
use foldhash::{HashMap, HashSet};
use model::Collector;
use process::Memory;
use std::{ops::Range, rc::Rc};

/// Of each stack, the oldest so many bytes are read.
const MAX_STACK_BYTES: u64 = 8 << 20;
const MAX_FRAMES: usize = 1 << 16;
const MAX_KNOWN_FRAMES: usize = 1 << 16;
/// How often a running thread is looked at, in case it calls the VM.
const TRIES: usize = 16;
const MAX_GLIMPSED: usize = 256;

/// An era, and a thread's old objects in it, each with its field.
type Glimpse = (u32, Vec<(u32, u64)>);

pub struct Stacks {
    layout: StackLayout,
    fields: Fields,
    maps: OopMaps,
    chain: Chain,
    known: HashMap<RawFrame, Option<Rc<Frame>>>,
    /// The threads that were running at the last look, each with what it had in a pause.
    pub running: HashMap<u64, Option<Glimpse>>,
    pub were_still: HashSet<u64>,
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
        Ok(Self {
            layout,
            fields,
            maps,
            chain,
            known: HashMap::default(),
            running: HashMap::default(),
            were_still: HashSet::default(),
        })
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
    pub fn read(
        &mut self,
        thread: u64,
        heap: &mut Heap,
        catalog: &mut Catalog,
    ) -> Result<Vec<(u32, u64)>, Miss> {
        let object = match self.thread_object(thread, heap) {
            Ok(object) if catalog.is_object(heap, object)? => object,
            Err(Miss::Moved) => return Err(Miss::Moved),
            _ => return Ok(Vec::new()),
        };
        let still = self.words(thread, heap.jvm, catalog);
        let mut found = vec![(ROOT, object)];
        if still.is_some() {
            self.were_still.insert(thread);
        } else if let Some((era, earlier)) = self.running.entry(thread).or_default() {
            found.extend(earlier.iter().filter(|it| heap.zones.was_old(it.1, *era)));
        }
        let words = still.or_else(|| self.guesses(thread, heap.jvm)).unwrap_or_default();
        heap.pages.check()?;

        let (mut seen, mut is_use_known) = (HashSet::default(), false);
        let has_no_colours = heap.jvm.collector == Collector::Z { generational: true };
        // The outermost frame that has an object is the one that keeps it longest.
        for (field, word, is_narrow) in words.into_iter().rev() {
            let target = if is_narrow { heap.widen(word as u32) } else { heap.local(word)? };
            let Some(zone) =
                heap.zones.index(target).filter(|_| seen.insert((field == GUESS, target)))
            else {
                continue;
            };
            // Under generational ZGC one object can have left the address, and another come to it.
            if has_no_colours && is_another(word, target, heap, catalog)? {
                found.extend([(GUESS, word), (GUESS, target)]);
                continue;
            }
            // What lies past the objects in use is left from before a collection.
            let is_unused = |heap: &Heap| {
                field == GUESS && heap.zones.offset(target) >= heap.zones.all[zone].used
            };
            if is_unused(heap) && !std::mem::replace(&mut is_use_known, true) {
                heap.update_use();
            }
            if !is_unused(heap) && catalog.is_object(heap, target)? {
                found.push((field, target));
            }
        }
        Ok(found)
    }

    /// A collection may be moving young objects, but the addresses of old ones are good.
    pub fn glimpse(&mut self, heap: &Heap, catalog: &mut Catalog) {
        for thread in Vec::from_iter(self.running.keys().copied().take(MAX_GLIMPSED)) {
            let Some(words) = self.words(thread, heap.jvm, catalog) else { continue };
            let targets = words.into_iter().rev().map(|(field, word, is_narrow)| {
                (field, if is_narrow { heap.widen(word as u32) } else { word })
            });
            let is_old = |it: &(u32, u64)| heap.zones.is_old(it.1);
            self.running.insert(thread, Some((heap.zones.era, targets.filter(is_old).collect())));
            self.were_still.insert(thread);
        }
    }

    fn extent(&self, thread: u64, memory: Remote) -> Option<Range<u64>> {
        let base: u64 = memory.at(thread, self.fields.base)?;
        Some(
            base.checked_sub(memory.at::<u64>(thread, self.fields.size)?.min(MAX_STACK_BYTES))?
                ..base,
        )
    }

    fn guesses(&self, thread: u64, jvm: &Jvm) -> Option<Words> {
        let (memory, mut words) = (Remote(&jvm.memory), Vec::new());
        let stack = self.extent(thread, memory)?;
        Copy::of(memory, touched(memory, stack.clone())?..stack.end)?.guess(stack, &mut words);
        Some(words)
    }

    /// From the innermost frame out. `None` if it is running.
    fn words(&mut self, thread: u64, jvm: &Jvm, catalog: &mut Catalog) -> Option<Words> {
        let (memory, mut words) = (Remote(&jvm.memory), Vec::new());
        let stack = self.extent(thread, memory)?;
        let anchor = || {
            memory.at::<[u64; 3]>(thread, self.layout.anchor).filter(|it| stack.contains(&it[0]))
        };
        let still = (0..TRIES).find_map(|_| {
            let before = anchor()?;
            // On x86-64 the return address of the last call lies just below the anchor.
            let copy = Copy::of(memory, before[0].saturating_sub(LINKAGE) & !7..stack.end)?;
            let mut walk = Box::new(Walk::zeroed());
            walk.begin_at_anchor(&self.layout, &Remote(&copy), thread);
            (anchor()? == before && walk.cursor().sp == before[0]).then_some((copy, walk))
        });
        let Some((copy, mut walk)) = still else {
            // Such as a compiler's thread, which has no Java frames.
            let is_elsewhere = |_| {
                memory.at(thread, self.layout.state) != Some(self.layout.in_java)
                    && anchor().is_none()
            };
            return (0..TRIES).all(is_elsewhere).then_some(words);
        };
        let block = memory.at(thread, self.fields.jni_handles)?;
        words.extend(
            self.chain
                .handles(memory, block)
                .into_iter()
                .filter_map(|it| Some((GUESS, memory.peek(it)?, false))),
        );

        let (mut callee, mut arguments) = (walk.cursor(), 0);
        for _ in 0..MAX_FRAMES {
            let at = walk.cursor();
            walk.count = 0;
            walk.step(&self.layout, &Remote(&copy), &mut Default::default());
            if let [raw] = walk.frames[..walk.count as usize] {
                match self.frame(raw, Remote(&copy), catalog) {
                    Some(frame) => {
                        frame.read(&self.layout, &copy, [callee, at], arguments, &mut words);
                        arguments = frame.parameters;
                    }
                    None => copy.guess(at.sp..walk.cursor().sp, &mut words),
                }
            } else {
                arguments = 0;
            }
            callee = at;
            if walk.is_over() {
                break;
            }
        }
        if walk.ending != ending::COMPLETE {
            copy.guess(callee.sp..stack.end, &mut words);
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
        let (is_interpreted, position) =
            (raw.position & RawFrame::INTERPRETED != 0, raw.position & RawFrame::NOWHERE);
        let method = if is_interpreted {
            raw.owner
        } else {
            memory.at(raw.owner, self.fields.compiled_method)?
        };
        let known = catalog.names.method(memory, method, catalog.names.stamp(memory, method)?)?;
        let fixed = memory.at(method, self.layout.metadata.const_method)?;
        let (variables, parameters) = (
            memory.at::<u16>(fixed, self.fields.variables)?,
            memory.at(fixed, self.fields.parameters)?,
        );
        let references = if is_interpreted {
            let code = memory
                .bytes(self.layout.metadata.bytecode.wrapping_add(fixed), known.code_size.into())?;
            let is_native = known.is_native();
            let live = if is_native {
                Some(u128::MAX)
            } else {
                locals::references(&code, parameters, position as usize)
            };
            References::Interpreted { variables: variables.max(parameters).into(), live, is_native }
        } else {
            let code = self.layout.code.code.find(&memory, raw.owner, raw.owner)?;
            let offset = raw.owner.wrapping_add(position.into()).wrapping_sub(code);
            References::Compiled(self.maps.locations(memory, raw.owner, offset.try_into().ok()?)?)
        };
        let (owner, name) = (known.method.class.clone(), known.method.name.clone());
        Some(Frame {
            field: catalog.fields.number(Field { owner, name, role: Role::Local, declared: None }),
            parameters: parameters.into(),
            references,
        })
    }
}

/// Whether there are objects of different classes at the two addresses.
fn is_another(one: u64, other: u64, heap: &mut Heap, catalog: &mut Catalog) -> Result<bool, Miss> {
    let is_in_use = |zone: usize| heap.zones.offset(one) < heap.zones.all[zone].used;
    Ok(one != other
        && heap.zones.index(one).is_some_and(is_in_use)
        && catalog.is_object(heap, one)?
        && catalog.is_object(heap, other)?
        && heap.class(one)? != heap.class(other)?)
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
