//! Where a process's cgroup can be read, from the host or from a container.

use anyhow::{Context, Result};
use procfs::{
    FromRead, ProcessCGroups,
    process::{MountInfo, Process},
};
use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// Real hierarchies are a handful of levels deep.
const MAX_LEVELS: usize = 32;
/// Of one level, in a search.
const MAX_FOLDERS: usize = 4096;

/// Those of one controller.
pub struct Folders {
    controller: &'static str,
    /// As last seen. Finding their folders can take a search.
    groups: Vec<String>,
    found: Vec<PathBuf>,
}

impl Folders {
    pub fn new(controller: &'static str) -> Self {
        Self { controller, groups: Vec::new(), found: Vec::new() }
    }

    /// From the process's own cgroup upwards.
    pub fn of(&mut self, process: &crate::Process) -> Result<&[PathBuf]> {
        let groups = ProcessCGroups::from_file(process.path("cgroup"))?;
        let paths = Vec::from_iter(groups.0.iter().map(|group| group.pathname.clone()));
        if paths != self.groups {
            self.found = of(process.pid(), self.controller, &groups, &mounts()?).context(
                "the JVM's cgroup is not visible; run the agent in the host's pid namespace, with \
                 the right to look into process 1",
            )?;
            self.groups = paths;
        }
        Ok(&self.found)
    }
}

/// The agent's own and then the host's, since a container is given only its own part.
fn mounts() -> Result<Vec<MountInfo>> {
    let mut mounts = Process::myself()?.mountinfo()?.0;
    for mut mount in Process::new(1).and_then(|init| init.mountinfo()).into_iter().flatten() {
        mount.mount_point = Path::new("/proc/1/root").join(mount.mount_point.strip_prefix("/")?);
        mounts.push(mount);
    }
    Ok(mounts)
}

/// A controller is in v2 unless v1 has taken it.
fn of(
    pid: u32,
    controller: &str,
    groups: &ProcessCGroups,
    mounts: &[MountInfo],
) -> Option<Vec<PathBuf>> {
    let v1 = groups.0.iter().find(|group| group.controllers.iter().any(|name| name == controller));
    let group = v1.or(groups.0.iter().find(|group| group.hierarchy == 0))?;
    let has_controller = |mount: &&MountInfo| match v1 {
        Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller),
        None => mount.fs_type == "cgroup2",
    };
    mounts.iter().filter(has_controller).find_map(|mount| {
        let own = candidates(mount, &group.pathname)?.into_iter().find(|it| holds(it, pid))?;
        let levels = own.ancestors().take_while(|level| level.starts_with(&mount.mount_point));
        Some(levels.take(MAX_LEVELS).map(PathBuf::from).collect())
    })
}

/// The kernel names both the mount's root and the cgroup from the agent's cgroup namespace. If the
/// root is more `..` away than the cgroup, the levels between have no name, and each is tried.
fn candidates(mount: &MountInfo, cgroup: &str) -> Option<Vec<PathBuf>> {
    let ((root_ups, root), (ups, below)) = (climb(&mount.root), climb(cgroup));
    let nameless = root_ups.checked_sub(ups).filter(|&levels| levels <= MAX_LEVELS)?;
    if nameless > 0 && root != Path::new("") {
        return None;
    }
    let below = below.strip_prefix(root).ok()?;
    let mut parents = vec![mount.mount_point.clone()];
    for _ in 0..nameless {
        let entries = parents.iter().flat_map(fs::read_dir).flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        parents = folders.take(MAX_FOLDERS).map(|entry| entry.path()).collect();
    }
    Some(parents.iter().map(|parent| parent.join(below)).collect())
}

/// How many levels a path goes up, and where it then goes down.
fn climb(path: &str) -> (usize, PathBuf) {
    let parts = Path::new(path).components();
    let ups = parts.clone().filter(|part| *part == Component::ParentDir).count();
    (ups, parts.filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// The proof that a folder is the right one. The threads' list is there in every kind of cgroup.
fn holds(folder: &Path, pid: u32) -> bool {
    let read = |name| fs::read_to_string(folder.join(name));
    let threads = read("cgroup.threads").or_else(|_| read("tasks"));
    threads.is_ok_and(|threads| threads.lines().any(|line| line.parse() == Ok(pid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "/ @/cg rw - cgroup2 cgroup2 rw";

    /// For process 7, in a tree where these cgroups each hold one process.
    fn folders_of(mounts: &[&str], groups: &str) -> Option<Vec<String>> {
        let tree = tempfile::TempDir::new().unwrap();
        for (file, pid) in [
            ("cg/a/b/pod/app/cgroup.threads", "70\n"),
            ("cg/pods/burstable/pod/app/cgroup.threads", "7\n8\n"),
            ("cg/z/z/pod/app/cgroup.threads", "0\n"),
            ("cpu/app/tasks", "7\n"),
        ] {
            fs::create_dir_all(tree.path().join(file).parent().unwrap()).unwrap();
            fs::write(tree.path().join(file), pid).unwrap();
        }
        let root = tree.path().to_str().unwrap();
        let mounts = Vec::from_iter(mounts.iter().map(|line| {
            MountInfo::from_line(&format!("1 0 0:1 {}", line.replace('@', root))).unwrap()
        }));
        let found = of(7, "cpu", &ProcessCGroups::from_read(groups.as_bytes()).unwrap(), &mounts)?;
        Some(found.iter().map(|folder| folder.to_str().unwrap().replace(root, "")).collect())
    }

    #[test]
    fn the_cgroup_is_found_wherever_its_controller_is_mounted() {
        assert_eq!(folders_of(&[V2], "0::/pods/burstable/pod/app\n").unwrap().len(), 5);
        let v1 = [
            V2,
            "/ @/sets rw - cgroup cgroup rw,cpuset",
            "/pod @/cpu rw - cgroup none rw,cpu,cpuacct",
        ];
        assert_eq!(
            folders_of(&v1, "2:cpuset:/\n1:cpu,cpuacct:/pod/app\n0::/other\n").unwrap(),
            ["/cpu/app", "/cpu"]
        );
        assert_eq!(folders_of(&v1, "1:cpu,cpuacct:/elsewhere\n0::/\n"), None);
    }

    #[test]
    fn from_a_cgroup_namespace_it_is_found_in_the_hosts_mount() {
        let (own, hosts) =
            ("/ @/own rw - cgroup2 none rw", "/../../../.. @/cg rw - cgroup2 none rw");
        for groups in ["0::/../../pod/app\n", "0::/../../../../pods/burstable/pod/app\n"] {
            let found = folders_of(&[own, hosts], groups).unwrap();
            assert_eq!((&*found[0], &*found[4]), ("/cg/pods/burstable/pod/app", "/cg"));
            assert_eq!(folders_of(&[own], groups), None);
        }
        assert_eq!(folders_of(&[own, hosts], "0::/../../pod/other\n"), None);
    }
}
