//! A folder that the agent writes to. It is root, so it follows no link and overwrites nothing.

use super::files::folder_of;
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use rustix::{
    fs::{self, AtFlags, Dir, Gid, Mode, OFlags, Stat, Uid},
    io::Errno,
};
use std::{
    env,
    ffi::OsStr,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

/// The floor of free space is this part of the disk, and at most so many bytes.
const FLOOR: (u64, u64) = (20, 1 << 30);

/// Held open, so that moving or replacing the folder leads nowhere else.
pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        folder.map(Self).with_context(|| format!("cannot open the folder {path:?}"))
    }

    /// A new one is the sudo user's wherever a new file would be, so that they can empty it.
    pub fn open_or_make(path: &Path) -> Result<Self> {
        let Some(name) = path.file_name().filter(|_| path.symlink_metadata().is_err()) else {
            return Self::open(path);
        };
        let parent = Self::open_or_make(folder_of(path))?;
        match fs::mkdirat(&parent.0, name, Mode::from_raw_mode(0o755)) {
            // Another agent was quicker.
            Err(Errno::EXIST) => return Self::open(path),
            made => made?,
        }
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let made = Self(fs::openat(&parent.0, name, flags, Mode::empty())?);
        // The folder's owner could have put another in its place meanwhile.
        if let Some((user, group)) = sudo_user()
            && parent.is_open_to(user)?
            && made.names()?.iter().all(|it| it.file_name().is_none())
            && let Err(why) = fs::fchown(&made.0, Some(user), Some(group))
        {
            log::warn!("the user who ran sudo may be unable to empty {path:?}: {why}");
        }
        Ok(made)
    }

    pub fn is_deleted(&self) -> bool {
        fs::fstat(&self.0).is_ok_and(|it| it.st_nlink == 0)
    }

    pub fn create(&self, name: &Path) -> io::Result<File> {
        let flags =
            OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(fs::openat(&self.0, name, flags, Mode::RUSR | Mode::WUSR)?);
        if let Err(why) = self.share_with_sudo_user(&file) {
            log::warn!("the user who ran sudo may be unable to read {name:?}: {why}");
        }
        Ok(file)
    }

    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub fn names(&self) -> io::Result<Vec<PathBuf>> {
        let name = |entry: fs::DirEntry| OsStr::from_bytes(entry.file_name().to_bytes()).into();
        Dir::read_from(&self.0)?.map(|entry| Ok(name(entry?))).collect()
    }

    /// Of a link itself.
    pub fn stat(&self, name: &Path) -> Option<Stat> {
        fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).ok()
    }

    /// A deleted file's inode number is soon another's, so that alone does not tell.
    pub fn is_unchanged(&self, name: &Path, made: &Stat) -> bool {
        let marks = |it: &Stat| (it.st_dev, it.st_ino, it.st_size, it.st_mtime, it.st_mtime_nsec);
        self.stat(name).is_some_and(|found| marks(&found) == marks(made))
    }

    /// Spares whatever has taken its place.
    pub fn remove(&self, name: &Path, made: &Stat) -> Result<()> {
        if self.is_unchanged(name, made) {
            fs::unlinkat(&self.0, name, AtFlags::empty())
                .with_context(|| format!("cannot delete {name:?}"))?;
        }
        Ok(())
    }

    /// Fails if so many more bytes would leave the disk's other users too little.
    pub fn check_room(&self, bytes: u64) -> Result<()> {
        let disk = fs::fstatvfs(&self.0)?;
        let [size, free] =
            [disk.f_blocks, disk.f_bavail].map(|it| it.saturating_mul(disk.f_frsize));
        let floor = (size / FLOOR.0).min(FLOOR.1);
        // Some file systems tell no size.
        ensure!(
            size == 0 || free >= floor.saturating_add(bytes),
            "No space left on its disk above the {} that are kept free; make room there",
            ByteSize(floor).display().iec_short()
        );
        Ok(())
    }

    fn share_with_sudo_user(&self, file: &File) -> io::Result<()> {
        let Some((user, group)) = sudo_user() else { return Ok(()) };
        if self.is_open_to(user)? {
            Ok(fs::fchown(file, Some(user), Some(group))?)
        } else {
            fs::fchown(file, None, Some(group))?;
            Ok(fs::fchmod(file, Mode::RUSR | Mode::WUSR | Mode::RGRP)?)
        }
    }

    /// To own a file in a folder such as /etc would give a user more than sudo did.
    fn is_open_to(&self, user: Uid) -> io::Result<bool> {
        let stat = fs::fstat(&self.0)?;
        Ok(stat.st_uid == user.as_raw() || Mode::from_raw_mode(stat.st_mode).contains(Mode::WOTH))
    }
}

fn sudo_user() -> Option<(Uid, Gid)> {
    let id = |name| env::var(name).ok()?.parse().ok().filter(|&id| id != u32::MAX);
    let ids = (Uid::from_raw(id("SUDO_UID")?), Gid::from_raw(id("SUDO_GID")?));
    rustix::process::geteuid().is_root().then_some(ids)
}
