//! What a process's cgroups say of its container and pod.

mod folders;
#[cfg(test)]
mod tests;

pub(crate) use folders::Folders;

use super::Process;
use anyhow::Result;
use model::text::{Name, printable};
use std::{fs, io::Read};

/// The kernel allows a path of 4 KiB in each hierarchy, and a machine has a dozen of those.
const MAX_LISTING: u64 = 256 << 10;

/// What stands before a container's id. With cgroupfs, Docker and containerd put nothing.
const RUNTIMES: [&str; 7] =
    ["", "cri-containerd-", "crio-", "docker-", "libpod-", "libpod-payload-", "nerdctl-"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cgroups {
    /// One for each hierarchy, without repeats.
    pub paths: Vec<Name>,
    /// 64 hexadecimal digits.
    pub container_id: Option<Name>,
    /// As the API server spells it. For a static pod, the hash of its configuration.
    pub pod_uid: Option<Name>,
}

#[derive(Default, PartialEq)]
struct Place {
    container_id: Option<Name>,
    pod_uid: Option<Name>,
}

impl Process {
    pub fn cgroups(&self) -> Result<Cgroups> {
        let mut listing = Vec::new();
        self.open_entry("cgroup")?.take(MAX_LISTING).read_to_end(&mut listing)?;
        Ok(Cgroups::parse_beside(&listing, &fs::read("/proc/self/cgroup")?))
    }
}

impl Cgroups {
    /// From the content of /proc/PID/cgroup, for a reader that is in no container.
    pub fn parse(listing: &[u8]) -> Self {
        Self::parse_beside(listing, b"")
    }

    /// `own` is the reader's listing. A container that holds both is a node, as in kind.
    pub fn parse_beside(listing: &[u8], own: &[u8]) -> Self {
        let (theirs, own) = (hierarchies(listing), hierarchies(own));
        let mut places = theirs.iter().map(|(number, path)| {
            let own = own.iter().find(|(own, _)| own == number).map_or("", |(_, path)| path);
            Place::of(path, own)
        });
        let Place { container_id, pod_uid } =
            places.find(|place| *place != Place::default()).unwrap_or_default();
        let mut paths = Vec::from_iter(theirs.into_iter().map(|(_, path)| path));
        paths.sort();
        paths.dedup();
        Self { paths, container_id, pod_uid }
    }
}

/// Oldest first: one that a container has mounted for itself comes after the runtime's.
fn hierarchies(listing: &[u8]) -> Vec<(u32, Name)> {
    let mut found = Vec::from_iter(listing.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(3, |&byte| byte == b':');
        Some((str::from_utf8(fields.next()?).ok()?.parse().ok()?, printable(fields.nth(1)?)))
    }));
    found.sort_by_key(|(number, _)| *number);
    found
}

impl Place {
    /// Reads from the root down, and stops at the first pod or container that the reader is not
    /// in: the names below it may be of the process's own making.
    fn of(path: &str, own: &str) -> Self {
        let parts = Vec::from_iter(path.split('/'));
        let shared = parts.iter().zip(own.split('/')).take_while(|(a, b)| *a == b).count();
        let (mut place, mut is_delegated) = (Self::default(), false);
        let mut rest = parts.into_iter().enumerate();
        while let Some((mut depth, part)) = rest.next() {
            let (part, unit) = split_unit(part);
            if let Some(uid) = pod_uid(part).filter(|_| !is_delegated) {
                let below = unit.or_else(|| {
                    depth += 1;
                    Some(rest.next()?.1)
                });
                place = Self { container_id: below.and_then(container_id), pod_uid: Some(uid) };
            } else if let Some(id) = container_id(unit.unwrap_or(part)) {
                place = Self { container_id: Some(id), pod_uid: None };
            } else {
                is_delegated |= depth >= shared && delegates(part);
                continue;
            }
            if depth >= shared {
                break;
            }
        }
        place
    }
}

/// runc makes one folder of `SLICE:RUNTIME:ID` if the kubelet uses systemd and it does not.
fn split_unit(part: &str) -> (&str, Option<&str>) {
    match *part.splitn(3, ':').collect::<Vec<_>>() {
        [slice, _, id] => (slice, Some(id)),
        _ => (part, None),
    }
}

/// `podUID` with cgroupfs. With systemd `PARENTS-podUID.slice`, and `_` for each `-` of the uid.
fn pod_uid(part: &str) -> Option<Name> {
    let uid = match part.strip_suffix(".slice") {
        Some(slice) => slice.rsplit_once("-pod")?.1.replace('_', "-"),
        None => part.strip_prefix("pod")?.into(),
    };
    is_hexadecimal(&uid.replace('-', ""), 32).then(|| uid.into())
}

/// `crio-conmon-ID` and `libpod-conmon-ID` hold a container's monitor, and do not match.
fn container_id(part: &str) -> Option<Name> {
    let name = part.strip_suffix(".scope").unwrap_or(part);
    let mut ids = RUNTIMES.iter().filter_map(|runtime| name.strip_prefix(runtime));
    ids.find(|id| is_hexadecimal(id, 64)).map(Name::from)
}

/// Whether a user or a guest system names the cgroups below this one.
fn delegates(part: &str) -> bool {
    let owners = ["user@", "lxc", "systemd-nspawn@"];
    part.ends_with(".scope") || owners.iter().any(|owner| part.starts_with(owner))
}

fn is_hexadecimal(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
