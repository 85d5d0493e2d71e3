//! Allocation sites, on a program whose sites and shares are known.

use crate::support::{
    AGENT, Agent, NO_BUDGET,
    cells::{RECENT, RELEASES, cells, check_each},
    java_agent, list, number,
    sites::{folded, line, row, share_of, site, start, with_samples},
    wait_for,
};
use regex::Regex;
use serde_json::Value;

/// At this many, chance alone moves a share by 3 points in fewer than one run in 100,000.
const SAMPLES: u64 = 4800;

/// Small TLABs, so that even the interpreter gives samples quickly.
const QUICK: &str = "-Xmx256m -XX:TLABSize=32k -XX:-ResizeTLAB";
const OFTEN: &[&str] = &["--alloc-interval", "16k"];

/// Returns the largest error, in points.
fn shares_hold(report: &Value, truth: [(String, &str, f64); 3]) -> String {
    let errors = truth.map(|(site, class, share)| {
        let row = row(report, &site);
        let error = (100.0 * row["share"].as_f64().unwrap() - share).abs();
        assert!(error < 3.0 && row["class"] == class, "not {share}% of {class}: {row}");
        error
    });
    format!("off by {:.1} points", errors.into_iter().fold(0.0, f64::max))
}

fn known_shares(agent: &Agent) -> String {
    let truth = [
        (site("shares", "seventy"), "long[]", 70.0),
        (site("inlined", "twenty"), "byte[]", 20.0),
        (site("shares", "ten"), "Sites$Wide", 10.0),
    ];
    shares_hold(&with_samples(agent, SAMPLES), truth)
}

fn whole_stack() -> String {
    let frames = [site("run", "shares"), site("shares", "calls twenty"), site("inlined", "twenty")];
    format!(":{};{};byte[]", line("run"), frames.join(";"))
}

#[test]
fn shares_and_stacks_are_right_at_every_tier() {
    let tiers = ["-XX:+UseG1GC", "-XX:+UseG1GC -Xint", "-XX:+UseG1GC -XX:TieredStopAtLevel=1"];
    let ids = std::sync::Mutex::new(std::collections::HashSet::new());
    check_each(cells(RELEASES, &tiers), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start shares");
        let measured = known_shares(&agent);
        let stacks = folded(&agent, "allocation");
        let whole = whole_stack();
        let is_whole =
            |stack: &str| stack.starts_with("java.lang.Thread.run:") && stack.ends_with(&whole);
        assert!(share_of(&stacks, is_whole) > 0.17, "{stacks:#?}");

        let report = with_samples(&agent, 0);
        let row = row(&report, &site("inlined", "twenty"));
        assert_eq!(
            (&row["method"]["descriptor"], &row["bytecode_index"]),
            (&"()[B".into(), &3.into())
        );
        assert_eq!(report["threads"][0]["name"], "worker \"é\" with a long name");
        ids.lock().unwrap().insert(row["id"].to_string());
        measured
    });
    assert!(ids.lock().unwrap().len() <= 1, "a site's id depends on its JDK or tier");
}

