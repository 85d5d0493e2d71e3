//! Runs a test in namespaces and cgroups of its own, with no route out. All in them ends with it.

use crate::support::{output_of, setting};
use procfs::process::{MountInfo, Process};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
    thread,
};

/// The only address besides loopback: the node's, and that of the `kubernetes` service.
pub const ADDRESS: &str = "10.96.0.1";
/// Empty at the start, and gone at the end.
pub const SCRATCH: &str = "/run/test";

const INSIDE: &str = "TEST_IN_SANDBOX";

/// What the kubelet wants. It is shown these, and can write no setting of the whole machine.
const SYSCTLS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

/// Starts the calling test again inside, and runs `body` there.
pub fn run(body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        furnish();
        return body();
    }
    let cgroups = Cgroups::new();
    let enter = cgroups.0.iter().map(|it| format!("echo $$ > '{}/cgroup.procs'\n", it.display()));
    // The last shell stays as process 1, to collect orphans.
    let script =
        String::from_iter(enter) + r#"exec unshare --cgroup sh -c '"$@"; exit $?' sh "$@""#;
    let mut path = setting("TEST_KUBERNETES");
    path.push(":/usr/sbin:/usr/bin:/sbin:/bin");
    let mut test = command("timeout --signal=KILL 900 unshare --pid --fork --kill-child");
    test.args(["--mount-proc", "--net", "--uts", "--ipc", "sh", "-ec", &script, "sh"])
        .arg(env::current_exe().unwrap());
    test.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    // No proxy, and no kubeconfig of the user's
    test.env_clear()
        .envs(env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TEST_")));
    test.env(INSIDE, "1").env("PATH", path).env("HOME", SCRATCH).env("TMPDIR", SCRATCH);
    let output = test.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"), "it failed in its sandbox");
}

/// A program and its arguments, none of which has a space.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

pub fn said_by(line: &str) -> String {
    output_of(&mut command(line))
}

/// Writes a scratch file, and returns its path.
pub fn file(name: &str, content: impl ToString) -> String {
    let path = format!("{SCRATCH}/{name}");
    fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
    fs::write(&path, content.to_string()).unwrap();
    path
}

pub fn hierarchies() -> Vec<MountInfo> {
    let mounts = Process::myself().unwrap().mountinfo().unwrap().into_iter();
    mounts
        .filter(|it| it.fs_type.starts_with("cgroup") && it.mount_point.starts_with("/sys"))
        .collect()
}

/// In v1 every cgroup has them anyway.
pub fn hand_down_controllers(cgroup: &Path) {
    let controllers = fs::read_to_string(cgroup.join("cgroup.controllers")).unwrap_or_default();
    for name in controllers.split_whitespace() {
        fs::write(cgroup.join("cgroup.subtree_control"), format!("+{name}")).unwrap();
    }
}

fn furnish() {
    for folder in ["/run", "/var/lib", "/var/log"] {
        said_by(&format!("mount -t tmpfs -o mode=755 none {folder}"));
    }
    for (name, value) in SYSCTLS {
        said_by(&format!("mount --bind {} /proc/sys/{name}", file(name, value)));
    }
    for part in ["vm", "kernel", "fs"] {
        said_by(&format!("mount --rbind /proc/sys/{part} /proc/sys/{part}"));
        said_by(&format!("mount -o remount,bind,ro /proc/sys/{part}"));
    }
    // Mounted anew, each has the sandbox's cgroup as its root.
    for MountInfo { mount_point, fs_type, super_options, .. } in hierarchies() {
        let options = Vec::from_iter(super_options.iter().filter_map(|option| match option {
            (name, None) => Some(name.clone()),
            (name, Some(value)) => (name == "name").then(|| format!("name={value}")),
        }));
        let (place, options) = (mount_point.display(), options.join(","));
        said_by(&format!("umount {place}"));
        said_by(&format!("mount -t {fs_type} -o {options} {fs_type} {place}"));
        if fs_type == "cgroup2" {
            // In v2 a cgroup with controlled children can hold no process itself.
            fs::create_dir(mount_point.join("test")).unwrap();
            for pid in [1, process::id()] {
                fs::write(mount_point.join("test/cgroup.procs"), pid.to_string()).unwrap();
            }
            hand_down_controllers(&mount_point);
        }
    }
    said_by("mount --make-rshared /");
    said_by("ip link set lo up");
    said_by(&format!("ip address add {ADDRESS}/32 dev lo"));
}

/// One in each hierarchy.
struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    fn new() -> Self {
        let own = Process::myself().unwrap().cgroups().unwrap().0;
        let mut made = Self(Vec::new());
        for mount in hierarchies() {
            // Below the test's own, to stay within its limits. In v2 a parent can hold no process.
            let is_here = |name: &String| mount.super_options.contains_key(name);
            let own = own.iter().find(|group| group.controllers.iter().any(is_here));
            let parent = mount.mount_point.join(own.map_or("", |group| &group.pathname[1..]));
            let folder = parent.join(format!("agent-test-{}", process::id()));
            fs::create_dir(&folder).expect("CANNOT RUN: no cgroup can be made");
            made.0.push(folder.clone());
            for name in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(all) = fs::read(parent.join(name)) {
                    fs::write(folder.join(name), all).unwrap();
                }
            }
        }
        made
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        let _ = Command::new("find").args(&self.0).args(["-type", "d", "-delete"]).status();
    }
}
