//! Each Java thread's own count of the bytes that it has allocated.

use super::{Jvm, memory::Memory};
use agent_ebpf::{MAX_THREADS, Operand, thread_operand, thread_total};
use anyhow::{Result, bail, ensure};

/// What a probe fetches to know the total of the `JavaThread` that `thread` points at.
pub fn operands(jvm: &Jvm, thread: Operand) -> Result<Vec<Operand>> {
    let [retired, start, top] = offsets(jvm)?;
    let mut operands = vec![thread; 4];
    operands[thread_operand::RETIRED_BYTES] = thread.load(retired);
    operands[thread_operand::BUFFER_START] = thread.load(start);
    operands[thread_operand::BUFFER_TOP] = thread.load(top);
    Ok(operands)
}

/// Each thread's address and lifetime total, from which the probes go on counting.
pub fn allocated_by_thread(jvm: &Jvm) -> Result<Vec<(u64, u64)>> {
    let [retired, start, top] = offsets(jvm)?;
    let total = |thread| {
        let field = |offset| jvm.memory.field(thread, offset).ok();
        // A refill between these reads costs the count at most one TLAB of this thread.
        let (retired, top, start) = (field(retired)?, field(top)?, field(start)?);
        // A start of 0 is a TLAB in the middle of being replaced.
        Some((thread, thread_total(retired, start, if start == 0 { 0 } else { top })))
    };
    // The list changes under the reader. One that is missed would have its whole past counted, so
    // read until two readings agree, and else take all that were seen.
    let mut threads = Vec::new();
    let mut last = None;
    for _ in 0..8 {
        let Ok(reading) = list(jvm) else { continue };
        threads.extend(&reading);
        if last.replace(reading.clone()) == Some(reading) {
            break;
        }
    }
    if last.is_none() {
        threads = list(jvm)?;
    }
    threads.sort_unstable();
    threads.dedup();
    Ok(threads.into_iter().filter_map(total).collect())
}

fn offsets(jvm: &Jvm) -> Result<[u64; 3]> {
    let tlab = jvm.structs.field("Thread::_tlab")?;
    let start = jvm.member(tlab, "ThreadLocalAllocBuffer::_start")?;
    // Without TLABs these fields are never initialised. Read one twice, and the buffer is empty.
    let top = if jvm.flags.is_on("UseTLAB") {
        jvm.member(tlab, "ThreadLocalAllocBuffer::_top")?
    } else {
        start
    };
    Ok([jvm.structs.field("Thread::_allocated_bytes")?, start, top])
}

fn list(jvm: &Jvm) -> Result<Vec<u64>> {
    let too_many = format!("the JVM has more than {MAX_THREADS} threads");
    if let Ok(list) = jvm.static_word("ThreadsSMRSupport::_java_thread_list") {
        let length = jvm.memory.number(jvm.member(list, "ThreadsList::_length")?, 4)?;
        ensure!(length <= MAX_THREADS.into(), too_many);
        let mut threads = vec![0; length as usize];
        jvm.memory.read(
            jvm.follow(list, "ThreadsList::_threads")?,
            bytemuck::cast_slice_mut(&mut threads),
        )?;
        return Ok(threads);
    }
    let mut threads = Vec::new();
    let mut thread = jvm.static_word("Threads::_thread_list")?;
    for _ in 0..MAX_THREADS {
        if thread == 0 {
            return Ok(threads);
        }
        threads.push(thread);
        thread = jvm.follow(thread, "JavaThread::_next")?;
    }
    bail!(too_many)
}
