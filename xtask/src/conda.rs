//! Fixed packages from conda-forge, unpacked into the cache with no conda client.

use crate::{cargo_command::cache_dir, run::step};
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use std::{fs, io, path::PathBuf};
use ureq::tls::{RootCerts, TlsConfig};

pub struct Package {
    pub platform: &'static str,
    pub name: &'static str,
    pub sha256: &'static str,
}

impl Package {
    /// The folder that holds the package's files.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let folder = cache_dir().join(self.name);
        if !folder.exists() {
            let fetched = self.fetch().with_context(|| format!("cannot fetch {}", self.name))?;
            fs::rename(fetched, &folder)?;
        }
        Ok(folder)
    }

    fn fetch(&self) -> Result<PathBuf> {
        step(&format!("Fetching {} from conda-forge", self.name));
        fs::create_dir_all(cache_dir())?;
        let config = ChannelConfig::default_with_root_dir(cache_dir());
        let channel = Channel::from_str("conda-forge", &config)?.base_url;
        let url = channel.url().join(&format!("{}/{}.conda", self.platform, self.name))?;
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let client = ureq::Agent::config_builder().tls_config(tls).build().new_agent();
        let body = client.get(url.as_str()).call()?.into_body();

        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?;
        let progress = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
        let archive = cache_dir().join(format!("{}.conda", self.name));
        io::copy(&mut progress.wrap_read(body.into_reader()), &mut fs::File::create(&archive)?)?;
        progress.finish_and_clear();

        let partial = cache_dir().join(format!("{}.partial", self.name));
        let digest = rattler_package_streaming::fs::extract_conda(&archive, &partial)?.sha256;
        fs::remove_file(archive)?;
        if hex::encode(digest) != self.sha256 {
            fs::remove_dir_all(&partial)?;
        }
        ensure!(partial.exists(), "the download's SHA-256 is not the expected one; try again");
        Ok(partial)
    }
}
