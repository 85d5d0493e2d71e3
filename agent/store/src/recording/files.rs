//! A recording's files on disk. The agent is root, so it touches only those that it made itself.

use super::{Quota, folder::Folder};
use anyhow::{Context, Result, bail};
use rustix::fs::{Stat, fstat};
use std::{
    collections::VecDeque,
    ffi::OsString,
    fs::File,
    io::{self, Write},
    mem,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub struct Files {
    path: PathBuf,
    /// The option that named them.
    flag: &'static str,
    folder: Folder,
    name: PathBuf,
    newest: File,
    /// The oldest first, each as it was when it was closed.
    rotated: VecDeque<(PathBuf, Stat)>,
    quota: Option<Arc<Quota>>,
    /// What the newest has claimed of that.
    claimed: u64,
}

/// `FILE.N`
pub fn numbered(path: &Path, part: u32) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(format!(".{part}"));
    name.into()
}

pub fn folder_of(path: &Path) -> &Path {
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

/// Fails as a recording to it would.
pub fn check_unused(path: &Path, flag: &str) -> Result<()> {
    let rotated = rotated_parts(path).unwrap_or_default().first().map(|&it| numbered(path, it));
    let found = path.symlink_metadata().is_ok().then(|| path.into()).or(rotated);
    found.map_or(Ok(()), |path| bail!(taken(&path, flag)))
}

/// Any other new file, made and shared as a recording's are.
pub fn create_file(path: &Path) -> Result<File> {
    let name = path.file_name().context("it names a folder")?;
    Ok(Folder::open(folder_of(path))?.create(name.as_ref())?)
}

impl Files {
    pub fn create(path: &Path, flag: &'static str, quota: Option<Arc<Quota>>) -> Result<Self> {
        let is_folder = path.as_os_str().as_bytes().ends_with(b"/") || path.is_dir();
        let name = path.file_name().filter(|_| !is_folder);
        let name = PathBuf::from(
            name.with_context(|| format!("it names a folder; give {flag} a new file"))?,
        );
        let folder = Folder::open(folder_of(path))?;
        if let Some(&part) = rotated_parts(path)?.first() {
            bail!(taken(&numbered(&name, part), flag));
        }
        let (newest, rotated) = (create(&folder, &name, flag)?, VecDeque::new());
        quota.iter().for_each(|quota| quota.open());
        Ok(Self { path: path.into(), flag, folder, name, newest, rotated, quota, claimed: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the quota leaves to one file just now.
    pub fn allowance(&self) -> u64 {
        self.quota.as_ref().map_or(u64::MAX, |quota| quota.file_bytes())
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(quota) = &self.quota {
            quota.claim(&self.folder, bytes.len() as u64)?;
            self.claimed += bytes.len() as u64;
        }
        Ok(self.newest.write_all(bytes)?)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.newest.sync_data()
    }

    /// The newest file becomes `FILE.part`, and an empty one takes its place. At most `keep` remain.
    pub fn rotate(&mut self, part: u32, keep: usize) -> Result<()> {
        let mut renamed = None;
        if let Some(closed) = self.newest_in_place() {
            let name = numbered(&self.name, part);
            // Claims the name, as not every file system can rename without replacing.
            create(&self.folder, &name, self.flag)?;
            self.folder.rename(&self.name, &name)?;
            renamed = Some((name, closed));
        }
        self.rotated.extend(renamed.clone());
        if let Some(quota) = &self.quota {
            quota.open();
            quota.close(renamed, mem::take(&mut self.claimed));
        }
        self.newest = create(&self.folder, &self.name, self.flag)?;
        while self.rotated.len() >= keep
            && let Some((name, closed)) = self.rotated.pop_front()
        {
            self.folder.remove(&name, &closed)?;
            self.quota.iter().for_each(|quota| quota.forget(&name));
        }
        Ok(())
    }

    pub fn discard_newest(&self) -> Result<()> {
        self.folder.remove(&self.name, &fstat(&self.newest)?)
    }

    /// `None` if the user has taken it away.
    fn newest_in_place(&self) -> Option<Stat> {
        fstat(&self.newest).ok().filter(|it| self.folder.is_unchanged(&self.name, it))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if let Some(quota) = &self.quota {
            quota.close(self.newest_in_place().map(|it| (self.name.clone(), it)), self.claimed);
        }
    }
}

fn taken(name: &Path, flag: &str) -> String {
    format!("{name:?} exists, and is never overwritten; move it away, or give {flag} another name")
}

fn create(folder: &Folder, name: &Path, flag: &str) -> Result<File> {
    match folder.create(name) {
        Err(why) if why.kind() == io::ErrorKind::AlreadyExists => bail!(taken(name, flag)),
        file => Ok(file?),
    }
}
