//! `--profile-dir`: every profile as a file, when the observation ends.

use super::{Export, Format};
use crate::analysis::{History, Measure};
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
    let start = format!("{pid}-{}", history.observed().0.strftime("%Y%m%dT%H%M%S%.3fZ"));
    for measure in Measure::ALL {
        let Ok(export) = Export::new(history, measure) else { continue };
        for format in Format::ALL {
            let path = folder.join(format!("{start}-{}.{}", measure.name(), format.extension()));
            File::create_new(&path)
                .and_then(|mut file| file.write_all(&export.encode(format)))
                .with_context(|| format!("cannot write {path:?}"))?;
        }
    }
    log::info!("profiles are in {:?}", folder.join(start + "-*"));
    Ok(())
}
