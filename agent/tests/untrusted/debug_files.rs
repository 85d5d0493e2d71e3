//! Stripped JVMs, with something else where their debug symbols belong.

use super::{
    fake_elf::{SYMBOL_BYTES, Section, library},
    libraries::write_sparse,
    stand_in::StandIn,
    trial::{Outcome::Lacks, SMALL, judge, on_pid},
};
use crate::support::{Jdk, isolated, output_of};
use process::Process;
use rustix::fs::inotify;
use std::{fs, io::Read, os::unix::fs::symlink, path::Path, process::Command};
use tempfile::TempDir;

const NO_SYMBOLS: &str = "install the JDK's debug symbols";

const WITHOUT_SYMBOLS: &[(&str, &str)] = &[
    ("ages", NO_SYMBOLS),
    ("compiler", NO_SYMBOLS),
    ("cycles", NO_SYMBOLS),
    ("evacuation_failures", NO_SYMBOLS),
    ("gc_locker", NO_SYMBOLS),
    ("lifetimes", NO_SYMBOLS),
    ("metaspace_tiles", NO_SYMBOLS),
    ("out_of_memory_errors", NO_SYMBOLS),
];

/// With no USDT notes.
fn stripped(folder: &Path) -> Jdk {
    let jdk = Jdk::release(17).copy_into(folder);
    let mut objcopy = Command::new("objcopy");
    objcopy.args(["--strip-all", "--remove-section=.note.stapsdt"]);
    // An id of its own, since the machine may have symbols for the real one.
    let note = [&[4, 0, 0, 0, 20, 0, 0, 0, 3, 0, 0, 0], &b"GNU\0"[..], &[7; 20]].concat();
    fs::write(folder.join("note"), note).unwrap();
    objcopy.arg("--update-section=.note.gnu.build-id=note").current_dir(folder);
    output_of(objcopy.arg(jdk.libjvm()));
    let _ = fs::remove_file(jdk.libjvm().with_extension("debuginfo"));
    jdk
}

fn make_fifo(path: &Path) {
    output_of(Command::new("mkfifo").arg(path));
}

#[test]
fn what_is_no_debug_file_is_passed_over() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let (jdk, fifo) = (stripped(folder.path()), folder.path().join("fifo"));
        make_fifo(&fifo);
        let opens = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
        inotify::add_watch(&opens, &fifo, inotify::WatchFlags::OPEN).unwrap();

        let huge = library(b"", [Section::symbols(0).claiming(SYMBOL_BYTES << 30)]);
        let makers: [&dyn Fn(&Path); 4] = [
            &make_fifo,
            &|path| symlink(&fifo, path).unwrap(),
            &|path| symlink(path, path).unwrap(),
            &|path| write_sparse(path, &huge, 1 << 40),
        ];
        let jvms = makers.map(|make| {
            let copy = jdk.copy_into(&TempDir::new_in(&folder).unwrap().keep());
            make(&copy.libjvm().with_extension("debuginfo"));
            copy.start(SMALL)
        });
        judge(&jvms.each_ref().map(|java| (java.pid(), Lacks(WITHOUT_SYMBOLS))));
        assert!(fs::File::from(opens).read(&mut [0; 256]).is_err(), "the FIFO was opened");
    });
}

#[test]
fn a_lease_is_not_waited_for() {
    let folder = TempDir::new().unwrap();
    let jdk = stripped(folder.path());
    let (java, path) = (jdk.start(SMALL), jdk.libjvm().with_extension("debuginfo"));
    fs::write(&path, library(b"", [])).unwrap();
    let holder = StandIn::build(folder.path()).start(&[("lease", &path)]);
    assert!(output_of(on_pid(java.pid()).args(["--duration", "1ms"])).contains(NO_SYMBOLS));
    // The kernel takes the lease away to end a wait.
    let locks = fs::read_to_string("/proc/locks").unwrap();
    let owner = format!(" {} ", holder.0.id());
    let has_lease = |state| locks.lines().any(|it| it.contains(state) && it.contains(&owner));
    assert!(has_lease("BREAKING"), "the agent waited, or did not look: {locks}");
}

/// To open or read some of the kernel's files, as root, does something.
#[test]
fn a_link_to_a_file_of_the_kernel_is_not_followed() {
    let (folder, process) = (TempDir::new().unwrap(), Process::open(std::process::id()).unwrap());
    let open = |name: &str, target: &Path| {
        symlink(target, folder.path().join(name)).unwrap();
        process.open_in_root(&folder.path().join(name)).map(drop).map_err(|why| why.to_string())
    };
    assert_eq!(open("real", &std::env::current_exe().unwrap()), Ok(()));
    let status = format!("/proc/{}/status", process.pid());
    assert_eq!(open("kernels", Path::new(&status)), Err("not a regular file".into()));
}
