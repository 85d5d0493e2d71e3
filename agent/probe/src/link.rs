//! Probes that are on, and how they go on and come off whole even if the agent is killed.
//!
//! The kernel patches the JVM's code in the task that makes or closes a link, and gives up when that
//! task has a SIGKILL pending. The breakpoints then stay for as long as the JVM runs. So none of the
//! agent's threads makes a link of several probes, or is the last to close any link.
#![allow(unsafe_code)]

use super::{
    bpf,
    vfork::{self, Child, Descriptors},
};
use anyhow::{Context, Result};
use aya::programs::{links::FdLink, uprobe::UProbeLink};
use aya_obj::generated::{bpf_attr, bpf_cmd};
use parking_lot::Mutex;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use std::{
    ffi::c_uint,
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsFd, IntoRawFd, OwnedFd},
        unix::net::UnixDatagram,
    },
};

const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

/// A new process has a copy of every link for a moment, which must not become the last.
static HANDING_OVER: Mutex<()> = Mutex::new(());

/// Its probes stay on until it is dropped, and their last hit is over when that returns.
pub struct Link(Option<OwnedFd>);

impl Link {
    /// # Safety
    ///
    /// The request's pointers have to be good for `BPF_LINK_CREATE`.
    pub unsafe fn create(request: &mut bpf_attr) -> Result<Self> {
        // SAFETY: the job is one system call, whose pointers are good by the caller's promise.
        let (made, _child) = unsafe {
            vfork::run(Descriptors::Shared, || bpf::create(bpf_cmd::BPF_LINK_CREATE, request))
        }
        .context("cannot start the process that puts probes on")?;
        Ok(Self(Some(made.context("the process that puts probes on was killed")??)))
    }

    /// It has one probe, which has gone on whole or not at all.
    pub fn adopt(link: UProbeLink) -> Result<Self> {
        // aya keeps its descriptor to itself.
        let link = FdLink::try_from(link)?;
        Ok(Self(Some(bpf::open_link(link.info()?.id())?)))
    }
}

/// A perf event with one probe, on a kernel that has no links for those.
impl From<OwnedFd> for Link {
    fn from(event: OwnedFd) -> Self {
        Self(Some(event))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // If that fails the link has been closed here, which only a kill at that moment can spoil.
        if let Some(Err(error)) = self.0.take().map(hand_over) {
            log::debug!("took probes off without a process of their own: {error}");
        }
    }
}

/// Leaves the only descriptor of the link with a process that is dying, which no signal can disturb.
fn hand_over(link: OwnedFd) -> io::Result<Child> {
    let _alone = HANDING_OVER.lock();
    let (sender, receiver) = UnixDatagram::pair()?;
    send(link, &sender)?;
    let keep_only_the_link = || {
        let link = receive(&receiver)?.into_raw_fd() as c_uint;
        let below = link.checked_sub(1).map(|last| (0, last));
        for (first, last) in below.into_iter().chain([(link + 1, c_uint::MAX)]) {
            // SAFETY: these are the process's own copies, and it uses none after this.
            unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) };
        }
        Some(())
    };
    // SAFETY: the job makes only system calls, with buffers on its stack.
    Ok(unsafe { vfork::run(Descriptors::Copied, keep_only_the_link) }?.1)
}

/// The socket holds the link from here on.
fn send(link: OwnedFd, socket: &UnixDatagram) -> io::Result<()> {
    let (mut space, links) = ([MaybeUninit::uninit(); ONE_DESCRIPTOR], [link.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&links));
    Ok(sendmsg(socket, &[], &mut control, SendFlags::empty()).map(drop)?)
}

fn receive(socket: &UnixDatagram) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [], &mut control, RecvFlags::DONTWAIT).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut links) => links.next(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{io::Read, os::unix::net::UnixStream, thread};

    /// Each descriptor is closed by the time its own drop returns, whatever others are dropped then.
    #[test]
    fn dropping_closes_that_descriptor_and_no_other() {
        let one_after_another = || {
            for _ in 0..50 {
                let (near, mut far) = UnixStream::pair().unwrap();
                far.set_nonblocking(true).unwrap();
                let link = Link(Some(near.into()));
                assert_eq!(far.read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
                drop(link);
                assert_eq!(far.read(&mut [0]).unwrap(), 0);
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(one_after_another))));
    }
}
