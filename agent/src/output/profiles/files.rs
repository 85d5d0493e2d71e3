//! `--profile-dir`: every profile as a file, when the observation ends.

use super::{Export, Format};
use crate::analysis::{History, Measure, Observatory};
use anyhow::{Context, Result};
use rustix::fs::{Access, access};
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

/// Before the observation, so that none is made in vain.
pub fn check_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).and_then(|()| Ok(access(folder, Access::WRITE_OK)?)).with_context(
        || format!("give --profile-dir a folder that can be written; {folder:?} cannot"),
    )
}

pub fn save(folder: &Path, pid: u32, history: &History) -> Result<()> {
    Encoded::new(pid, history).write(folder)
}

/// If the JVM was attached to. No other JVM's events wait for the disk.
pub fn save_observed(folder: &Path, pid: u32, observatory: &Observatory) -> Result<()> {
    let encoded = observatory.jvms().get(&pid).map(|history| Encoded::new(pid, history));
    encoded.map_or(Ok(()), |encoded| encoded.write(folder))
}

struct Encoded {
    /// Of every file's name.
    start: String,
    files: Vec<(String, Vec<u8>)>,
}

impl Encoded {
    fn new(pid: u32, history: &History) -> Self {
        let start = format!("{pid}-{}", history.observed().0.strftime("%Y%m%dT%H%M%S%.3fZ"));
        let mut files = Vec::new();
        for measure in Measure::ALL {
            let Ok(export) = Export::new(history, measure) else { continue };
            files.extend(Format::ALL.map(|format| {
                (
                    format!("{start}-{}.{}", measure.name(), format.extension()),
                    export.encode(format),
                )
            }));
        }
        Self { start, files }
    }

    fn write(self, folder: &Path) -> Result<()> {
        for (name, bytes) in self.files {
            let path = folder.join(name);
            File::create_new(&path)
                // A part of a profile would pass for the whole.
                .and_then(|mut file| {
                    file.write_all(&bytes).inspect_err(|_| _ = fs::remove_file(&path))
                })
                .with_context(|| format!("cannot write {path:?}"))?;
        }
        log::info!("profiles are in {:?}", folder.join(self.start + "-*"));
        Ok(())
    }
}
