//! Findings that only the kernel can see, against the kernel's own totals.

use super::run::{Run, says};
use crate::support::{
    Cgroup, Java,
    cells::{cells, check_each},
    wait_for,
};
use procfs::process::{MMapPath, Process};
use rustix::fs::{Advice, fadvise};
use std::fs::{self, File};

/// A cgroup with a CPU quota, and inside it one without, as a pod holds a container.
struct Quota(Cgroup);

const ON_DISK: &str = env!("CARGO_TARGET_TMPDIR");

impl Quota {
    /// Of a fifth of a CPU.
    fn new(name: &str) -> Self {
        let quota = Self(Cgroup::new(name));
        quota.set(20_000);
        quota
    }

    /// In each period of 100 ms.
    fn set(&self, microseconds: u32) {
        let file = if Cgroup::is_v1() { "cpu.cfs_quota_us" } else { "cpu.max" };
        fs::write(self.0.outer.join(file), microseconds.to_string())
            .expect("CANNOT RUN: no CPU quota");
    }

    fn take_in(&self, java: &Java) {
        self.0.take_in(java.pid());
    }

    fn throttled_periods(&self) -> u64 {
        let stat = fs::read_to_string(self.0.outer.join("cpu.stat")).unwrap();
        stat.lines().find_map(|line| line.strip_prefix("nr_throttled ")?.parse().ok()).unwrap()
    }
}

#[test]
fn pauses_under_a_cpu_quota_are_blamed_on_it() {
    let all =
        [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[21], &["-XX:+UseSerialGC", "-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let quota = Quota::new("pauses");
        let mut run = Run::start(cell, "-Xms256m -Xmx256m");
        run.ask(&["keep 60", "gc", "gc"]);
        assert_eq!(run.finding("cpu_throttling"), None);
        quota.take_in(&run.java);
        run.until("cpu_throttling", |run| run.ask(&["gc"]));
        let ended = run.finish();
        let delay_ns = ended.sum("throttling", "/delay_ns");
        // Each period of 100 ms that the kernel throttled can have cost no more than its length.
        assert!(delay_ns <= quota.throttled_periods() * 100_000_000, "{delay_ns}");
        says(ended.finding("cpu_throttling"), "evidence", "may use 0.2 CPUs")
    });
}

#[test]
fn throttling_between_pauses_is_not_blamed_for_them() {
    check_each(cells(&[17], &["-XX:+UseG1GC"]), |cell| {
        let quota = Quota::new("between");
        let mut java = Run::java(cell, "-Xms256m -Xmx256m");
        java.ask("keep 60");
        quota.take_in(&java);
        let mut run = Run::attach(java);
        wait_for("throttling", || {
            run.ask(&["spin 20"]);
            (quota.throttled_periods() >= 15).then_some(())
        });
        quota.set(100_000_000);
        run.ask(&["serve 200", "gc", "gc", "gc"]);
        let ended = run.finish();
        assert!(ended.has("explicit_gc") && !ended.has("cpu_throttling"));
        format!("{} periods throttled", quota.throttled_periods())
    });
}

fn process(java: &Java) -> Process {
    Process::new(java.pid().cast_signed()).unwrap()
}

/// Turning on swap would change the machine. A heap in a file can be paged out without it.
fn page_out_heap(java: &mut Java) {
    for map in process(java).maps().unwrap() {
        if matches!(&map.pathname, MMapPath::Path(path) if path.starts_with(ON_DISK)) {
            let (start, end) = map.address;
            java.ask(&format!("unmap {start} {}", end - start));
            let file =
                File::open(format!("/proc/{}/map_files/{start:x}-{end:x}", java.pid())).unwrap();
            file.sync_all().unwrap();
            fadvise(&file, 0, None, Advice::DontNeed).unwrap();
        }
    }
}

#[test]
fn pauses_that_read_the_heap_back_from_disk_are_blamed_on_that() {
    check_each(cells(&[17], &["-XX:+UseSerialGC", "-XX:+UseG1GC"]), |cell| {
        let flags = format!(
            "-Xms128m -Xmx128m --add-opens=java.base/java.nio=ALL-UNNAMED -XX:AllocateHeapAt={ON_DISK}"
        );
        let mut java = Run::java(cell, &flags);
        java.ask("keep 60");
        let faults = |java: &Java| process(java).stat().unwrap().majflt;
        let before = faults(&java);
        let mut run = Run::attach(java);
        run.until("page_faults", |run| {
            page_out_heap(&mut run.java);
            run.ask(&["gc"]);
        });
        let (in_process, ended) = (faults(&run.java) - before, run.finish());
        let in_pauses = ended.sum("major_faults", "/faults");
        assert!((in_process / 2..=in_process).contains(&in_pauses), "{in_pauses} of {in_process}");
        let finding = ended.finding("page_faults");
        says(finding, "evidence", &format!("had {in_pauses} major"));
        format!("{in_pauses} of {in_process}: {}", says(finding, "title", "swap or disk"))
    });
}

#[test]
fn a_heap_that_keeps_shrinking_and_growing_is_blamed_for_its_faults() {
    // Where huge pages are the default, there would be too few faults. Children inherit this.
    rustix::thread::disable_transparent_huge_pages(true).unwrap();
    check_each(cells(&[17], &["-XX:+UseSerialGC"]), |cell| {
        let mut run = Run::start(cell, "-Xms16m -Xmx128m -Xmn8m -XX:-ShrinkHeapInSteps");
        run.until("page_faults", |run| run.ask(&["queue 60 60", "gc"]));
        let in_process = process(&run.java).stat().unwrap().minflt;
        let ended = run.finish();
        let in_pauses = ended.sum("minor_faults", "/faults");
        assert!(in_pauses < in_process, "the application's own faults are not the pauses'");
        says(ended.finding("page_faults"), "advice", "-XX:+AlwaysPreTouch")
    });
}
