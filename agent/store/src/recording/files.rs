//! A recording's files on disk. The agent is root, so it touches only those that it made itself.

use anyhow::{Context, Result, bail, ensure};
use rustix::{
    fs::{self, AtFlags, Gid, Mode, OFlags, Stat, Uid},
    io::Errno,
};
use std::{
    collections::VecDeque,
    env,
    ffi::OsString,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

pub struct Files {
    path: PathBuf,
    /// Held open, so that moving or replacing the folder leads nowhere else.
    folder: OwnedFd,
    name: PathBuf,
    pub newest: File,
    /// The oldest first, each as it was when it was closed.
    rotated: VecDeque<(PathBuf, Stat)>,
}

/// `FILE.N`
pub fn numbered(path: &Path, part: u32) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(format!(".{part}"));
    name.into()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Each N for which `FILE.N` exists, in order.
pub fn rotated_parts(path: &Path) -> io::Result<Vec<u32>> {
    let (own, mut parts) = (Path::new(path.file_name().unwrap_or_default()), Vec::new());
    for entry in folder_of(path).read_dir()? {
        let name = PathBuf::from(entry?.file_name());
        let part = name.extension().and_then(|number| number.to_str()?.parse().ok());
        parts.extend(part.filter(|&part| part > 0 && numbered(own, part) == name));
    }
    parts.sort_unstable();
    Ok(parts)
}

impl Files {
    pub fn create(path: &Path) -> Result<Self> {
        let is_folder = path.as_os_str().as_bytes().ends_with(b"/") || path.is_dir();
        let name = path.file_name().filter(|_| !is_folder);
        let name = PathBuf::from(name.context("it names a folder; give --record a new file")?);
        let folder = fs::open(folder_of(path), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("cannot open the folder {:?}", folder_of(path)))?;
        if let Some(&part) = rotated_parts(path)?.first() {
            bail!(taken(&numbered(&name, part)));
        }
        let newest = create(&folder, &name)?;
        Ok(Self { path: path.into(), folder, name, newest, rotated: VecDeque::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The newest file becomes `FILE.part`, and an empty one takes its place. At most `keep` remain.
    pub fn rotate(&mut self, part: u32, keep: usize) -> Result<()> {
        let closed = fs::fstat(&self.newest)?;
        // The user may have taken it away.
        if self.is_own(&self.name, &closed) {
            let name = numbered(&self.name, part);
            // Claims the name, as not every file system can rename without replacing.
            create(&self.folder, &name)?;
            fs::renameat(&self.folder, &self.name, &self.folder, &name)?;
            self.rotated.push_back((name, closed));
        }
        self.newest = create(&self.folder, &self.name)?;
        while self.rotated.len() >= keep
            && let Some((name, closed)) = self.rotated.pop_front()
        {
            self.remove(&name, &closed)?;
        }
        Ok(())
    }

    pub fn discard_newest(&self) -> Result<()> {
        self.remove(&self.name, &fs::fstat(&self.newest)?)
    }

    fn remove(&self, name: &Path, made: &Stat) -> Result<()> {
        if self.is_own(name, made) {
            fs::unlinkat(&self.folder, name, AtFlags::empty())
                .with_context(|| format!("cannot delete {name:?}"))?;
        }
        Ok(())
    }

    /// A deleted file's inode number is soon another's, so that alone does not tell.
    fn is_own(&self, name: &Path, made: &Stat) -> bool {
        let marks = |it: &Stat| (it.st_dev, it.st_ino, it.st_size, it.st_mtime, it.st_mtime_nsec);
        fs::statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|found| marks(&found) == marks(made))
    }
}

fn taken(name: &Path) -> String {
    format!(
        "{name:?} exists, and is never overwritten; move it away, or give --record another name"
    )
}

fn create(folder: &OwnedFd, name: &Path) -> Result<File> {
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR);
    ensure!(!matches!(file, Err(Errno::EXIST)), taken(name));
    let file = File::from(file?);
    if let Err(why) = share_with_sudo_user(folder, &file) {
        log::warn!("the user who ran sudo may be unable to read {name:?}: {why}");
    }
    Ok(file)
}

fn share_with_sudo_user(folder: &OwnedFd, file: &File) -> io::Result<()> {
    let id = |name| env::var(name).ok()?.parse().ok().filter(|&id| id != u32::MAX);
    let is_root = rustix::process::geteuid().is_root();
    let (Some(user), Some(group), true) = (id("SUDO_UID"), id("SUDO_GID"), is_root) else {
        return Ok(());
    };
    let (folder, group) = (fs::fstat(folder)?, Some(Gid::from_raw(group)));
    // To own a file in a folder such as /etc would give that user more than sudo did.
    if folder.st_uid == user || Mode::from_raw_mode(folder.st_mode).contains(Mode::WOTH) {
        Ok(fs::fchown(file, Some(Uid::from_raw(user)), group)?)
    } else {
        fs::fchown(file, None, group)?;
        Ok(fs::fchmod(file, Mode::RUSR | Mode::WUSR | Mode::RGRP)?)
    }
}
