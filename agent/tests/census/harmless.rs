//! A census leaves the JVM as it was, and tells nothing of what objects contain.

use super::{heap, leaks};
use crate::support::{
    Jdk, Owned,
    cells::{cells, check_each},
    fails_with, output_of, wait_for,
};
use rustix::process::Signal;
use std::{fs, process::Stdio};
use tempfile::TempDir;

/// The process is stopped, so any change is the agent's doing. Nor could it come to a safepoint.
#[test]
fn no_page_is_brought_in_and_the_jvm_has_no_part_in_it() {
    check_each(cells(&[17], &["-XX:+UseG1GC", "-XX:+UseZGC"]), |cell| {
        let java = leaks(cell.jdk, &cell.flags, &["map 20000", "gc", "chain 5000"]);
        java.process.signal(Signal::STOP);
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", java.pid())).unwrap();
        wait_for("the JVM to stop", || read("status").contains("T (stopped)").then_some(()));
        let state = || {
            let all = read("smaps_rollup") + &read("status");
            let lines = all.lines().filter(|it| {
                ["Rss:", "Anonymous:", "VmPTE:", "SigPnd:", "ShdPnd:"]
                    .iter()
                    .any(|name| it.starts_with(name))
            });
            Vec::from_iter(lines.map(String::from))
        };
        let before = state();
        assert!(output_of(&mut heap(&java)).contains("static Leaks.SESSIONS"));
        assert_eq!((before.len(), state()), (5, before.clone()));
        before[0].clone()
    });
}

#[test]
fn no_output_has_the_contents_of_an_object_and_a_dump_is_whole_or_absent() {
    let (java, folder) =
        (leaks(Jdk::release(17), &[], &["map 5000", "shared 5000"]), TempDir::new().unwrap());
    let file = folder.path().join("heap.hprof");
    let json = output_of(heap(&java).args(["--json", "--hprof"]).arg(&file));
    let dump = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    assert!(
        dump.starts_with("JAVA PROFILE 1.0.2\0")
            && dump.len() > 10_000_000
            && dump.contains("Leaks$Session")
    );
    for output in [json, dump, output_of(&mut heap(&java))] {
        assert!(
            output.contains("SESSIONS")
                && !output.contains("swordfish")
                && !output.contains("hunter2")
        );
    }
    fails_with(heap(&java).arg("--hprof").arg(&file), &["exists"]);
    fails_with(
        heap(&java).args(["--hprof", "/nowhere/heap.hprof"]),
        &["a path that can be written"],
    );

    fs::remove_file(&file).unwrap();
    let mut agent = Owned::spawn(
        heap(&java).args(["--again-after", "1h", "--hprof"]).arg(&file).stderr(Stdio::piped()),
    );
    let said = std::io::BufRead::lines(std::io::BufReader::new(agent.0.stderr.take().unwrap()));
    let mut said = said.map(Result::unwrap);
    assert!(said.next().unwrap().contains("the second census is in 1h"));
    agent.signal(Signal::INT);
    assert!(said.next().unwrap().contains("cancelled") && !agent.wait().success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
