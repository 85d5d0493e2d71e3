//! Tells from a process's mappings which JVM it runs, and opens the libjvm that it really uses.

use super::{Process, files::open_regular};
use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags};
use std::{
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::PathBuf,
};

/// A path has no limit of its own, and each mapping repeats it.
const MAX_LINE_KIB: u64 = 16;
/// Enough for two million mappings, which only a huge ZGC heap comes near.
const MAX_LISTING_MIB: u64 = 256;

pub enum Runtime {
    HotSpot(Mapping),
    OpenJ9,
    /// The `java` launcher, before it has loaded a JVM.
    Launcher,
    Other,
}

/// A part of a file, in a process's memory.
pub struct Mapping {
    pub base: u64,
    /// As the process sees it. Another file may have taken its place.
    pub path: PathBuf,
    pub(crate) end: u64,
    pub(crate) offset: u64,
    pub is_shared: bool,
    inode: u64,
}

impl Process {
    pub fn runtime(&self) -> Result<Runtime> {
        let mut runtime = Runtime::Other;
        self.each_mapping(|mapping| {
            let name = mapping.path.file_name().unwrap_or_default().as_bytes();
            match (name, &runtime) {
                _ if mapping.offset != 0 => {}
                // OpenJ9 has a libjvm.so too.
                _ if name.starts_with(b"libj9vm") => runtime = Runtime::OpenJ9,
                (_, Runtime::HotSpot(_) | Runtime::OpenJ9) => {}
                // A replaced library may have been renamed aside, as to libjvm.so.old.
                _ if name.starts_with(b"libjvm.so") => runtime = Runtime::HotSpot(mapping),
                (b"libjli.so" | b"java", _) => runtime = Runtime::Launcher,
                _ => {}
            }
        })?;
        Ok(runtime)
    }

    pub(crate) fn each_mapping(&self, mut each: impl FnMut(Mapping)) -> Result<()> {
        self.each_line_of_maps(|line| _ = Mapping::parse(line).map(&mut each))
    }

    pub(crate) fn each_line_of_maps(&self, mut each: impl FnMut(&[u8])) -> Result<()> {
        let mut listing = BufReader::new(self.open_entry("maps")?).take(MAX_LISTING_MIB << 20);
        let mut line = Vec::new();
        while (&mut listing).take(MAX_LINE_KIB << 10).read_until(b'\n', &mut line)? > 0 {
            ensure!(
                line.pop() == Some(b'\n'),
                "process {} has mapped a path of more than {MAX_LINE_KIB} KiB, or its list of \
                 mappings has more than {MAX_LISTING_MIB} MiB",
                self.pid()
            );
            each(&line);
            line.clear();
        }
        Ok(())
    }
}

impl Mapping {
    /// A line of /proc/PID/maps, if it maps a file. It is parsed as bytes: one file whose name is
    /// not UTF-8 must not hide the JVM.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (numbers, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let fields: Vec<&str> = str::from_utf8(numbers).ok()?.split_ascii_whitespace().collect();
        let [range, rights, offset, _, inode] = fields[..] else { return None };
        let (base, end) = range.split_once('-')?;
        Some(Self {
            base: u64::from_str_radix(base, 16).ok()?,
            end: u64::from_str_radix(end, 16).ok()?,
            offset: u64::from_str_radix(offset, 16).ok()?,
            is_shared: rights.ends_with('s'),
            inode: inode.parse().ok()?,
            path: OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into(),
        })
    }

    pub fn open(&self, process: &Process) -> Result<File> {
        // This reaches the mapped file in any namespace, even once deleted, but needs privileges.
        let mapped = process.path(format!("map_files/{:x}-{:x}", self.base, self.end));
        if let Ok(found) = rustix::fs::open(mapped, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            return open_regular(found).context("cannot open the JVM's libjvm");
        }
        let fix = "libjvm was replaced on disk, and only root can open the old one; use sudo";
        let file = process.open_in_root(&self.path).context(fix)?;
        ensure!(file.metadata()?.ino() == self.inode, fix);
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_path_with_spaces_and_stray_bytes_is_kept_whole() {
        let line = b"7f00-7f80 r--p 00000000 fe:00 42     /my jdk/\xff/libjvm.so (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!((mapping.base, mapping.end, mapping.inode), (0x7f00, 0x7f80, 42));
        assert_eq!(mapping.path.as_os_str().as_bytes(), b"/my jdk/\xff/libjvm.so");
        let later = Mapping::parse(b"7f80-7f90 r-xs 00001000 fe:00 42 /libjvm.so").unwrap();
        assert_eq!((later.offset, later.is_shared), (0x1000, true));
    }
}
