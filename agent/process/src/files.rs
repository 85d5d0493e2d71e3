//! Opens files that a target chose.

use anyhow::{Result, ensure};
use rustix::fs::{FileType, FsWord, Mode, OFlags, fstat, fstatfs, open};
use std::{
    fs::File,
    os::fd::{AsRawFd, OwnedFd},
};

const FUSE: FsWord = 0x6573_5546;

/// `found` is an `O_PATH` descriptor, so that the file is looked at before it is opened: to open a
/// FIFO, a device or one of the kernel's own files may block, or do something.
pub fn open_regular(found: OwnedFd) -> Result<File> {
    let (status, system) = (fstat(&found)?, fstatfs(&found)?);
    // The kernel's take no room. A FUSE server may just not say.
    let is_kernels = status.st_blocks == 0 && system.f_blocks == 0 && system.f_type != FUSE;
    ensure!(FileType::from_raw_mode(status.st_mode).is_file() && !is_kernels, "not a regular file");
    // Otherwise an owner who holds a lease makes this wait for 45 s.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(open(format!("/proc/self/fd/{}", found.as_raw_fd()), flags, Mode::empty())?.into())
}
