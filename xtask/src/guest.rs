//! Runs tests that are built for aarch64 on an emulated machine, with Debian's kernel and JDKs.

use crate::{
    arm64::Packages,
    cross::{self, AARCH64},
    debian, jdks,
    run::{Run, workspace},
    scratch_dir, target_dir,
};
use anyhow::{Context, Result, ensure};
use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

const QEMU: &str = "qemu-system-aarch64";
const MKE2FS: &str = "/sbin/mke2fs";
const PASSED: &str = "THE-PROGRAM-PASSED";

/// Each JDK, and a release of Debian that has it.
const JDKS: [(u32, &str); 4] = [(11, "bullseye"), (17, "bookworm"), (21, "trixie"), (25, "trixie")];

const SYSTEM: Packages = Packages {
    name: "arm64-system",
    suite: "trixie",
    wanted: &[
        "busybox-static",
        "libc6",
        "libgcc-s1",
        "libstdc++6",
        "zlib1g",
        // For readelf.
        "binutils-aarch64-linux-gnu",
        "libbinutils",
        "libctf-nobfd0",
        "libsframe1",
        "libzstd1",
    ],
};

/// Linux 6.1, which has the strictest verifier. The name changes with each of Debian's updates.
const KERNEL: Packages = Packages {
    name: "arm64-kernel",
    suite: "bookworm",
    wanted: &[
        "?and(?name(^linux-image-6.1.0-.*-cloud-arm64$),?reverse-depends(?exact-name(linux-image-cloud-arm64)))",
    ],
};

/// `cargo test`, with each test binary handed to [`boot`].
pub fn test(jdk: u32, cargo_arguments: &[String]) -> Result<()> {
    fetch_jdk(jdk)?;
    let runner = format!("[{:?}, 'boot', '{jdk}']", env::current_exe()?);
    debian::program_from(QEMU, "qemu-system-arm")?;
    debian::program_from(MKE2FS, "e2fsprogs")?;
    cross::cargo("test", AARCH64)?
        .arg(format!("--config=target.{AARCH64}.runner = {runner}"))
        // Emulated and unoptimised, the agent would fall behind the JVM.
        .arg("--config=profile.dev.package.agent.opt-level = 1")
        .arg("--no-fail-fast")
        .args(cargo_arguments)
        .run()
}

/// Boots a machine that runs one program, and has the files that the tests expect.
pub fn boot(jdk: u32, program: &Path, arguments: &[String]) -> Result<()> {
    let work = scratch_dir(&format!("guest-{}", std::process::id()))?;
    let outcome = make_disk(&work, jdk, program, arguments).and_then(|()| emulate(&work));
    fs::remove_dir_all(work)?;
    outcome
}

fn fetch_jdk(jdk: u32) -> Result<PathBuf> {
    let found = JDKS.iter().find(|(release, _)| *release == jdk);
    let (_, suite) = found.context("choose JDK 11, 17, 21 or 25")?;
    let [jre, tools] = ["jre", "jdk"].map(|part| format!("openjdk-{jdk}-{part}-headless"));
    Packages { name: &format!("arm64-jdk-{jdk}"), suite, wanted: &[&jre, &tools] }.unpacked()
}

fn make_disk(work: &Path, jdk: u32, program: &Path, arguments: &[String]) -> Result<()> {
    let root = work.join("root");
    for packages in [SYSTEM.unpacked()?, fetch_jdk(jdk)?] {
        Command::new("cp").args(["--archive", "-T"]).args([&packages, &root]).run()?;
    }
    symlink("usr/lib", root.join("lib"))?;
    let (agent, sources) =
        (target_dir().join(AARCH64).join("debug/agent"), workspace().join("agent/tests/java"));
    let mut copy = Command::new("cp");
    copy.args(["--parents", "--recursive"]).args([program, &agent, &sources, &root]).run()?;

    // An emulated javac would take minutes.
    let mut javac = Command::new(jdks::any()?.join("bin/javac"));
    javac.args(["--release", "11", "-encoding", "UTF-8", "-d"]).arg(root.join("classes"));
    javac.args(sources.read_dir()?.flatten().map(|source| source.path())).run()?;

    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let init = format!(
        "#!/usr/bin/busybox sh
        /usr/bin/busybox mkdir -p /bin /dev /proc /sys /tmp
        /usr/bin/busybox --install -s /bin
        export PATH=/bin:/usr/bin TEST_CLASSES=/classes TEST_CELLS={cells}
        export TEST_JDKS=/usr/lib/jvm/java-{jdk}-openjdk-arm64
        ln -s aarch64-linux-gnu-readelf /usr/bin/readelf
        mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
        mount -t cgroup2 cgroup /sys/fs/cgroup; echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        ip link set lo up
        {program} {arguments} && echo {PASSED}
        poweroff -f\n",
        cells = quoted(&env::var("TEST_CELLS").unwrap_or_default()),
        program = quoted(&program.to_string_lossy()),
        arguments = Vec::from_iter(arguments.iter().map(|it| quoted(it))).join(" "),
    );
    fs::write(root.join("init"), init)?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
    let mut format = Command::new(MKE2FS);
    format.args(["-q", "-t", "ext4", "-d"]).args([&root, &work.join("disk")]).arg("4G").run()?;
    Ok(fs::remove_dir_all(root)?)
}

fn emulate(work: &Path) -> Result<()> {
    let files = KERNEL.unpacked()?.join("boot").read_dir()?.flatten();
    let mut kernels = files.filter(|file| file.file_name().to_string_lossy().contains("vmlinuz"));
    Command::new(QEMU)
        .args(["-machine", "virt", "-cpu", "neoverse-n1", "-m", "3G", "-nic", "none"])
        .args(["-nodefaults", "-display", "none", "-no-reboot"])
        .args(["-chardev", "stdio,id=console,logfile=console", "-serial", "chardev:console"])
        .args(["-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe"])
        .args(["-device", "nvme,serial=disk,drive=disk"])
        .args(["-append", "root=/dev/nvme0n1 rootwait rw init=/init quiet panic=-1"])
        .arg("-kernel")
        .arg(kernels.next().context("Debian's package has no kernel")?.path())
        .current_dir(work)
        .run()?;
    let console = fs::read(work.join("console"))?;
    ensure!(String::from_utf8_lossy(&console).contains(PASSED), "the emulated program failed");
    Ok(())
}
