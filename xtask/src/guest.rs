//! An emulated machine with one of Debian's kernels and one of its JDKs, which runs one script.

use crate::{
    debian, initrd, jdks,
    packages::Packages,
    run::{Run, workspace},
    scratch_dir,
};
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

const MKE2FS: &str = "/sbin/mke2fs";
const DEBUGFS: &str = "/sbin/debugfs";
const PASSED: &str = "THE-PROGRAM-PASSED";

/// Each JDK, and a release of Debian that has it.
const JDKS: [(u32, &str); 4] = [(11, "bullseye"), (17, "bookworm"), (21, "trixie"), (25, "trixie")];
const SYSTEM: [&str; 5] = ["busybox-static", "libc6", "libgcc-s1", "libstdc++6", "zlib1g"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Linux {
    /// 5.10, the oldest that is tested, which gets the basic edition of the programs
    Oldest,
    /// 5.10 with PREEMPT_RT
    Realtime,
    /// 6.1, the oldest that gets the full edition
    #[value(name = "6.1")]
    Bookworm,
    /// That of Debian's unstable release
    Recent,
}

/// How a machine is booted.
pub struct Boot {
    pub linux: Linux,
    pub processors: u32,
    /// For the kernel's command line.
    pub parameters: &'static str,
    pub limit: Option<Duration>,
}

impl Boot {
    pub const PLAIN: Self =
        Self { linux: Linux::Bookworm, processors: 1, parameters: "", limit: None };
}

pub struct Machine {
    /// As Debian spells it.
    architecture: &'static str,
    qemu: &'static str,
    qemu_package: &'static str,
    hardware: &'static [&'static str],
    console: &'static str,
    more_packages: &'static [&'static str],
}

pub const AMD64: Machine = Machine {
    architecture: "amd64",
    qemu: "qemu-system-x86_64",
    qemu_package: "qemu-system-x86",
    // Emulated AVX is slow.
    hardware: &["-machine", "q35", "-cpu", "Nehalem"],
    console: "ttyS0",
    more_packages: &[],
};

pub const ARM64: Machine = Machine {
    architecture: "arm64",
    qemu: "qemu-system-aarch64",
    qemu_package: "qemu-system-arm",
    hardware: &["-machine", "virt", "-cpu", "neoverse-n1"],
    console: "ttyAMA0",
    // For readelf.
    more_packages: &[
        "binutils-aarch64-linux-gnu",
        "libbinutils",
        "libctf-nobfd0",
        "libsframe1",
        "libzstd1",
    ],
};

impl Machine {
    /// Returns the folders of the packages that make its disk.
    pub fn install(&self, jdk: u32) -> Result<[PathBuf; 2]> {
        let found = JDKS.iter().find(|(release, _)| *release == jdk);
        let (_, suite) = found.context("choose JDK 11, 17, 21 or 25")?;
        let [jre, tools] = ["jre", "jdk"].map(|part| format!("openjdk-{jdk}-{part}-headless"));
        debian::program_from(self.qemu, self.qemu_package)?;
        debian::program_from(MKE2FS, "e2fsprogs")?;
        Ok([
            self.unpacked("system", "trixie", &[&SYSTEM, self.more_packages].concat())?,
            self.unpacked(&format!("jdk-{jdk}"), suite, &[&jre, &tools])?,
        ])
    }

    /// The folder of its package.
    fn kernel(&self, linux: Linux) -> Result<PathBuf> {
        // The packages' names change with each of Debian's updates.
        let flavour = if matches!(linux, Linux::Realtime) { "rt" } else { "cloud" };
        let flavour = format!("{flavour}-{}", self.architecture);
        let latest = format!("?reverse-depends(?exact-name(linux-image-{flavour}))");
        let image = |series| format!("?and(?name(^linux-image-{series}.0-.*-{flavour}$),{latest})");
        match linux {
            Linux::Oldest => self.unpacked("oldest-kernel", "bullseye", &[&image("5.10")]),
            Linux::Realtime => self.unpacked("realtime-kernel", "bullseye", &[&image("5.10")]),
            Linux::Bookworm => self.unpacked("kernel", "bookworm", &[&image("6.1")]),
            Linux::Recent => {
                let binary = format!("?and(?name(^linux-binary-),?reverse-depends({latest}))");
                self.unpacked("recent-kernel", "sid", &[&binary])
            }
        }
    }

    fn unpacked(&self, name: &str, suite: &str, wanted: &[&str]) -> Result<PathBuf> {
        Packages { architecture: self.architecture, name, suite, wanted }.unpacked()
    }
}

/// A machine's files, with the tests' Java programs in /classes. They go when it is dropped.
pub struct Guest {
    machine: &'static Machine,
    jdk: u32,
    work: PathBuf,
    /// Lines of shell that come before the script.
    pub prelude: &'static str,
}

