//! The folder of incidents, kept under a limit. Their names tell them from all other files.

use super::folder::Folder;
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use jiff::{Timestamp, civil::DateTime};
use rustix::fs::{Access, FileType, Stat, access, fstat};
use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";
const EXTENSIONS: [&str; 2] = ["gcr", "html"];

pub struct Archive {
    path: PathBuf,
    folder: Folder,
    limit: u64,
}

impl Archive {
    /// Makes the folder if there is none.
    pub fn open(path: &Path, limit: u64) -> Result<Self> {
        let folder = Folder::open_or_make(path)?;
        access(path, Access::WRITE_OK)?;
        Ok(Self { path: path.into(), folder, limit })
    }

    /// `cause` is of small letters and `_`. Returns the path of the recording, and of the page.
    pub fn save(
        &mut self,
        pid: u32,
        cause: &str,
        recording: &[u8],
        page: &str,
    ) -> Result<[PathBuf; 2]> {
        // Someone has cleared up.
        if self.folder.is_deleted() {
            self.folder = Folder::open_or_make(&self.path)?;
        }
        let stem = format!("incident-{}-{pid}-{cause}", Timestamp::now().strftime(TIME));
        let names = EXTENSIONS.map(|extension| PathBuf::from(format!("{stem}.{extension}")));
        self.make_room((recording.len() + page.len()) as u64)?;
        for (name, bytes) in names.iter().zip([recording, page.as_bytes()]) {
            self.write(name, bytes).with_context(|| format!("cannot write {name:?}"))?;
        }
        Ok(names.map(|name| self.path.join(name)))
    }

    /// Deletes nothing unless that is enough.
    fn make_room(&self, bytes: u64) -> Result<()> {
        let size = ByteSize(bytes).display().iec_short();
        ensure!(bytes <= self.limit, "it takes {size}, which is over --incident-limit; raise that");
        let size_of = |files: &[(PathBuf, Stat)]| -> u64 {
            files.iter().map(|(_, stat)| stat.st_size.unsigned_abs()).sum()
        };
        let incidents = self.incidents()?;
        let kept = incidents.values().map(|it| size_of(it)).fold(0, u64::saturating_add);
        let (excess, mut freed) = (kept.saturating_sub(self.limit - bytes), 0u64);
        let oldest = Vec::from_iter(incidents.into_values().take_while(|files| {
            let is_needed = freed < excess;
            freed = freed.saturating_add(if is_needed { size_of(files) } else { 0 });
            is_needed
        }));
        self.folder.check_room(bytes.saturating_sub(freed))?;
        oldest.iter().flatten().try_for_each(|(name, stat)| self.folder.remove(name, stat))
    }

    /// The files of each, earlier runs' too, the oldest first.
    fn incidents(&self) -> Result<BTreeMap<String, Vec<(PathBuf, Stat)>>> {
        let mut incidents = BTreeMap::<_, Vec<_>>::new();
        for name in self.folder.names()? {
            if let Some(stem) = stem_of_incident(&name)
                && let Some(stat) = self.folder.stat(&name)
                && FileType::from_raw_mode(stat.st_mode).is_file()
            {
                incidents.entry(stem.into()).or_default().push((name, stat));
            }
        }
        Ok(incidents)
    }

    fn write(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = self.folder.create(name)?;
        // The host may be about to go the way of the JVM.
        let written = file.write_all(bytes).and_then(|()| file.sync_data());
        if written.is_err() {
            self.folder.remove(name, &fstat(&file)?)?;
        }
        Ok(written?)
    }
}

fn stem_of_incident(name: &Path) -> Option<&str> {
    let (stem, extension) = name.to_str()?.rsplit_once('.')?;
    let ["incident", time, pid, cause] = Vec::from_iter(stem.split('-'))[..] else { return None };
    let is_one = EXTENSIONS.contains(&extension)
        && DateTime::strptime(TIME, time).is_ok()
        && pid.parse::<u32>().is_ok()
        && cause.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    is_one.then_some(stem)
}
