//! What a process's cgroups say of its container and pod.

use super::Process;
use crate::text::{Name, printable};
use anyhow::Result;
use std::io::Read;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cgroups {
    /// One for each hierarchy, without repeats.
    pub paths: Vec<Name>,
    /// 64 hexadecimal digits.
    pub container_id: Option<Name>,
    /// As the API server spells it.
    pub pod_uid: Option<Name>,
}

impl Process {
    pub fn cgroups(&self) -> Result<Cgroups> {
        let mut listing = Vec::new();
        self.open_entry("cgroup")?.read_to_end(&mut listing)?;
        Ok(Cgroups::parse(&listing))
    }
}

impl Cgroups {
    /// From the content of /proc/PID/cgroup.
    pub fn parse(listing: &[u8]) -> Self {
        let lines = listing.split(|&byte| byte == b'\n');
        let paths = lines.filter_map(|line| line.splitn(3, |&byte| byte == b':').nth(2));
        let mut paths: Vec<_> = paths.map(printable).collect();
        paths.sort();
        paths.dedup();
        Self { paths, ..Self::default() }
    }
}
