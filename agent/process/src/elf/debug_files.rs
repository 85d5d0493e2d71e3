//! Finds a stripped library's symbols, where JDK builds, distributions and debuginfod put them.

use super::{Symbols, parse};
use crate::{Mapping, Process, files::open_regular};
use anyhow::{Result, ensure};
use rustix::fs::{Mode, OFlags, open};
use std::{
    env,
    ffi::{CStr, OsStr},
    fs::File,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

const DEBUG_ROOT: &str = "/usr/lib/debug";
/// A checksum takes the whole file. That of a real libjvm has up to 600 MiB.
const MAX_CHECKED_MIB: u64 = 1024;

/// From the section `.gnu_debuglink`: a file's name, and then its CRC-32.
pub fn link(section: &[u8]) -> Option<(PathBuf, u32)> {
    let name = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(section).ok()?.to_bytes()));
    Some((name.file_name()?.into(), u32::from_le_bytes(*section.last_chunk()?)))
}

impl Symbols {
    /// Looks first as the JVM sees the files, and then on the agent's side, so that a container's
    /// image need not change. A file has to be of this very build.
    pub fn add_debug_file(&mut self, process: &Process, library: &Mapping) {
        let id: String = self.build_id.iter().take(64).map(|byte| format!("{byte:02x}")).collect();
        let by_id = id.split_at_checked(2).map(|(folder, rest)| {
            Path::new(DEBUG_ROOT).join(format!(".build-id/{folder}/{rest}.debug"))
        });
        let path = &library.path;
        let mirrored = Path::new(DEBUG_ROOT).join(path.strip_prefix("/").unwrap_or(path));
        let mut in_jvms_root = vec![path.with_file_name("libjvm.debuginfo")];
        if let Some((name, _)) = &self.debug_link {
            let hidden = path.with_file_name(".debug").join(name);
            in_jvms_root.extend([path.with_file_name(name), hidden, mirrored.with_file_name(name)]);
        }
        in_jvms_root.dedup();
        in_jvms_root
            .extend(by_id.clone().into_iter().chain([mirrored.with_added_extension("debug")]));
        // The JVM chooses its library's path, so on this side only the build id names a file.
        let cached = debuginfod_cache().filter(|_| by_id.is_some());
        let own = by_id.into_iter().chain(cached.map(|cache| cache.join(&id).join("debuginfo")));
        let own =
            own.map(|it| open_regular(open(it, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?));
        let files = in_jvms_root.iter().map(|path| process.open_in_root(path)).chain(own);
        let mut may_read = MAX_CHECKED_MIB << 20;
        files.flatten().any(|file| self.add(file, &mut may_read).is_ok());
    }

    fn add(&mut self, file: File, may_read: &mut u64) -> Result<()> {
        let (image, debug) = parse(file, self.base, self.totals)?;
        let is_own = match &self.debug_link {
            _ if !self.build_id.is_empty() => debug.build_id == self.build_id,
            Some((_, sum)) => checksum(&image.file, may_read)? == *sum,
            None => false,
        };
        ensure!(is_own && debug.has_internal, "another build");
        (self.has_internal, self.totals) = (true, debug.totals);
        self.tables.extend(debug.tables);
        Ok(())
    }
}

fn checksum(file: &File, may_read: &mut u64) -> Result<u32> {
    let length = file.metadata()?.len();
    ensure!(length <= *may_read, "too large to check");
    *may_read -= length;
    let (mut sum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    for offset in (0..length).step_by(buffer.len()) {
        let piece = &mut buffer[..(length - offset).min(1 << 16) as usize];
        file.read_exact_at(piece, offset)?;
        sum.update(piece);
    }
    Ok(sum.finalize())
}

/// Where `debuginfod-find` and gdb keep what they have fetched. The agent itself fetches nothing.
fn debuginfod_cache() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("DEBUGINFOD_CACHE_PATH").or_else(|| Some(caches()?.join("debuginfod_client")))
}
