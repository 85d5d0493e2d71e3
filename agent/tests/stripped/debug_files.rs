//! A stripped libjvm whose symbols lie in a file of their own.

use crate::support::{AGENT, Java, Jdk, output_of};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// A stripped JDK 21, and its debug file, which lies where nobody looks. These builds have no build id.
fn split(folder: &Path, build_id: Option<&[u8; 4]>) -> (Jdk, PathBuf) {
    let (jdk, debug) = (Jdk::release(21).copy_into(folder), folder.join("libjvm.so.dbg"));
    let objcopy = |arguments: &[&str], to: &Path| {
        output_of(
            Command::new("objcopy").args(arguments).arg(jdk.libjvm()).arg(to).current_dir(folder),
        )
    };
    if let Some(id) = build_id {
        let note = [&[4, 0, 0, 0, 4, 0, 0, 0, 3, 0, 0, 0], &b"GNU\0"[..], id].concat();
        fs::write(folder.join("note"), note).unwrap();
        objcopy(&["--add-section=.note.zz-build-id=note"], &jdk.libjvm());
    }
    objcopy(&["--only-keep-debug"], &debug);
    objcopy(&["--strip-all", "--remove-section=.gnu_debuglink"], &jdk.libjvm());
    objcopy(&["--add-gnu-debuglink=libjvm.so.dbg"], &jdk.libjvm());
    (jdk, debug)
}

fn is_probed(java: &Java, cache: &Path) -> bool {
    let mut doctor = Command::new(AGENT);
    doctor.args(["doctor", "--pid", &java.pid().to_string()]).env("DEBUGINFOD_CACHE_PATH", cache);
    let said = output_of(&mut doctor);
    assert_ne!(said.contains("; by uprobes"), said.contains("; by polling"), "{said}");
    said.contains("; by uprobes")
}

/// With `place` as the file's path, in turn: nothing, another build's, and its own.
fn is_taken_only_if_its_own(place: &Path, [own, other]: [&Path; 2], is_probed: impl Fn() -> bool) {
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    for (file, expected) in [(other, false), (own, true)] {
        fs::copy(file, place).unwrap();
        assert_eq!(is_probed(), expected, "{} at {}", file.display(), place.display());
    }
    fs::remove_file(place).unwrap();
}

#[test]
fn with_no_build_id_the_links_checksum_tells_the_file() {
    let folder = TempDir::new().unwrap();
    let ((jdk, own), other) = (split(folder.path(), None), folder.path().join("other"));
    fs::write(&other, [fs::read(&own).unwrap(), vec![0]].concat()).unwrap();
    // Only this JVM sees what is put in its /usr/lib/debug.
    let root = folder.path().join("debug");
    fs::create_dir_all(&root).and(fs::create_dir_all("/usr/lib/debug")).unwrap();
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", r#"mount --bind "$0" /usr/lib/debug; exec "$@""#]);
    let java = Java::start(command.arg(&root).arg(jdk.home.join("bin/java")));
    let (library, name) = (jdk.libjvm(), "libjvm.so.dbg");
    let mirrored = root.join(library.strip_prefix("/").unwrap());
    let places = [
        library.with_file_name(name),
        library.with_file_name(".debug").join(name),
        mirrored.with_file_name(name),
        mirrored.with_file_name("libjvm.so.debug"),
    ];
    for place in places {
        is_taken_only_if_its_own(&place, [&own, &other], || is_probed(&java, folder.path()));
    }
}

#[test]
fn a_build_id_tells_it_beside_the_library_and_in_debuginfods_cache() {
    let folders = [(); 2].map(|()| TempDir::new().unwrap());
    let (jdk, own) = split(folders[0].path(), Some(b"this"));
    let (_, other) = split(folders[1].path(), Some(b"that"));
    let (java, cache) = (jdk.start(&[]), folders[0].path().join("cache"));
    for place in [jdk.libjvm().with_extension("debuginfo"), cache.join("74686973/debuginfo")] {
        is_taken_only_if_its_own(&place, [&own, &other], || is_probed(&java, &cache));
    }
}