impl Guest {
    pub fn new(machine: &'static Machine, jdk: u32) -> Result<Self> {
        let work = scratch_dir(&format!("guest-{}", std::process::id()))?;
        let guest = Self { machine, jdk, work, prelude: "" };
        let root = guest.root();
        for packages in machine.install(jdk)? {
            Command::new("cp").args(["--archive", "-T"]).args([&packages, &root]).run()?;
        }
        for folder in ["lib", "lib64"] {
            symlink(Path::new("usr").join(folder), root.join(folder))?;
        }
        // An emulated javac would take minutes.
        let mut javac = Command::new(jdks::any()?.join("bin/javac"));
        javac.args(["--release", "11", "-encoding", "UTF-8", "-d"]).arg(root.join("classes"));
        let sources = workspace().join("agent/tests/java").read_dir()?;
        javac.args(sources.flatten().map(|source| source.path())).run()?;
        Ok(guest)
    }

    /// Copies a file or a folder to an absolute path in the guest.
    pub fn add(&self, from: &Path, to: &Path) -> Result<()> {
        let to = self.root().join(to.strip_prefix("/")?);
        fs::create_dir_all(to.parent().context("cannot replace the guest's root")?)?;
        Command::new("cp").args(["--recursive", "--dereference", "-T"]).args([from, &to]).run()
    }

    /// Boots, and runs a shell script that has `JAVA_HOME`; an error unless that succeeds.
    /// What the kernel logged before and during the script is left in /boot.log and /script.log.
    pub fn run(&self, script: &str, boot: &Boot) -> Result<()> {
        let Boot { linux, processors, parameters, limit } = boot;
        let kernel = self.machine.kernel(*linux)?;
        let initrd = match linux {
            Linux::Realtime => vec!["-initrd".into(), initrd::make(&kernel, &self.root())?],
            _ => Vec::new(),
        };
        self.make_disk(script)?;
        let Machine { qemu, hardware, console, .. } = self.machine;
        // To timeout, 0 is no limit.
        Command::new("timeout")
            .args(["--foreground", &limit.unwrap_or_default().as_secs().to_string(), qemu])
            .args(*hardware)
            .args(["-accel", accelerator(qemu)?, "-m", "3G", "-nic", "none"])
            .args(["-smp", &processors.to_string()])
            .args(["-nodefaults", "-display", "none", "-no-reboot"])
            .args(["-chardev", "stdio,id=console,logfile=console", "-serial", "chardev:console"])
            .args(["-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe"])
            .args(["-device", "nvme,serial=disk,drive=disk", "-append"])
            // On a busy host the kernel's test of its timer fails, and it panics.
            .arg(format!(
                "console={console} root=/dev/nvme0n1 rootwait rw init=/init quiet panic=-1 \
                 no_timer_check {parameters}"
            ))
            .arg("-kernel")
            .arg(initrd::find(&kernel, "vmlinuz*")?)
            .args(initrd)
            .current_dir(&self.work)
            .run()
            .context("the emulated machine failed, or ran out of time")?;
        let console = fs::read(self.work.join("console"))?;
        ensure!(String::from_utf8_lossy(&console).contains(PASSED), "the emulated program failed");
        Ok(())
    }

    /// A file that the script left on the disk.
    pub fn read(&self, path: &str) -> Result<String> {
        let mut cat = Command::new(DEBUGFS);
        let output =
            cat.args(["-R", &format!("cat {path}")]).arg(self.work.join("disk")).output()?;
        ensure!(!output.stdout.is_empty(), "the emulated program left nothing in {path}");
        Ok(String::from_utf8(output.stdout)?)
    }

    fn root(&self) -> PathBuf {
        self.work.join("root")
    }

    fn make_disk(&self, script: &str) -> Result<()> {
        let (root, jdk, architecture) = (self.root(), self.jdk, self.machine.architecture);
        let init = format!(
            "#!/usr/bin/busybox sh
            /usr/bin/busybox mkdir -p /bin /dev /proc /sys /tmp
            /usr/bin/busybox --install -s /bin
            export PATH=/bin:/usr/bin JAVA_HOME=/usr/lib/jvm/java-{jdk}-openjdk-{architecture}
            mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
            mount -t cgroup2 cgroup /sys/fs/cgroup; echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
            ip link set lo up
            dmesg -r -c >/boot.log; echo '<6>the script starts' >/dev/kmsg
            sh -e /script && echo {PASSED}
            dmesg -r >/script.log
            mount -o remount,ro /
            poweroff -f\n"
        );
        fs::write(root.join("script"), [self.prelude, script].concat())?;
        fs::write(root.join("init"), init)?;
        fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
        let mut format = Command::new(MKE2FS);
        format.args(["-q", "-t", "ext4", "-d"]).args([&root, &self.work.join("disk")]);
        format.arg("4G").run()?;
        Ok(fs::remove_dir_all(root)?)
    }
}

/// Before QEMU 8.1 a processor can run a stale translation of code that another has just patched,
/// which the kernel and uprobes both do: "Oops: int3". There the processors take turns on one thread.
fn accelerator(qemu: &str) -> Result<&'static str> {
    let said = String::from_utf8(Command::new(qemu).arg("--version").output()?.stdout)?;
    let (_, version) = said.split_once("version ").context("QEMU does not give its version")?;
    let series = Vec::from_iter(version.split('.').take(2).map_while(|it| it.parse::<u32>().ok()));
    Ok(if series[..] < [8, 1][..] { "tcg,thread=single" } else { "tcg" })
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.work);
    }
}
