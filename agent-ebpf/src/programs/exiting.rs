//! Notes how a JVM's threads end. The last one ends as the process does.

use crate::{
    profile::{self, own_task, read_kernel},
    sampling::running_jvm,
};

#[inline(always)]
pub fn thread() -> Option<()> {
    let (exit, task) = (&mut profile::profile(running_jvm()?.0)?.exit, own_task());
    let code = read_kernel(task + exit.code_field)? as u32;
    let shared = read_kernel(task + exit.signal_field)?;
    // A thread that ends by itself has 0, and may be slower than those that end with the process.
    if code != 0 {
        exit.code = code;
    }
    if read_kernel(shared + exit.victim_field)? != 0 {
        exit.is_oom_victim = 1;
    }
    exit.has_ended_thread = 1;
    Some(())
}
