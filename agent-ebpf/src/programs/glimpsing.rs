//! Catches a thread as it makes an object, of which the VM may never show the like.

use crate::{
    allocating, atomics,
    kernel::Target,
    profile, registers,
    sampling::{begin, count_if_lost, running_jvm},
};
use agent_ebpf::{
    Peek,
    sample::record_kind,
    shape::{Shape, ShapeLayout},
    weigh::Draw,
};

/// Takes the thread's newest object, if that is in a register. The agent tells whether the code
/// that runs has made it.
#[inline(always)]
pub fn tick() -> Option<()> {
    let (target, thread_id) = running_jvm()?;
    let profile = profile::profile(target)?;
    atomics::next(&mut profile.thread_ticks);
    let ((registers, thread), vm) = (registers::user(), &profile.stack);
    let is_compiled =
        vm.code.heap_of(registers.pc).is_some() && !vm.code.interpreter.contains(registers.pc);
    (is_compiled && vm.thread_id(&Target, thread) == Some(thread_id)).then_some(())?;
    let top = Target.at(thread, profile.shapes.buffer_top)?;
    let mut shape = Shape::default();
    let object = newest(&profile.shapes, top, &mut shape);
    (object != 0).then_some(())?;

    let sent = profile::with_scratch(record_kind::TIMER, |sample| {
        begin(sample, record_kind::GLIMPSE, target);
        let (header, weight) = (&mut sample.header, profile.throttle.interval());
        (header.object, header.class, header.size) = (object, shape.class, shape.size);
        (header.thread, header.weight) = (thread, weight);
        sample.walk.begin_interrupted(&profile.stack, &Target, thread, &registers);
        allocating::send_and_follow(profile, sample, &Draw::new(weight, profile::random()))
    });
    count_if_lost(profile, sent);
    sent
}

/// 0 if it is in no register. Inlined, an old verifier would check the walk once for each register.
#[inline(never)]
fn newest(vm: &ShapeLayout, top: u64, shape: &mut Shape) -> u64 {
    let mut is_newest = |&object: &u64| vm.newest(&Target, object, top).map(|it| *shape = it);
    registers::general().find(|object| is_newest(object).is_some()).unwrap_or(0)
}
