//! Walks a Java thread's stack by the VM's own metadata, a frame at a time.
//!
//! It yields physical frames. The agent names them, and expands the inlined ones.

use crate::{
    IS_AARCH64, Peek,
    code::{Built, CodeLayout},
    known::KnownFrame,
    metadata::{MetadataLayout, mix},
    parked::ParkedLayout,
};
use bytemuck::{Pod, Zeroable};

pub const MAX_FRAMES: usize = 256;

/// Stubs and calls into Java take a step, and give no frame.
pub const MAX_STEPS: usize = MAX_FRAMES + 64;

/// The largest frame of a stub or of a leaf routine in the VM that a frame pointer is trusted over.
const MAX_LEAF_FRAME: u64 = 2048;

/// On aarch64 an interpreted frame starts inside the room that its caller keeps for operands.
const MAX_OVERLAP: u64 = if IS_AARCH64 { 8 << 16 } else { 0 };

// Bytes below the frame pointer.
const SENDER_SP: u64 = 8;
const CALL_WRAPPER: u64 = if IS_AARCH64 { 64 } else { 48 };

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct StackLayout {
    pub code: CodeLayout,
    pub metadata: MetadataLayout,
    pub parked: ParkedLayout,
    /// Where Java code returns to the VM that called it.
    pub call_stub_return: u64,
    /// How far below an interpreted frame's pointer its bytecode pointer is.
    pub bytecode_pointer: u64,
    /// A field of a call wrapper.
    pub wrapper_anchor: u64,
    // Fields of a thread, and `id` of its `os_thread`.
    pub anchor: u64,
    pub state: u64,
    pub deoptimising: u64,
    pub os_thread: u64,
    pub id: u64,
    // Values of `state`.
    pub in_java: u32,
    pub in_vm: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct RawFrame {
    /// The method if it is interpreted, and else the compiled code.
    pub owner: u64,
    /// The method's stamp, or the compilation's id.
    pub stamp: u32,
    /// Flags, and the bytecode index or the distance into the compiled code.
    pub position: u32,
}

impl RawFrame {
    pub const INTERPRETED: u32 = 1 << 31;
    /// Not at a call into Java or the VM, so compiled code may have no record of this very place.
    pub const INEXACT: u32 = 1 << 30;
    /// Also the mask of the position without its flags.
    pub const NOWHERE: u32 = Self::INEXACT - 1;
}

/// Why a walk ended.
pub mod ending {
    pub const COMPLETE: u32 = 0;
    pub const TOO_DEEP: u32 = 1;
    pub const BROKEN: u32 = 2;
}

/// What the thread was running, below its innermost Java frame.
pub mod running {
    pub const JAVA: u32 = 0;
    pub const VM: u32 = 1;
    /// Generated code that is no method's, or a leaf routine.
    pub const STUB: u32 = 2;
}

/// How the frame at the cursor was left.
mod left {
    pub const BY_CALL: u16 = 0;
    /// By a call to a stub or leaf routine.
    pub const BY_LEAF_CALL: u16 = 1;
    pub const BY_INTERRUPT: u16 = 2;
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// The interpreter's bytecode pointer; during a call on x86-64, the caller's stack pointer.
    pub bytecode: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Walk {
    cursor: Registers,
    /// aarch64's register for the return address, when the thread was interrupted.
    pub link: u64,
    /// For [`KnownFrame`].
    pub salt: u64,
    /// Among parked frames: the end of this chunk's, the next chunk, and the continuation's entry.
    chunk_end: u64,
    next_chunk: u64,
    entry: u64,
    left: u16,
    is_over: u16,
    pub running: u32,
    pub hash: u64,
    pub ending: u32,
    pub count: u32,
    /// The innermost first.
    pub frames: [RawFrame; MAX_FRAMES],
}

impl StackLayout {
    #[inline(always)]
    pub fn thread_id(&self, memory: &impl Peek, thread: u64) -> Option<u32> {
        memory.at(memory.at(thread, self.os_thread)?, self.id)
    }

    /// Of the frame that has called the VM. If that is a compiler's stub, it tells the line.
    #[inline(always)]
    pub fn return_address(&self, memory: &impl Peek, thread: u64) -> Option<u64> {
        let [sp, _, fp]: [u64; 3] = memory.at(thread, self.anchor)?;
        // C2's stubs have no frame pointer, and frames of two words.
        memory.at(if fp == 0 { sp } else { fp }, 8)
    }
}

impl Walk {
    /// A stack with no frames, to be begun by one of the `begin` methods.
    #[inline(always)]
    pub fn clear(&mut self, seed: u64) {
        (self.hash, self.count, self.running) = (seed, 0, running::JAVA);
        self.chunk_end = 0;
        self.end(ending::COMPLETE);
    }

    /// For a thread that has called the VM or native code.
    #[inline(always)]
    pub fn begin_at_anchor(&mut self, vm: &StackLayout, memory: &impl Peek, thread: u64) {
        (self.is_over, self.ending) = (0, ending::TOO_DEEP);
        // Frames are half made while compiled ones are being replaced by interpreted ones.
        if memory.at(thread, vm.deoptimising) != Some(0u64)
            || self.go_to_anchor(memory, thread.wrapping_add(vm.anchor)).is_none()
        {
            self.end(ending::BROKEN);
        }
    }

    /// For a thread that was stopped anywhere.
    #[inline(always)]
    pub fn begin_interrupted(
        &mut self,
        vm: &StackLayout,
        memory: &impl Peek,
        thread: u64,
        registers: &Registers,
    ) {
        let state = memory.at::<u32>(thread, vm.state);
        let has_anchor = memory.at(thread, vm.anchor) != Some(0u64);
        let is_in_code = vm.code.heap_of(registers.pc).is_some();
        if state == Some(vm.in_java) && (is_in_code || !has_anchor) {
            (self.cursor, self.left) = (*registers, left::BY_INTERRUPT);
            (self.is_over, self.ending) = (0, ending::TOO_DEEP);
            return;
        }
        self.begin_at_anchor(vm, memory, thread);
        // The low bit marks the way out of a state.
        if state.is_some_and(|state| state & !1 >= vm.in_vm) {
            self.running = running::VM;
        }
    }

    /// The frame that the next step leaves.
    pub fn cursor(&self) -> Registers {
        self.cursor
    }

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.is_over != 0
    }

    /// `known` is whatever has been remembered for the cursor's address, and may be replaced.
    #[inline(always)]
    pub fn step(&mut self, vm: &StackLayout, memory: &impl Peek, known: &mut KnownFrame) {
        let (pc, frame) = (self.cursor.pc, *known);
        let stepped = if self.chunk_end != 0 && self.cursor.sp >= self.chunk_end {
            self.enter_chunk(vm, memory)
        } else if pc == vm.parked.return_barrier && pc != 0 {
            vm.parked.begin(memory, self.cursor.sp).map(|(entry, chunk)| {
                (self.entry, self.next_chunk, self.chunk_end) = (entry, chunk, 1);
            })
        } else if pc == vm.call_stub_return {
            let wrapper = memory.peek::<u64>(self.cursor.fp.wrapping_sub(CALL_WRAPPER));
            wrapper.and_then(|at| self.go_to_anchor(memory, at.wrapping_add(vm.wrapper_anchor)))
        } else if vm.code.interpreter.contains(pc) {
            self.interpreted(vm, memory)
        } else if self.left == left::BY_CALL
            && let Some(compile_id) = frame.check(&vm.code, memory, self.salt, pc)
        {
            self.in_known(vm, memory, frame, compile_id)
        } else if let Some(blob) = vm.code.blob_at(memory, pc) {
            self.in_blob(vm, memory, blob, known)
        } else {
            self.leave_leaf(vm, memory)
        };
        if stepped.is_none() && !self.is_over() {
            self.end(ending::BROKEN);
        }
    }

    #[inline(always)]
    fn end(&mut self, ending: u32) {
        (self.is_over, self.ending) = (1, ending);
    }

    /// An anchor holds the last Java frame before a call out of Java.
    #[inline(always)]
    fn go_to_anchor(&mut self, memory: &impl Peek, anchor: u64) -> Option<()> {
        let [sp, pc, fp]: [u64; 3] = memory.peek(anchor)?;
        if sp == 0 {
            self.end(ending::COMPLETE);
            return Some(());
        }
        let pc = if pc == 0 { memory.peek(sp.wrapping_sub(8))? } else { pc };
        self.go_to(pc, sp, fp, left::BY_CALL);
        Some(())
    }

    /// Goes on to the next chunk of parked frames, or after the last to the carrier's stack.
    #[inline(always)]
    fn enter_chunk(&mut self, vm: &StackLayout, memory: &impl Peek) -> Option<()> {
        if self.next_chunk == 0 {
            self.chunk_end = 0;
            self.go_to(memory.peek(vm.parked.entry_return)?, self.entry, 0, left::BY_CALL);
            return Some(());
        }
        let chunk = vm.parked.chunk(memory, self.next_chunk)?;
        (self.chunk_end, self.next_chunk) = (chunk.end, chunk.parent);
        let link = chunk.sp.wrapping_sub(16);
        let fp = self.linked(vm, chunk.pc, link, memory.peek(link)?);
        self.go_to(chunk.pc, chunk.sp, fp, left::BY_CALL);
        Some(())
    }

    /// The frame pointer of the frame at `pc`, which was saved as `word` at `link`.
    #[inline(always)]
    fn linked(&self, vm: &StackLayout, pc: u64, link: u64, word: u64) -> u64 {
        let is_relative = self.chunk_end != 0 && vm.code.interpreter.contains(pc);
        if is_relative { link.wrapping_add(word << 3) } else { word }
    }

    #[inline(always)]
    fn go_to(&mut self, pc: u64, sp: u64, fp: u64, left: u16) {
        (self.cursor.pc, self.cursor.sp, self.cursor.fp, self.left) = (pc, sp, fp, left);
    }

    #[inline(always)]
    fn push(&mut self, owner: u64, stamp: u32, position: u32) -> Option<()> {
        if self.count as usize >= MAX_FRAMES {
            self.end(ending::TOO_DEEP);
            return None;
        }
        self.frames[self.count as usize % MAX_FRAMES] = RawFrame { owner, stamp, position };
        self.count += 1;
        self.hash = mix(mix(self.hash, owner), u64::from(stamp) << 32 | u64::from(position));
        Some(())
    }

    #[inline(always)]
    fn interpreted(&mut self, vm: &StackLayout, memory: &impl Peek) -> Option<()> {
        let Registers { sp, fp, .. } = self.cursor;
        let [method, last_sp, sender_sp, caller_fp, caller_pc]: [u64; 5] =
            memory.peek(fp.wrapping_sub(3 * SENDER_SP))?;
        let slot = fp.wrapping_sub(vm.bytecode_pointer);
        let mut sender_sp = sender_sp;
        if self.chunk_end != 0 {
            // The outermost frame has no sender. Its locals reach the chunk's end.
            let locals = fp.wrapping_add(memory.at::<u64>(slot, 8)? << 3);
            let is_last = locals.wrapping_add(8) >= self.chunk_end;
            sender_sp = if is_last { self.chunk_end } else { fp.wrapping_add(sender_sp << 3) };
        }
        if sp > slot || sender_sp.wrapping_add(MAX_OVERLAP) <= fp {
            return None;
        }
        let bytecode = match self.left {
            left::BY_CALL => memory.peek(slot)?,
            left::BY_INTERRUPT if last_sp == 0 => self.cursor.bytecode,
            // It is making a call, and is the innermost frame only if that call returns to it.
            left::BY_INTERRUPT if IS_AARCH64 => {
                memory.peek(slot).filter(|_| vm.code.interpreter.contains(self.link))?
            }
            left::BY_INTERRUPT => {
                // It is making a call. If that went to compiled code, which called the interpreter
                // again, then this frame is not the innermost. Since JDK 22 the slot is relative.
                let is_relative = (last_sp as i64) < 0;
                let last_sp = if is_relative { fp.wrapping_add(last_sp << 3) } else { last_sp };
                if self.cursor.bytecode != last_sp && last_sp.abs_diff(sp) > 16 {
                    return None;
                }
                memory.peek(slot)?
            }
            _ => 0,
        };
        let stamped = vm.metadata.stamp_method(memory, method)?;
        let index = bytecode.wrapping_sub(stamped.const_method.wrapping_add(vm.metadata.bytecode));
        let index = if index > 0xffff { RawFrame::NOWHERE } else { index as u32 };
        self.push(method, stamped.stamp, RawFrame::INTERPRETED | index)?;
        self.go_to(caller_pc, sender_sp, self.linked(vm, caller_pc, fp, caller_fp), left::BY_CALL);
        Some(())
    }

    #[inline(always)]
    fn in_known(
        &mut self,
        vm: &StackLayout,
        memory: &impl Peek,
        frame: KnownFrame,
        compile_id: u32,
    ) -> Option<()> {
        let Registers { pc, sp, .. } = self.cursor;
        self.push(pc.wrapping_sub(frame.distance.into()), compile_id, frame.distance)?;
        let caller_sp = sp.wrapping_add(8 * u64::from(frame.words));
        let link = caller_sp.wrapping_sub(16);
        let [saved_fp, caller_pc]: [u64; 2] = memory.peek(link)?;
        self.go_to(caller_pc, caller_sp, self.linked(vm, caller_pc, link, saved_fp), left::BY_CALL);
        Some(())
    }

    #[inline(always)]
    fn in_blob(
        &mut self,
        vm: &StackLayout,
        memory: &impl Peek,
        blob: u64,
        known: &mut KnownFrame,
    ) -> Option<()> {
        let Registers { mut pc, sp, fp, .. } = self.cursor;
        let is_interrupted = self.left == left::BY_INTERRUPT;
        let words: i32 = memory.at(blob, vm.code.frame_words)?;
        let is_method =
            u64::from(memory.at::<u16>(blob, vm.code.header_size)?) == vm.code.nmethod_bytes;
        if !is_method && (is_interrupted || words < 2) {
            return self.leave_leaf(vm, memory);
        }

        let mut built = Built::Whole;
        if is_method {
            let stubs = blob.wrapping_add(memory.at::<u32>(blob, vm.code.stubs)?.into());
            if is_interrupted {
                if pc >= stubs {
                    return self.leave_leaf(vm, memory);
                }
                built = vm.code.built(memory, blob, pc)?;
            } else if pc > stubs {
                // Deoptimised: it returns to a handler, and keeps its true address in its frame.
                pc = memory.at(sp, memory.at::<u32>(blob, vm.code.original_pc)?.into())?;
            }
            let distance = pc.wrapping_sub(blob).min(RawFrame::NOWHERE.into()) as u32;
            let inexact = if self.left == left::BY_CALL { 0 } else { RawFrame::INEXACT };
            let compile_id = memory.at(blob, vm.code.compile_id)?;
            self.push(blob, compile_id, distance | inexact)?;
            if inexact == 0 && pc == self.cursor.pc && words >= 2 {
                *known = KnownFrame::new(self.salt, pc, compile_id, distance, words as u32);
            }
        }

        let caller_sp = sp.wrapping_add(match built {
            Built::ReturnAddress if IS_AARCH64 => 0,
            Built::ReturnAddress => 8,
            Built::FramePointer => 16,
            _ if words < 2 => return None,
            _ => 8 * words as u64,
        });
        let [saved_fp, caller_pc]: [u64; 2] = memory.peek(caller_sp.wrapping_sub(16))?;
        let (caller_fp, caller_pc) = match built {
            Built::Whole | Built::FramePointer => {
                (self.linked(vm, caller_pc, caller_sp.wrapping_sub(16), saved_fp), caller_pc)
            }
            _ => (fp, if IS_AARCH64 { self.link } else { caller_pc }),
        };
        let left = if is_method { left::BY_CALL } else { self.left };
        self.go_to(caller_pc, caller_sp, caller_fp, left);
        Some(())
    }

    /// Stubs and the VM's leaf routines have no metadata. They keep a frame pointer, or no frame.
    #[inline(always)]
    fn leave_leaf(&mut self, vm: &StackLayout, memory: &impl Peek) -> Option<()> {
        let Registers { pc, sp, fp, .. } = self.cursor;
        if self.left == left::BY_CALL {
            return None;
        }
        if self.left == left::BY_INTERRUPT {
            self.running = running::STUB;
        }
        // There a C++ function's frame pointer does not tell where its caller's frame starts.
        if IS_AARCH64 && vm.code.heap_of(pc).is_none() {
            return None;
        }
        if self.left == left::BY_INTERRUPT {
            let (top, caller_sp) =
                if IS_AARCH64 { (self.link, sp) } else { (memory.peek(sp)?, sp.wrapping_add(8)) };
            // The register keeps its value once a stub has made a frame.
            let has_frame =
                IS_AARCH64 && !vm.code.interpreter.contains(top) && memory.at(fp, 8) == Some(top);
            if !has_frame && vm.code.is_return_address(memory, top) {
                self.go_to(top, caller_sp, fp, left::BY_LEAF_CALL);
                return Some(());
            }
        }
        if fp.wrapping_sub(sp) > MAX_LEAF_FRAME {
            return None;
        }
        let [caller_fp, caller_pc]: [u64; 2] = memory.peek(fp)?;
        self.go_to(caller_pc, fp.wrapping_add(16), caller_fp, left::BY_LEAF_CALL);
        Some(())
    }
}
