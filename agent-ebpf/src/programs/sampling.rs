//! Takes samples of running threads, of those that touch new pages, and of those that call the VM.

use crate::{
    atomics,
    kernel::{self, Hit, Target},
    profile::{self, TIMED},
    registers,
    subprograms::{search_round, walk_step},
};
use agent_ebpf::{
    errors::{self, operand},
    faults,
    metadata::mix,
    sample::{
        MAX_PROFILES, Profile, Sample, SampleHeader, Stamp, record_kind, stack_slot, thread_slot,
    },
    walk::{MAX_STEPS, RawFrame, StackLayout, Walk},
};
use aya_ebpf::helpers::bpf_get_current_comm;
use bytemuck::Zeroable;
use core::mem::offset_of;

#[inline(always)]
pub fn tick() -> Option<()> {
    let thread = running_jvm()?;
    interrupted(profile::profile(thread.0)?, thread, record_kind::TIMER, (0, 0))
}

#[inline(always)]
pub fn fault(address: u64) -> Option<()> {
    // Most faults end here, whatever process has them.
    (faults::level_of(address) >= faults::LEAST_LEVEL).then_some(())?;
    let thread = running_jvm()?;
    let profile = profile::profile(thread.0)?;
    let level = profile.faults.admit(address, kernel::now_ns())?;
    learn_thread(profile, thread.0, thread.1);
    interrupted(profile, thread, record_kind::FAULT, (address, level.into()))
}

/// A new thread can take much memory in native code before the agent has listed it.
/// Not inlined, so that the search is off the stack during the walk.
#[inline(never)]
fn learn_thread(profile: &Profile, target: u32, thread_id: u32) -> Option<()> {
    let known = profile::java_thread(thread_slot(target, thread_id))?;
    (profile.stack.thread_id(&Target, *known) != Some(thread_id)).then_some(())?;
    let mut search = profile.errors.search(&Target, registers::user().0.sp)?.among_newest();
    search_round(profile, &mut search);
    (search.thread != 0).then(|| *known = search.thread)
}

/// The kernel runs one perf event's program at a time on a CPU, so they share the timer's scratch.
#[inline(always)]
fn interrupted(
    profile: &mut Profile,
    (target, thread_id): (u32, u32),
    kind: u32,
    (object, size): (u64, u64),
) -> Option<()> {
    let sent = profile::with_scratch(record_kind::TIMER, |sample| {
        begin(sample, kind, target);
        let header = &mut sample.header;
        (header.thread_id, header.object, header.size) = (thread_id, object, size);
        let (registers, in_register) = registers::user();
        let vm = &profile.stack;
        let is_this = |thread| vm.thread_id(&Target, thread) == Some(thread_id);
        let known = profile::java_thread(thread_slot(target, thread_id))?;
        let mut thread = *known;
        // Only generated code keeps the thread in a register.
        if vm.code.heap_of(registers.pc).is_some() && is_this(in_register) {
            (thread, *known) = (in_register, in_register);
        } else if !is_this(thread) {
            thread = 0;
        }
        if thread != 0 {
            sample.header.thread = thread;
            #[cfg(bpf_target_arch = "aarch64")]
            {
                sample.walk.link = registers::link();
            }
            sample.walk.begin_interrupted(vm, &Target, thread, &registers);
        }
        finish(profile, sample, profile::send)
    });
    count_if_lost(profile, sent);
    sent
}

#[inline(always)]
pub fn caller(hit: &Hit) -> Option<()> {
    let target = hit.fetch(operand::TARGET)? as u32;
    let (profile, message) = (profile::profile(target)?, hit.fetch(operand::MESSAGE)?);
    let class = match message {
        0 => profile.errors.error_class(&Target, hit.fetch(operand::EXCEPTION)?)?,
        _ => 0,
    };
    let stack_pointer = hit.fetch(operand::STACK_POINTER)?;
    let mut search = profile.errors.search(&Target, stack_pointer).unwrap_or_default();
    for _ in 0..errors::ROUNDS {
        if !search_round(profile, &mut search) {
            break;
        }
    }
    let sent = profile::with_scratch(record_kind::CALL, |sample| {
        begin(sample, record_kind::CALL, target);
        let (header, vm) = (&mut sample.header, &profile.stack);
        (header.thread, header.object, header.class) = (search.thread, message, class);
        header.thread_id = vm.thread_id(&Target, search.thread).unwrap_or(0);
        header.class_stamp = vm.metadata.stamp_class(&Target, class).unwrap_or(0);
        sample.walk.begin_at_anchor(vm, &Target, search.thread);
        // Frames can be named only while the JVM lives, which may not be for long.
        finish(profile, sample, profile::send_now)
    });
    count_if_lost(profile, sent);
    sent
}

/// The running thread's target, and its id there.
#[inline(always)]
pub fn running_jvm() -> Option<(u32, u32)> {
    for index in 0..MAX_PROFILES {
        let process = TIMED.get(index).filter(|process| process.pid != 0)?;
        if let Some(thread_id) = profile::thread_id_in(process) {
            return Some((process.target, thread_id));
        }
    }
    None
}

#[inline(always)]
pub fn begin(sample: &mut Sample, kind: u32, target: u32) {
    sample.header = SampleHeader {
        stamp: Stamp { kind, target, time_ns: kernel::now_ns() },
        thread_name: bpf_get_current_comm().unwrap_or_default(),
        ..SampleHeader::zeroed()
    };
    sample.walk.clear(mix(u64::from(target) + 1, u64::from(kind) << 32));
    // It changes every 17 s.
    sample.walk.salt = mix(u64::from(target) + 1, sample.header.stamp.time_ns >> 34 << 32);
}

/// Walks the stack, and sends the sample.
#[inline(always)]
pub fn finish(
    profile: &Profile,
    sample: &mut Sample,
    send: impl FnOnce(&Sample, usize) -> Option<()>,
) -> Option<()> {
    for _ in 0..MAX_STEPS {
        if !walk_step(profile, sample) {
            break;
        }
    }
    let hash = mix(sample.walk.hash, u64::from(sample.walk.ending << 2 | sample.walk.running));
    sample.walk.hash = hash;
    let known = profile::known_stack(stack_slot(hash))?;
    let frames = if *known == hash { 0 } else { sample.walk.count as usize };
    let length = offset_of!(Sample, walk.frames) + frames * size_of::<RawFrame>();
    send(sample, length)?;
    *known = hash;
    Some(())
}

/// Returns whether there is more to walk.
#[inline(always)]
pub fn step(vm: &StackLayout, walk: &mut Walk) -> bool {
    let Some(known) = profile::known_frame(walk.cursor().pc) else { return false };
    if !walk.is_over() {
        walk.step(vm, &Target, known);
    }
    !walk.is_over()
}

#[inline(always)]
pub fn count_if_lost(profile: &mut Profile, sent: Option<()>) {
    if sent.is_none() {
        atomics::next(&mut profile.lost_samples);
    }
}
