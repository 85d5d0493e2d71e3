//! `xtask-fetch PLATFORM/FILE SHA256 FOLDER`. The folder appears whole or not at all.

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use std::{env, fs, io, path::Path};
use ureq::tls::{RootCerts, TlsConfig};

fn main() -> Result<()> {
    let [_, package, sha256, folder] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: xtask-fetch PLATFORM/FILE SHA256 FOLDER");
    };
    let config = ChannelConfig::default_with_root_dir(env::current_dir()?);
    let url = Channel::from_str("conda-forge", &config)?.base_url.url().join(package)?;
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let client = ureq::Agent::config_builder().tls_config(tls).build().new_agent();
    let body = client.get(url.as_str()).call()?.into_body();

    let (archive, partial) = (format!("{folder}.conda"), format!("{folder}.partial"));
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?;
    let progress = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
    io::copy(&mut progress.wrap_read(body.into_reader()), &mut fs::File::create(&archive)?)?;
    progress.finish_and_clear();

    let unpacked =
        rattler_package_streaming::fs::extract_conda(Path::new(&archive), Path::new(&partial))?;
    fs::remove_file(archive)?;
    if hex::encode(unpacked.sha256) != *sha256 {
        fs::remove_dir_all(partial)?;
        bail!("the download's SHA-256 is not the expected one; try again");
    }
    Ok(fs::rename(partial, folder)?)
}
