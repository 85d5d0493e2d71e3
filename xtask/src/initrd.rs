//! A first file system, for a kernel that has the drivers for its disk only as modules.

use crate::run::Run;
use anyhow::{Context, Result};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

/// Of Debian's Linux 5.10, each after those that it needs.
const MODULES: &str = "crct10dif_common crct10dif_generic crc-t10dif t10-pi nvme-core nvme \
    crc32c_generic crc16 mbcache jbd2 ext4";

/// `kernel` is the folder of its package, and `root` that of the guest's files. Returns the archive.
pub fn make(kernel: &Path, root: &Path) -> Result<PathBuf> {
    let (folder, busybox) = (root.with_file_name("first"), root.join("usr/bin/busybox"));
    fs::create_dir_all(folder.join("disk"))?;
    fs::create_dir_all(folder.join("dev"))?;
    fs::copy(&busybox, folder.join("busybox"))?;
    for module in MODULES.split(' ').map(|name| format!("{name}.ko")) {
        fs::copy(find(kernel, &module)?, folder.join(module))?;
    }
    let init = format!(
        "#!/busybox sh
        for module in {MODULES}; do /busybox insmod /$module.ko; done
        /busybox mount -t devtmpfs dev /dev
        until [ -e /dev/nvme0n1 ]; do /busybox sleep 0.1; done
        /busybox mount -t ext4 /dev/nvme0n1 /disk
        exec /busybox switch_root /disk /init\n"
    );
    fs::write(folder.join("init"), init)?;
    fs::set_permissions(folder.join("init"), fs::Permissions::from_mode(0o755))?;
    let mut pack = Command::new("sh");
    pack.args(["-c", r#"find . | "$0" cpio -o -H newc >../initrd"#]).arg(busybox);
    pack.current_dir(&folder).run()?;
    Ok(root.with_file_name("initrd"))
}

/// A file of a kernel's package, by a pattern for its name.
pub fn find(kernel: &Path, name: &str) -> Result<PathBuf> {
    let found = Command::new("find").arg(kernel).args(["-name", name]).output()?.stdout;
    let first = String::from_utf8(found)?.lines().next().map(PathBuf::from);
    first.with_context(|| format!("Debian's package has no {name}"))
}
