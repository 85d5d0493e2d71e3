//! The performance counters, and their file. The agent reads the JVM's mapping, and never the file.

use super::{
    libraries::write_sparse,
    stopped_jvm::StoppedJvm,
    trial::{
        Outcome::{Lacks, Refused},
        SMALL, UNHARMED, judge, on_pid,
    },
};
use crate::support::{Agent, Java, Jdk, isolated, output_of};
use rustix::fs::inotify;
use std::{fs, io::Read, os::unix::fs::symlink, path::PathBuf, process::Command};

/// The offset in the counters' header of the offset of their first entry.
const FIRST_ENTRY: u64 = 24;

/// The test has that folder to itself.
fn file_of(java: &Java) -> PathBuf {
    let file = PathBuf::from(format!("/tmp/hsperfdata_root/{}", java.pid()));
    assert!(file.is_file(), "CANNOT RUN: the JVM made no {file:?}");
    file
}

/// The JVM itself would die of its next write to a counter.
fn stop_and_truncate(java: &Java) {
    StoppedJvm::new(java.pid());
    fs::File::create(file_of(java)).unwrap();
}

#[test]
fn the_file_does_not_matter_and_a_bad_mapping_is_refused() {
    isolated(|| {
        let start = || Jdk::release(17).start(SMALL);
        let [linked, fifo, huge, truncated, boastful] = [(); 5].map(|()| start());
        let [link_path, fifo_path, huge_path] = [&linked, &fifo, &huge].map(file_of);
        for path in [&link_path, &fifo_path, &huge_path] {
            fs::remove_file(path).unwrap();
        }
        symlink(&fifo_path, &link_path).unwrap();
        output_of(Command::new("mkfifo").arg(&fifo_path));
        write_sparse(&huge_path, b"\xca\xfe\xc0\xc0\x01\x02", 1 << 40);
        stop_and_truncate(&truncated);

        let vm = StoppedJvm::new(boastful.pid());
        vm.set(vm.field("PerfMemory::_top"), vm.static_word("PerfMemory::_start") + (1 << 40));
        // An entry of no length is its own successor. The header claims 4 GiB, and as many entries.
        let vm = StoppedJvm::new(huge.pid());
        let header = vm.static_word("PerfMemory::_start");
        vm.write(header + (vm.word(header + FIRST_ENTRY) & 0xffff_ffff), &[0; 4]);
        vm.write(header + 8, &[0xff; 4]);
        vm.write(header + FIRST_ENTRY + 4, &[0xff; 4]);

        let opens = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
        for path in [&fifo_path, &huge_path] {
            inotify::add_watch(&opens, path, inotify::WatchFlags::OPEN).unwrap();
        }
        judge(&[
            (linked.pid(), UNHARMED),
            (fifo.pid(), UNHARMED),
            (huge.pid(), Lacks(&[("threads_and_classes", "lacks its counters")])),
            (truncated.pid(), Refused("its file in /tmp/hsperfdata_* may have been truncated")),
            (boastful.pid(), Refused("claims 1099511627776 bytes of performance counters")),
        ]);
        assert!(fs::File::from(opens).read(&mut [0; 256]).is_err(), "a file was touched");
    });
}

#[test]
fn a_file_that_is_truncated_under_the_agent_only_makes_frames_doubtful() {
    isolated(|| {
        let java = Jdk::release(17).start(SMALL);
        let agent = Agent::run(&mut on_pid(java.pid()), java.pid()).ready();
        agent.until("heap", |frame| frame["spaces"][0]["raced"] == false);
        stop_and_truncate(&java);
        // The count of safepoints, which tells that none came during a frame, is a counter.
        agent.until("heap", |frame| frame["spaces"][0]["raced"] == true);
        assert_eq!(agent.interrupt().summary()["ended"], "stopped");
    });
}
