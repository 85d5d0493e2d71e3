//! Fixed packages from conda-forge, unpacked into the cache with no conda client.

use crate::{
    cargo_command::cache_dir,
    run::{Run, cargo, step},
};
use anyhow::{Context, Result};
use std::{fs, path::PathBuf};

pub struct Package {
    pub platform: &'static str,
    pub name: &'static str,
    pub sha256: &'static str,
}

impl Package {
    /// The folder that holds the package's files.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let Self { platform, name, sha256 } = self;
        let folder = cache_dir().join(name);
        if !folder.exists() {
            step(&format!("Fetching {name} from conda-forge"));
            fs::create_dir_all(cache_dir())?;
            cargo("run")
                .args(["--package=xtask-fetch", &format!("{platform}/{name}.conda"), sha256])
                .arg(&folder)
                .run()
                .with_context(|| format!("cannot fetch {name}"))?;
        }
        Ok(folder)
    }
}
