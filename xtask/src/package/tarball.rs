//! The tarball: one folder, laid out for /usr/local.

use super::{
    Binary, NAME, VERSION, source,
    tree::{Tree, gzip},
};
use anyhow::Result;
use std::path::{Path, PathBuf};

pub fn build(binary: &Binary, native: &Path) -> Result<PathBuf> {
    let (tree, top) = (Tree::new("tarball")?, format!("{NAME}-{VERSION}-{}-linux", binary.machine));
    binary.install(&tree, &top)?;
    tree.add_help(native, &top, "site-functions")?;
    let unit = source(&format!("deploy/systemd/{NAME}.service"))?;
    let unit = unit.replace("/usr/bin/agent", "/usr/local/bin/agent");
    tree.write(&format!("{top}/lib/systemd/system/{NAME}.service"), unit)?;
    let settings = source(&format!("deploy/systemd/{NAME}.env"))?;
    tree.write(&format!("{top}/share/doc/{NAME}/{NAME}.env"), settings)?;

    let archive = binary.folder.join(format!("{top}.tar"));
    tree.tar(&[&top], &archive)?;
    gzip(&archive)
}
