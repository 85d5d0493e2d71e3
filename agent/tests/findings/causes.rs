//! Causes that lie beside the heap: class loaders, finalizers, the GC locker and the code cache.

use super::{
    native::beside_twin,
    run::{Run, native_site, says},
};
use crate::support::{
    cells::{cells, check_each},
    list, number, output_of,
};

#[test]
fn class_loaders_that_are_kept_are_a_leak_and_those_that_are_dropped_are_not() {
    let all = [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[21], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let site = native_site("loader");
        let (finding, run) = beside_twin(cell, "-Xmx256m", "loaders", "class_loader_leak", &site);
        assert_eq!(run.finish().report.summary()["findings"][0]["kind"], "class_loader_leak");
        says(&finding, "evidence", "The commonest is Native$Loader.")
    });
}

#[test]
fn a_slow_finalizer_is_named_and_no_map_is_blamed_for_what_waits() {
    let all = [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[17], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let (site, usual) = (native_site("finalizable"), "-Xmx256m -Xmn16m");
        let (finding, mut run) = beside_twin(cell, usual, "finalizers", "finalizer_backlog", &site);
        says(&run.until("growing_live_set", |_| {}), "advice", "symptom of a finalizer backlog");
        let ended = run.finish();
        assert!(!ended.report.summary()["findings"].to_string().contains("listeners"));
        says(&finding, "evidence", "are Native$Handle, made at")
    });
}

#[test]
fn the_gc_locker_is_timed_as_the_held_thread_times_it() {
    let all = [cells(&[8, 17], &["-XX:+UseG1GC"]), cells(&[25], &["-XX:+UseParallelGC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let (site, usual) = (native_site("press"), "-Xms256m -Xmx256m -Xmn32m");
        let (finding, mut run) = beside_twin(cell, usual, "squeeze", "gc_locker_stall", &site);
        let held_ms = |run: &mut Run| run.java.ask("held")[0].parse::<u64>().unwrap();
        run.until_summary("ten seconds of stalls", |run, _| held_ms(run) > 10_000);
        let (truth, ended) = (held_ms(&mut run), run.finish());
        let ours = number(&ended.report.summary()["gc_locker_stalls"]["total_ns"]) / 1_000_000;
        assert!(
            ours.abs_diff(truth) <= truth / 5,
            "{ours} ms, and {truth} by the thread's own clock"
        );
        format!("{ours} of {truth} ms; {}", says(&finding, "evidence", "Deflater.deflateBytes"))
    });
}

#[test]
fn a_full_code_cache_is_found_when_jcmd_says_that_the_compiler_is_off() {
    check_each(cells(&[11, 25], &["-XX:-UseCodeCacheFlushing"]), |cell| {
        let mut run = Run::attach(Run::java_of("Native", cell, "-XX:ReservedCodeCacheSize=3m"));
        let mut twin = Run::attach(Run::java_of("Native", cell, ""));
        let finding = run.until("code_cache_full", |run| {
            [run, &mut twin].into_iter().for_each(|it| it.ask(&["compile"]));
        });
        let pid = run.java.pid().to_string();
        let truth = output_of(cell.jdk.tool("jcmd").args([&pid, "Compiler.codecache"]));
        assert!(truth.contains("disabled"), "{truth}");
        assert!(twin.finish().report.summary()["checked"].to_string().contains("code_cache_full"));
        says(&finding, "severity", "critical");
        says(&finding, "advice", "-XX:ReservedCodeCacheSize=240m")
    });
}

#[test]
fn the_caller_of_system_gc_is_named_and_direct_buffers_are_not_told_to_disable_it() {
    check_each(cells(&[8, 17, 25], &["-XX:+UseG1GC"]), |cell| {
        let usual = "-Xms256m -Xmx256m -XX:MaxDirectMemorySize=32m";
        let mut run = Run::attach(Run::java_of("Native", cell, usual));
        run.ask(&["send"]);
        run.until_summary("the caller", |_, it| {
            list(&it["findings"]).iter().any(|it| it["site"] == native_site("send"))
        });
        let ended = run.finish();
        let finding = ended.finding("explicit_gc");
        assert_eq!(ended.sum("explicit_gc", "/count"), ended.logged(r"Full.*System\.gc") as u64);
        assert!(!finding.to_string().contains("DisableExplicitGC"), "{finding:#}");
        says(finding, "advice", "raise -XX:MaxDirectMemorySize (now 32.0 MiB)")
    });
}
