//! What is not a recording is refused, and no file but the run's own is touched.

use super::{ROOMY, events::run, play, write};
use crate::support::*;
use std::{fs, os::unix::fs::symlink, path::Path, process::Command};
use store::recording::{Limits, VERSION, Writer};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

fn listing(folder: &TempDir) -> Vec<String> {
    let names = folder.path().read_dir().unwrap().map(|it| it.unwrap().file_name());
    let mut names = Vec::from_iter(names.map(|name| name.into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn what_is_no_recording_is_named_for_what_it_is() {
    let folder = TempDir::new().unwrap();
    let refused = |name: &str, words: &str| {
        let mut command = Command::new(AGENT);
        command.args(["replay", name, "--listen", "0", "--duration", "0s"]);
        fails_with(command.current_dir(&folder), &[name, words]);
    };
    write(&folder.path().join("good"), ROOMY, &run(1));
    let good = fs::read(folder.path().join("good")).unwrap();
    let header = [&good[..8], &(VERSION + 1).to_le_bytes(), &good[12..24]].concat();
    let newer = [&header[..], &xxh3_64(&header).to_le_bytes(), &good[32..]].concat();
    for (bytes, words) in [
        (Vec::new(), "it is empty"),
        (b"[0.004s][info][gc] Using G1\n".repeat(9), "not a recording"),
        (b"FLR\0\0\x02\0\x01".into(), "JFR"),
        (zstd::encode_all(&good[..], 1).unwrap(), "unpack"),
        (String::from_utf8_lossy(&good).as_bytes().into(), "binary mode"),
        (good[..32].into(), "holds no events"),
        (newer, "use a newer agent"),
    ] {
        fs::write(folder.path().join("bad"), bytes).unwrap();
        refused("bad", words);
    }
    output_of(Command::new("mkfifo").arg(folder.path().join("pipe")));
    refused("pipe", "not a regular file");
    refused(".", "folder");
    refused("absent", "No such file");
}

#[test]
fn nothing_that_exists_is_recorded_over() {
    let (java, folder) = (Jdk::release(17).start(&[]), TempDir::new().unwrap());
    let place = |name| folder.path().join(name);
    fs::write(place("file"), "mine").unwrap();
    fs::write(place("set.12"), "mine").unwrap();
    symlink(place("file"), place("link")).unwrap();
    symlink(place("absent"), place("dangling")).unwrap();
    output_of(Command::new("mkfifo").arg(place("pipe")));
    let before = listing(&folder);
    for (arguments, words) in [
        ("--record file", "never overwritten"),
        ("--record set", r#""set.12" exists"#),
        ("--record link", "never overwritten"),
        ("--record dangling", "never overwritten"),
        ("--record pipe", "never overwritten"),
        ("--record .", "names a folder"),
        ("--record new/", "names a folder"),
        ("--record absent/r", "cannot open the folder"),
        ("--record r --record-limit 100", "16k or more"),
        ("--record r --record-files 1", "2..=500"),
        ("--record-limit 1g", "--record <FILE>"),
    ] {
        let mut command = Command::new(AGENT);
        command.args(["--pid", &java.pid().to_string(), "--listen", "0", "--duration", "0s"]);
        fails_with(command.args(arguments.split(' ')).current_dir(&folder), &[words]);
    }
    assert_eq!(listing(&folder), before);
    assert_eq!(fs::read_to_string(place("file")).unwrap(), "mine");
}

#[test]
fn a_failed_attach_leaves_no_file() {
    let (other, folder) = (Owned::spawn(Command::new("sleep").arg("600")), TempDir::new().unwrap());
    let mut command = Command::new(AGENT);
    command.args(["--pid", &other.0.id().to_string(), "--listen", "0", "--record", "r"]);
    fails_with(command.current_dir(&folder), &["JVM"]);
    assert_eq!(listing(&folder), [""; 0]);
}

#[test]
fn rotation_spares_files_that_turn_up_meanwhile() {
    let (folder, events) = (TempDir::new().unwrap(), run(60));
    let (place, mut events) = (|name| folder.path().join(name), events.chunks(1));
    let mut writer = Writer::create(&place("r"), Limits { file_bytes: 8000, files: 2 }).unwrap();
    let mut write_until = |path: &Path| {
        while !path.exists() {
            writer.write(events.next().unwrap())?;
        }
        anyhow::Ok(())
    };
    write_until(&place("r.1")).unwrap();
    fs::remove_file(place("r.1")).unwrap();
    fs::write(place("r.1"), "mine").unwrap();
    fs::write(place("r.4"), "mine").unwrap();
    let error = write_until(&place("r.5")).unwrap_err();
    assert!(error.to_string().contains(r#""r.4" exists"#), "{error}");
    assert_eq!(listing(&folder), ["r", "r.1", "r.3", "r.4"]);
    for name in ["r.1", "r.4"] {
        assert_eq!(fs::read_to_string(place(name)).unwrap(), "mine");
    }
    assert!(play(&place("r")).unwrap().1.contains("in 2 files"));
}
