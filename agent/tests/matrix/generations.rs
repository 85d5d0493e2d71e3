//! The kinds of generational Shenandoah's cycles, which all have one MXBean.

use crate::support::{
    Agent,
    cells::{RECENT, cells, check_each},
    wait_for,
};

/// Each cycle has one of these lines.
fn logged_kinds(log: &str) -> Vec<&'static str> {
    let (mut kinds, mut turned_full) = (Vec::new(), false);
    for line in log.lines() {
        let has = |words: &[&str]| words.iter().any(|it| line.contains(it));
        turned_full |= has(&["upgrading to Full GC"]);
        if has(&["Concurrent reset (Young)", "Pause Degenerated GC (Young)"]) {
            kinds.push(if turned_full { "major" } else { "minor" });
        } else if has(&["Concurrent marking (Old)", "Coalescing and filling (Old)"]) {
            kinds.push("mark");
        } else if has(&["Concurrent reset (Global)", "Pause Degenerated GC (Global)", "Pause Full"])
        {
            kinds.push("major");
        } else {
            continue;
        }
        turned_full = false;
    }
    kinds
}

#[test]
fn shenandoahs_young_old_and_global_cycles_are_minor_mark_and_major() {
    let flags = "-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational -Xmx128m \
                 -XX:+UnlockExperimentalVMOptions -XX:ShenandoahGuaranteedOldGCInterval=300 -Xlog:gc";
    check_each(cells(RECENT, &[flags]), |cell| {
        let mut java = cell.jdk.start(&cell.flags);
        let agent = Agent::attach(java.pid());
        let unseen = logged_kinds(&java.log()).len();
        for command in ["retain 40", "churn 200", "gc"] {
            java.ask(command);
        }
        let whole = wait_for("an old cycle", || {
            let kinds = logged_kinds(&java.log());
            kinds.iter().skip(unseen + 1).rev().skip(1).any(|&it| it == "mark").then_some(kinds)
        });
        java.exit();
        let (report, truth) = (agent.finish(), logged_kinds(&java.log()));
        let cycles = report.of_type("cycle").into_iter();
        let ours = Vec::from_iter(cycles.map(|cycle| cycle["kind"].as_str().unwrap()));

        // The attach and the exit may each fall inside a cycle.
        let starts_at = |first: usize| {
            truth[first..].starts_with(&ours) && first + ours.len() + 1 >= whole.len()
        };
        assert!((0..=unseen + 1).any(starts_at), "{ours:?}, logged {truth:?}\n{}", java.log());
        let counts = ["minor", "mark", "major"].map(|it| ours.iter().filter(|&&k| k == it).count());
        assert!(!counts.contains(&0), "{ours:?}");
        let turned_full = java.log().matches("upgrading to Full GC").count();
        format!("{counts:?} minor, mark and major; {turned_full} turned full")
    });
}
