//! A few system calls in a process of their own, which a `kill -9` of the agent does not reach.
//!
//! The process shares the agent's memory, so starting it copies none. It ends by SIGKILL: one that
//! is dying of a signal gets no further signals while the kernel closes its descriptors.
#![allow(unsafe_code)]

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid},
};
use std::{
    ffi::{c_int, c_void},
    io, mem, ptr,
};

const STACK_BYTES: usize = 64 << 10;

pub enum Descriptors {
    Shared,
    Copied,
}

/// Dropping it waits until the process has closed its descriptors.
pub struct Child(Pid);

/// Returns when the job is done. Its result is `None` if the process was killed before that.
///
/// # Safety
///
/// The job can be cut off anywhere while the agent goes on, and has a small stack. So it must not
/// allocate, lock or panic.
pub unsafe fn run<T>(
    descriptors: Descriptors,
    mut job: impl FnMut() -> T,
) -> io::Result<(Option<T>, Child)> {
    let mut result = None;
    let mut work: &mut dyn FnMut() = &mut || result = Some(job());
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = match descriptors {
        Descriptors::Shared => libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES,
        Descriptors::Copied => libc::CLONE_VM | libc::CLONE_VFORK,
    };
    let pid = without_signals(|| {
        // SAFETY: this thread sleeps until the process has left the memory, so `work` and the stack
        // outlive their use, and nothing else uses this thread's locals meanwhile.
        match unsafe { libc::clone(enter, top.cast(), flags, ptr::from_mut(&mut work).cast()) } {
            pid @ 1.. => Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData.into()),
            _ => Err(io::Error::last_os_error()),
        }
    })?;
    Ok((result, Child(pid)))
}

extern "C" fn enter(work: *mut c_void) -> c_int {
    // SAFETY: `run` passes a pointer of this type, and does not use it until the process ends.
    (unsafe { &mut *work.cast::<&mut dyn FnMut()>() })();
    let _ = kill_process(getpid(), Signal::KILL);
    1
}

/// The process inherits the mask, and so runs none of the agent's handlers on a Ctrl-C.
fn without_signals<T>(act: impl FnOnce() -> T) -> T {
    // SAFETY: a set of signals is plain bits, and each pointer is to one.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        let result = act();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
        result
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Its end sends no SIGCHLD, and such a child is awaited only on request.
        let any_child = WaitOptions::from_bits_retain(libc::__WALL as u32);
        let _ = retry_on_intr(|| waitpid(Some(self.0), any_child));
    }
}
