//! Findings of a collector that cannot keep up.

use super::run::{Run, says, site};
use crate::support::cells::{RELEASES, cells, check_each};

#[test]
fn every_failed_evacuation_in_the_log_is_counted() {
    let all = [
        cells(RELEASES, &["-XX:+UseG1GC -Xmn40m"]),
        cells(&[8, 25], &["-XX:+UseSerialGC -Xmn40m", "-XX:+UseParallelGC -Xmn40m"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xms64m -Xmx64m -XX:-UseGCOverheadLimit");
        // The last empties the heap: in a full one, any thread may start a collection at any time.
        run.ask(&["overflow", "overflow", "gc"]);
        let ended = run.finish();
        let logged = ended.logged(
            r"(?i)to-space exhausted|\(Evacuation Failure|promotion failed|Failure\) --\[PSYoung",
        );
        let finding = ended.finding("evacuation_failure");
        says(finding, "advice", "a symptom of the full heap");
        says(finding, "evidence", &format!("failed in {logged} pause"))
    });
}

#[test]
fn every_stall_of_zgc_is_counted_and_timed_as_in_its_log() {
    let all = [
        cells(&[11, 17, 21, 25], &["-XX:+UseZGC"]),
        cells(&[21], &["-XX:+UseZGC -XX:+ZGenerational"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xmx96m");
        run.ask(&["keep 40"]);
        run.until("allocation_stall", |run| run.ask(&["churn 300"]));
        // Threads such as `C1 CompilerThread0` stall too, and none may still wait at the end.
        run.ask(&["gc"]);
        let ended = run.finish();
        let logged_ms = ended.logged_figures(r"Allocation Stall \(.+\) ([\d.]+)ms");
        let error_ms = ended.sum("allocation_stalls", "/stalls/total_ns") as f64 / 1e6
            - logged_ms.iter().sum::<f64>();
        assert!(error_ms.abs() <= 0.001 * logged_ms.len() as f64, "off by {error_ms} ms");
        let finding = ended.finding("allocation_stall");
        let has_choice = cell.jdk.feature == 21 && cell.flags.len() == 1;
        assert_eq!(finding["advice"].to_string().contains("ZGenerational"), has_choice);
        says(finding, "evidence", &format!("had {} stall", logged_ms.len()))
    });
}

#[test]
fn every_degenerated_collection_of_shenandoah_is_counted() {
    check_each(cells(&[17, 25, 27], &["-XX:+UseShenandoahGC"]), |cell| {
        let pacing = if cell.jdk.feature < 26 { " -XX:-ShenandoahPacing" } else { "" };
        let mut run = Run::start(cell, &format!("-Xmx64m{pacing}"));
        run.ask(&["keep 40"]);
        run.until("allocation_stall", |run| run.ask(&["churn 300"]));
        let ended = run.finish();
        let logged = ended.logged("Pause Degenerated GC");
        says(ended.finding("allocation_stall"), "evidence", &format!("for {logged} degenerated"))
    });
}

#[test]
fn objects_that_die_soon_after_promotion_are_traced_to_their_site() {
    let all =
        [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[21], &["-XX:+UseSerialGC", "-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xms96m -Xmx96m -Xmn16m");
        run.until("premature_promotion", |run| run.ask(&["queue 300 20"]));
        let ended = run.finish();
        let finding = ended.finding("premature_promotion");
        assert_eq!(finding["site"], site("queue"), "{finding:#}");
        says(finding, "advice", "-Xmn")
    });
}

#[test]
fn humongous_objects_are_traced_to_their_site_and_the_advice_cures_them() {
    let all = [cells(&[8, 25], &["-XX:+UseG1GC"]), cells(&[17], &["-XX:+UseShenandoahGC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let run_with = |flags: &str| {
            let mut run = Run::start(cell, &format!("-Xms256m -Xmx256m {flags}"));
            run.ask(&["humongous 1000"]);
            run.finish()
        };
        let ended = run_with("");
        let finding = ended.finding("humongous_allocation");
        assert_eq!(finding["site"], site("humongous"), "{finding:#}");
        if cell.flags[0].contains("G1") {
            let logged = ended.logged(r"\(G1 Humongous Allocation\)");
            says(finding, "evidence", &format!("caused {logged} collection"));
            says(finding, "advice", "-XX:G1HeapRegionSize=2m");
            assert!(!run_with("-XX:G1HeapRegionSize=2m").has("humongous_allocation"));
        }
        says(finding, "evidence", "byte[] from Troubles.humongous")
    });
}
