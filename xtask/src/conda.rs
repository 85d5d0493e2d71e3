//! Fixed packages from conda-forge, unpacked into the cache with no conda client.

use crate::{
    cargo_command::cache_dir,
    debian,
    run::{Run, cargo, step},
    target_dir,
};
use anyhow::{Context, Result};
use std::{fs, path::PathBuf, process::Command, sync::OnceLock};

pub struct Package {
    pub platform: &'static str,
    pub name: &'static str,
    pub sha256: &'static str,
}

impl Package {
    pub fn folder(&self) -> PathBuf {
        cache_dir().join(self.name)
    }

    /// The folder that holds the package's files.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let Self { platform, name, sha256 } = self;
        let folder = self.folder();
        if !folder.exists() {
            step(&format!("Fetching {name} from conda-forge"));
            fs::create_dir_all(cache_dir())?;
            Command::new(fetcher()?)
                .args([&format!("{platform}/{name}.conda"), *sha256])
                .arg(&folder)
                .run()
                .with_context(|| format!("cannot fetch {name}"))?;
        }
        Ok(folder)
    }
}

/// Only the first call starts cargo, so later ones do not wait for another build's lock.
pub fn fetcher() -> Result<PathBuf> {
    static BUILT: OnceLock<()> = OnceLock::new();
    if BUILT.get().is_none() {
        debian::program("curl")?;
        cargo("build").arg("--package=xtask-fetch").run()?;
        BUILT.get_or_init(|| ());
    }
    Ok(target_dir().join("debug/xtask-fetch"))
}
