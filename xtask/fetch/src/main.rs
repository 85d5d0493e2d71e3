//! `xtask-fetch PLATFORM/FILE SHA256 FOLDER`. The folder appears whole or not at all.

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use rattler_digest::{Sha256, compute_file_digest};
use std::{env, fs, process::Command};

fn main() -> Result<()> {
    let [_, package, sha256, folder] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: xtask-fetch PLATFORM/FILE SHA256 FOLDER");
    };
    let config = ChannelConfig::default_with_root_dir(env::current_dir()?);
    let url = Channel::from_str("conda-forge", &config)?.base_url.url().join(package)?;
    let (archive, partial) = (format!("{folder}.conda"), format!("{folder}.partial"));
    // A library for TLS would double the time that this takes to build.
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--progress-bar", "--output", &archive, url.as_str()]);
    ensure!(curl.status().context("cannot start curl")?.success(), "the download failed");

    let (digest, file) = (compute_file_digest::<Sha256>(&archive)?, fs::File::open(&archive)?);
    fs::remove_file(archive)?;
    ensure!(
        hex::encode(digest) == *sha256,
        "the download's SHA-256 is not the expected one; try again"
    );
    // A .conda file is a zip of two tarballs: the package's files, and their description.
    let mut zip = zip::ZipArchive::new(file)?;
    let files = zip.file_names().flatten().find(|name| name.starts_with("pkg-"));
    let files = files.context("the package has no files")?.into_owned();
    tar::Archive::new(zstd::Decoder::new(zip.by_name(&files)?)?).unpack(&partial)?;
    Ok(fs::rename(partial, folder)?)
}
