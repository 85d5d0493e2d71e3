//! The Debian package.

use super::{
    Binary, NAME, SUMMARY, VERSION, source,
    tree::{DATE, EPOCH, Tree, gzip, output},
};
use crate::run::workspace;
use anyhow::{Context, Result};
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

pub fn build(binary: &Binary, native: &Path) -> Result<PathBuf> {
    let tree = Tree::new("deb")?;
    let settings = format!("etc/default/{NAME}");
    binary.install(&tree, "usr")?;
    tree.add_help(native, "usr", "vendor-completions")?;
    for (from, to) in [
        (format!("systemd/{NAME}.service"), format!("usr/lib/systemd/system/{NAME}.service")),
        (format!("systemd/{NAME}.env"), settings.clone()),
        ("debian/lintian-overrides".into(), format!("usr/share/lintian/overrides/{NAME}")),
    ] {
        tree.write(&to, source(&format!("deploy/{from}"))?)?;
    }
    let maintainer = maintainer();
    let changelog = format!("usr/share/doc/{NAME}/changelog");
    let entry = format!("{NAME} ({VERSION}) unstable; urgency=medium\n\n  * Version {VERSION}.");
    tree.write(&changelog, format!("{entry}\n\n -- {maintainer}  {DATE}\n"))?;
    gzip(&tree.0.join(changelog))?;

    let in_tree = |script| output(Command::new("sh").args(["-ec", script]).current_dir(&tree.0));
    let sums = in_tree("find usr -type f | LC_ALL=C sort | xargs md5sum")?;
    let kibibytes = in_tree("find . -type f -exec cat {} + | wc -c")?.trim().parse::<u64>()? / 1024;
    let architecture = binary.architecture();
    let control = format!(
        "Package: {NAME}\nVersion: {VERSION}\nArchitecture: {architecture}\n\
         Maintainer: {maintainer}\nInstalled-Size: {kibibytes}\nSection: admin\nPriority: optional\n\
         Description: {SUMMARY}\n \
         Shows the pauses, heap, allocation sites, leaks and hot methods of running\n \
         HotSpot JVMs, in a browser, a terminal or Prometheus. It uses eBPF, so a JVM\n \
         needs no restart, flag or Java agent.\n"
    );
    tree.write("DEBIAN/control", control)?;
    tree.write("DEBIAN/md5sums", sums)?;
    tree.write("DEBIAN/conffiles", format!("/{settings}\n"))?;
    for script in ["postinst", "prerm", "postrm"] {
        tree.copy(&workspace().join("deploy/debian").join(script), &format!("DEBIAN/{script}"))?;
    }
    tree.settle_modes()?;

    let package = binary.folder.join(format!("{NAME}_{VERSION}_{architecture}.deb"));
    let mut dpkg = Command::new("dpkg-deb");
    dpkg.args(["--root-owner-group", "-Zgzip", "--build"]).arg(&tree.0).arg(&package);
    output(dpkg.env("SOURCE_DATE_EPOCH", EPOCH)).context("the .deb needs dpkg-deb")?;
    Ok(package)
}

/// Whoever builds it, by Debian's own variables. The project has no address.
fn maintainer() -> String {
    let name = env::var("DEBFULLNAME").unwrap_or("The GC Observatory authors".into());
    format!("{name} <{}>", env::var("DEBEMAIL").unwrap_or("nobody@example.invalid".into()))
}
