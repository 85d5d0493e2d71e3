//! `--profile-dir`: every profile as a file, when the observation ends.

use super::{Export, Format};
use anyhow::{Context, Result};
use rustix::fs::{Access, access};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};
use store::{History, Measure};

/// Before the observation, so that none is made in vain.
pub fn check_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).and_then(|()| Ok(access(folder, Access::WRITE_OK)?)).with_context(
        || format!("give --profile-dir a folder that can be written; {folder:?} cannot"),
    )
}

pub fn save(folder: &Path, history: &History) -> Result<()> {
    let whole = history.whole();
    let start =
        format!("{}-{}", history.pid(), whole.coverage().since.strftime("%Y%m%dT%H%M%S%.3fZ"));
    for export in Measure::ALL.into_iter().filter_map(|it| Export::new(&whole, it).ok()) {
        for format in Format::ALL {
            let name = format!("{start}-{}.{}", export.measure.name(), format.extension());
            let path = folder.join(name);
            write_new(&export, format, &path).with_context(|| format!("cannot write {path:?}"))?;
        }
    }
    log::info!("profiles are in {:?}", folder.join(start + "-*"));
    Ok(())
}

pub fn write_new(export: &Export, format: Format, path: &Path) -> io::Result<()> {
    let mut file = BufWriter::new(File::create_new(path)?);
    let written = export.write(format, &mut file).and_then(|()| file.flush());
    // A part of a profile would pass for the whole.
    written.inspect_err(|_| _ = fs::remove_file(path))
}