#[test]
fn shares_are_right_under_every_collector_with_its_own_tlabs() {
    let all = [
        cells(&[8, 25, 26, 27], &["-XX:+UseParallelGC"]),
        cells(&[11], &["-XX:+UseSerialGC -Xint -Xmn2m"]),
        cells(&[17], &["-XX:+UseShenandoahGC", "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"]),
        cells(RECENT, &["-XX:+UseZGC", "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let (mut java, agent) = start(cell, "-Xmx128m", OFTEN);
        java.ask("start shares");
        known_shares(&agent)
    });
}

/// Its C1 code calls the VM only when eden is full, so there is one sample for each collection.
#[test]
fn jdk_8_says_where_it_allocates_unseen() {
    check_each(cells(&[8], &["-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmn4m"]), |cell| {
        let (mut java, agent) = start(cell, "-Xmx32m", OFTEN);
        java.ask("start shares");
        assert!(agent.jvm()["estimated"]["sites"].to_string().contains("unseen"));
        known_shares(&agent)
    });
}

/// Each TLAB ends at the same object, so only a timer finds the lines of the others.
#[test]
fn a_loop_in_lockstep_with_its_tlabs_has_its_true_shares() {
    let all = [
        cells(&[8, 17], &["-XX:+UseG1GC"]),
        cells(&[11], &["-XX:+UseParallelGC -XX:TieredStopAtLevel=1"]),
        cells(RECENT, &["-XX:+UseSerialGC -XX:+UseCompactObjectHeaders", "-XX:+UseZGC"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let (mut java, agent) = start(cell, "-Xmx512m -XX:TLABSize=256k -XX:-ResizeTLAB", OFTEN);
        java.ask("start lockstep");
        let truth =
            [("longs", "long[]", 70.0), ("ints", "int[]", 20.0), ("shorts", "short[]", 10.0)];
        let truth = truth.map(|(name, class, share)| (site("lockstep", name), class, share));
        let report = with_samples(&agent, SAMPLES);
        for row in list(&report["sites"]) {
            let at_line = truth.iter().find(|it| row["site"] == it.0);
            assert!(at_line.is_none_or(|it| row["class"] == it.1), "{row}");
        }
        shares_hold(&report, truth)
    });
}

#[test]
fn large_objects_stand_out_and_take_only_their_own_share() {
    check_each(cells(&[17], &["-XX:+UseG1GC -XX:G1HeapRegionSize=2m"]), |cell| {
        let (mut java, agent) = start(cell, "-Xmx512m", &[NO_BUDGET]);
        java.ask("start sizes");
        let report = with_samples(&agent, 2 * SAMPLES);
        let truth = [("small", "byte[]"), ("large", "int[]"), ("huge", "long[]")];
        let measured =
            shares_hold(&report, truth.map(|(name, class)| (site("sizes", name), class, 33.3)));

        let figures = |name| {
            ["large_bytes", "humongous_bytes"].map(|figure| {
                let row = row(&report, &site("sizes", name));
                number(&row[figure]) / number(&row["bytes"])
            })
        };
        assert_eq!(["small", "large", "huge"].map(figures), [[0, 0], [1, 0], [1, 1]]);
        assert_eq!(list(&report["large_sites"]).len(), 2);
        let sizes = list(&report["sizes"]).iter().filter(|size| number(&size["samples"]) > 100);
        assert_eq!(
            Vec::from_iter(sizes.map(|size| number(&size["up_to_bytes"]))),
            [1 << 10, 256 << 10, 4 << 20]
        );
        for histogram in ["sites", "classes", "threads", "sizes"] {
            let sum: u64 = list(&report[histogram]).iter().map(|row| number(&row["bytes"])).sum();
            assert_eq!(sum, report["sampled_bytes"], "{histogram}");
        }
        measured
    });
}

#[test]
fn the_interval_sets_the_sampling_and_the_sum_stays_whole() {
    check_each(cells(&[21], &["-XX:+UseG1GC"]), |cell| {
        let (mut java, agent) = start(cell, QUICK, &["--alloc-interval=16M", NO_BUDGET]);
        java.ask("garbage 16000");
        java.exit();
        let report = agent.finish();
        let (summary, sites) = (report.summary(), &report.summary()["allocation"]);
        let ratio = number(&sites["sampled_bytes"]) as f64
            / number(&summary["allocated_bytes"]["total"]) as f64;
        assert!(
            (0.85..1.15).contains(&ratio) && (300..1150).contains(&number(&sites["samples"])),
            "{sites}"
        );
        format!("{} samples, {ratio:.3} of the bytes", sites["samples"])
    });
}

#[test]
fn a_lambda_is_allocated_at_its_own_line_and_its_glue_is_left_out() {
    check_each(cells(&[8, 17, 25, 26, 27], &["-XX:+UseG1GC", "-XX:+UseG1GC -Xint"]), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start lambdas");
        with_samples(&agent, 600);
        let stacks = folded(&agent, "allocation");
        let captures = format!(r";{};Sites\$\$Lambda[$0-9]*$", site("lambdas", "captures"));
        let (calls, inside) = (site("lambdas", "calls a lambda"), line("in a lambda"));
        let inside = format!(r";{calls};Sites.lambda\$lambdas\$\d+:{inside};int\[\]$");
        let shares = [captures, inside].map(|pattern| {
            let pattern = Regex::new(&pattern).unwrap();
            share_of(&stacks, |stack| pattern.is_match(stack))
        });
        assert!(shares.iter().all(|&share| share > 0.3), "{stacks:#?}");
        format!("{shares:.2?}")
    });
}

#[test]
fn a_site_in_the_jdk_names_the_line_that_called_it() {
    check_each(cells(&[21], &["-XX:+UseG1GC"]), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start text");
        let top = &with_samples(&agent, 500)["sites"][0];
        assert!(
            top["site"].to_string().contains("java.lang.")
                && top["caller"] == site("run", "calls the JDK"),
            "{top}"
        );
        top["site"].to_string()
    });
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_site_and_says_that_it_is_cut() {
    check_each(cells(&[11], &["-XX:+UseG1GC"]), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start deep");
        with_samples(&agent, 300);
        let end = site("garbage", "garbage") + ";byte[]";
        let is_cut =
            |stack: &str| stack.starts_with("[truncated];Sites.recurse:") && stack.ends_with(&end);
        let share = share_of(&folded(&agent, "allocation"), is_cut);
        assert!(share > 0.95, "{share}");
        format!("{share:.2}")
    });
}

#[test]
fn virtual_threads_have_their_own_frames() {
    check_each(cells(&[21, 25, 26, 27], &["-XX:+UseG1GC"]), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start virtual");
        let measured = known_shares(&agent);
        let caller = format!(";{};Sites.shares:", site("yieldAndAllocate", "after a yield"));
        let share = share_of(&folded(&agent, "allocation"), |stack| stack.contains(&caller));
        assert!(share > 0.95, "{share}");
        measured
    });
}

