//! Findings of what the application does.

use super::run::{Run, says, site};
use crate::support::{
    cells::{cells, check_each},
    list, number,
};
use std::{thread, time::Duration};

#[test]
fn every_call_of_system_gc_is_counted_once() {
    let all = [
        cells(&[8], &["-XX:+UseParallelGC"]),
        cells(&[11], &["-XX:+UseZGC"]),
        cells(&[17], &["-XX:+UseG1GC", "-XX:+UseShenandoahGC -XX:-ExplicitGCInvokesConcurrent"]),
        cells(&[25], &["-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent", "-XX:+UseZGC"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xmx256m");
        run.ask(&["gc"; 4]);
        let ended = run.finish();
        let finding = ended.finding("explicit_gc");
        let is_full = ended.logged("Full") > 0;
        says(finding, "title", if is_full { "full collection" } else { "does not need" });
        assert_eq!(
            finding["advice"].to_string().contains("InvokesConcurrent"),
            cell.jdk.feature == 17
        );
        says(finding, "evidence", "caused 4 collections")
    });
}

#[test]
fn a_loop_that_holds_up_safepoints_is_named() {
    check_each(cells(&[8, 21], &["-XX:+UseParallelGC"]), |cell| {
        let mut java = Run::java(cell, "-Xmx256m -Xbatch -XX:-TieredCompilation");
        java.ask("warm");
        let mut run = Run::attach(java);
        run.until("long_time_to_safepoint", |run| run.ask(&["lag 200"]));
        let ended = run.finish();
        let finding = ended.finding("long_time_to_safepoint");
        let pauses = ended.report.of_type("pause");
        let slow = pauses.iter().filter(|it| number(&it["time_to_safepoint_ns"]) >= 100_000_000);
        says(finding, "evidence", &format!("In {} pause", slow.count()));
        assert_eq!(finding["site"], "Troubles.spin", "{finding:#}");
        says(finding, "advice", "-XX:+UseCountedLoopSafepoints")
    });
}

#[test]
fn collections_for_metaspace_are_counted_as_in_the_log() {
    let all = [cells(&[8], &["-XX:+UseSerialGC"]), cells(&[25], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xmx256m -XX:MetaspaceSize=8m");
        run.until("metaspace_pressure", |run| run.ask(&["classes 2000"]));
        let ended = run.finish();
        let finding = ended.finding("metaspace_pressure");
        says(finding, "advice", "-XX:MetaspaceSize");
        let logged = ended.logged(r"\(Metadata GC Threshold\)");
        says(finding, "evidence", &format!("caused {logged} collections"))
    });
}

#[test]
fn metaspace_near_its_limit_is_a_warning_and_at_its_limit_critical() {
    check_each(cells(&[8, 17], &["-XX:+UseG1GC"]), |cell| {
        let mut run = Run::start(cell, "-Xmx256m -XX:MetaspaceSize=32m -XX:MaxMetaspaceSize=32m");
        run.ask(&["hoard 93"]);
        let near = run.until("metaspace_pressure", |_| {});
        says(&near, "severity", "warning");
        says(&near, "advice", "Raise -XX:MaxMetaspaceSize");
        says(&near, "evidence", "of its limit of 32.0 MiB");
        run.ask(&["hoard 200"]);
        let ended = run.finish();
        says(ended.finding("out_of_memory"), "title", "(Metaspace)");
        says(ended.finding("metaspace_pressure"), "severity", "critical")
    });
}

#[test]
fn a_leak_is_found_and_its_site_named_where_objects_are_followed() {
    let all = [
        cells(&[17], &["-XX:+UseG1GC"]),
        cells(&[21], &["-XX:+UseZGC -XX:ZCollectionInterval=0.5"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut run = Run::start(cell, "-Xmx768m -Xmn32m");
        let finding = run.until("growing_live_set", |run| {
            run.ask(&["keep 2", "serve 10"]);
            thread::sleep(Duration::from_millis(150));
        });
        let ended = run.finish();
        assert!(
            !ended.has("premature_promotion")
                && list(&ended.report.summary()["unchecked"]).is_empty()
        );
        if cell.flags[0].contains("G1") {
            assert_eq!(finding["site"], site("keep"), "{finding:#}");
            says(&finding, "evidence", "has grown by")
        } else {
            assert!(finding["site"].is_null());
            says(&finding, "evidence", "rose steadily")
        }
    });
}