#[test]
fn a_deoptimised_frame_keeps_its_line() {
    check_each(
        cells(
            RELEASES,
            &["-XX:+UseG1GC -Xbatch -XX:CompileCommand=dontinline,Sites::loadAndAllocate"],
        ),
        |cell| {
            let (mut java, agent) = start(cell, QUICK, OFTEN);
            java.ask("start deoptimised");
            let top = site("garbage", "garbage");
            with_samples(&agent, 500);
            let stacks = folded(&agent, "allocation");
            let callers =
                format!(";{};Sites.loadAndAllocate:", site("assumesOneShape", "assumes one shape"));
            let is_whole = |stack: &str| {
                stack.starts_with("java.lang.Thread.run:")
                    && stack.contains(&callers)
                    && stack.contains(&top)
            };
            let share = share_of(&stacks, is_whole);
            assert!(share > 0.9, "{stacks:#?}");
            format!("{share:.2}")
        },
    );
}

/// The samples of the copied class that have their names, which must be right; and those that have none.
fn copies(report: &Value) -> (u64, u64) {
    let (mut named, mut unknown) = (0, 0);
    for row in list(&report["sites"]).iter().filter(|row| number(&row["max_size_bytes"]) == 272) {
        let (site, class) = (row["site"].as_str().unwrap(), row["class"].as_str().unwrap());
        if site == "[unknown]" || class == "[unknown]" {
            unknown += number(&row["samples"]);
        } else if site.starts_with("Sites$Copy") || class.starts_with("Sites$Copy") {
            assert_eq!(site, class.replace("[]", &format!(".call:{}", line("in a copy"))));
            named += number(&row["samples"]);
        }
    }
    (named, unknown)
}

#[test]
fn nothing_is_misnamed_while_classes_and_code_are_unloaded_and_their_memory_is_reused() {
    let flags = "-XX:+UseG1GC -Xbatch -XX:ReservedCodeCacheSize=4m -XX:TieredStopAtLevel=1";
    check_each(cells(RELEASES, &[flags]), |cell| {
        let (mut java, agent) = start(cell, QUICK, OFTEN);
        java.ask("start loaders");
        with_samples(&agent, 2500);
        // Few classes live until their samples are named.
        let (named, unknown) = wait_for("both named classes, and ones gone too soon", || {
            Some(copies(&with_samples(&agent, 0))).filter(|counts| counts.0 > 20 && counts.1 > 20)
        });
        format!("{named} named, {unknown} unknown")
    });
}

/// A later version of a class can get the very addresses of an earlier one.
#[test]
fn each_version_of_a_redefined_class_has_its_own_lines() {
    let folder = tempfile::TempDir::new().unwrap();
    let (java_agent, recording) = (java_agent("Swap", folder.path()), folder.path().join("r.gcr"));
    let all =
        [cells(&[8, 17, 25, 26, 27], &["-XX:+UseG1GC -Xint"]), cells(&[21], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let flags = QUICK.split(' ').chain(cell.flags.iter().copied()).chain([&*java_agent]);
        let mut java = cell.jdk.start_main("Swap", &Vec::from_iter(flags));
        let recording = recording.with_file_name(format!("{}.gcr", cell.jdk.feature));
        let recording = recording.to_str().unwrap();
        let agent = Agent::spawn(java.pid(), &[OFTEN, &["--record", recording]].concat()).ready();
        let mut sites = Vec::new();
        for line in 1001..=1008 {
            let site = format!("Swap$Moved.make:{}", java.ask(&line.to_string())[0]);
            assert!(site.ends_with(&line.to_string()), "the JVM says {site}");
            // The next swap frees this version, so its samples have to be named first.
            sites.push(site);
            let is_last = |row: &Value| row["class"] == "long[]" && row["samples"] == sites.len();
            agent.until("sites", |it| list(&it["sites"]).iter().any(is_last));
        }
        let has_each_line = |agent: &Agent| {
            let (mut stacks, report) = (folded(agent, "allocation"), with_samples(agent, 0));
            stacks.retain(|(stack, _)| !stack.ends_with("long[]"));
            for site in &sites {
                let share = share_of(&stacks, |stack| stack.ends_with(&format!(";{site};byte[]")));
                assert!((0.08..0.17).contains(&share), "{site} has {share} of {stacks:#?}");
                assert_eq!(row(&report, site)["id"], row(&report, &sites[0])["id"]);
            }
        };
        has_each_line(&agent);
        java.exit();
        agent.finish_text();
        let mut replay = std::process::Command::new(AGENT);
        let replay = Agent::run(replay.args(["replay", recording, "--listen", "0"]), java.pid());
        wait_for("the replay", || (replay.get("/readyz").status == 200).then_some(()));
        has_each_line(&replay);
        format!("{} lines", sites.len())
    });
}
