//! Sampled objects through real collections: none that lives is taken for dead, and none that died stays.

use crate::support::{
    Agent, Java,
    cells::{RECENT, RELEASES, cells, check_each},
    list, number,
    sites::{row, site, start, with_samples},
    wait_for,
};
use regex::Regex;
use rustix::process::Signal;
use serde_json::Value;
use std::time::{Duration, Instant};

const HEAP: &str = "-Xms400m -Xmx400m -Xmn30m -XX:TLABSize=64k -XX:-ResizeTLAB";
const OFTEN: &[&str] = &["--alloc-interval", "32k"];
const COLLECTORS: &[&str] = &["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"];

fn ask(java: &mut Java, commands: &str) {
    commands.split(", ").for_each(|command| drop(java.ask(command)));
}

fn figure(report: &Value, comment: &str, name: &str) -> u64 {
    number(&row(report, &site("keep", comment))["lifetime"][name])
}

/// Asserts what holds once all that was dropped has been found dead. Returns the error in live bytes.
fn only_the_kept_are_live(java: &mut Java, agent: Agent, kept_mebibytes: u64) -> String {
    agent.catch_up();
    java.exit();
    let ended = agent.finish();
    let report = &ended.summary()["allocation"];
    // A page that the kernel is moving cannot be read, which costs an object now and then.
    assert!(number(&ended.summary()["lost"]["objects"]) <= 3, "{}", ended.summary()["lost"]);
    // Live bytes are held to the heap's use, which is at least what is kept.
    for (comment, all, none, ceiling) in [
        ("kept", "live_bytes", "died_bytes", kept_mebibytes << 20),
        ("dropped", "died_bytes", "live_bytes", u64::MAX),
    ] {
        let row = row(report, &site("keep", comment));
        let bytes = number(&row["bytes"]) as f64;
        let [all, none] = [all, none].map(|name| figure(report, comment, name) as f64 / bytes);
        let least = (ceiling as f64 / bytes).min(1.0);
        assert!((least - 0.02..1.02).contains(&all) && none < 0.02, "{row}");
    }
    let lifetime = |method, comment| &row(report, &site(method, comment))["lifetime"];
    assert!(lifetime("keep", "kept")["promoted_share"].as_f64().unwrap() > 0.98);
    assert!(lifetime("garbage", "garbage")["promoted_share"].as_f64().unwrap() < 0.02);
    assert_eq!(lifetime("garbage", "garbage")["age_at_death"]["p90_collections"], 0);
    let [young, old] = [lifetime("garbage", "garbage"), lifetime("keep", "dropped")]
        .map(|it| number(&it["age_at_death"]["p50_ns"]));
    assert!(young < old, "{young} and {old} ns");

    let (live, samples) = (
        figure(report, "kept", "live_bytes"),
        number(&row(report, &site("keep", "kept"))["samples"]),
    );
    let error = live as f64 / (kept_mebibytes << 20) as f64 - 1.0;
    assert!(samples > 100 && error.abs() < 0.35, "{live} bytes live, by {samples} samples");
    format!("live bytes off by {:+.1}%, from {samples} samples", 100.0 * error)
}

#[test]
fn objects_are_followed_through_young_and_full_collections() {
    let special = [
        cells(&[8], &["-XX:+UseParallelGC -XX:-UseParallelOldGC"]),
        cells(&[17], &["-XX:+UseG1GC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers"]),
        cells(
            RECENT,
            &[
                "-XX:+UseSerialGC -XX:+UseCompactObjectHeaders",
                "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders",
                "-XX:+UseG1GC -XX:+UseCompactObjectHeaders",
            ],
        ),
    ];
    check_each(
        cells(RELEASES, COLLECTORS).into_iter().chain(special.into_iter().flatten()),
        |cell| {
            let (mut java, agent) = start(cell, &format!("{HEAP} -XX:-TieredCompilation"), OFTEN);
            ask(&mut java, "keep 30, drop, gc, keep 30, gc, garbage 200, drop, gc, gc");
            only_the_kept_are_live(&mut java, agent, 60)
        },
    );
}

/// `cargo xtask kernel` has the kernels that need them. On aarch64 a new one may not run them.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_programs_for_old_kernels_follow_objects_too() {
    check_each(cells(&[17], &["-XX:+UseG1GC"]), |cell| {
        let flags = HEAP.split(' ').chain(["-XX:-TieredCompilation"]).chain(cell.flags.clone());
        let mut java = cell.jdk.start_main("Sites", &Vec::from_iter(flags));
        let mut command = std::process::Command::new(crate::support::AGENT);
        command.args(["--json", "--listen", "0", "--pid", &java.pid().to_string()]).args(OFTEN);
        command.env("AGENT_BASIC_PROGRAMS", "1").env("RUST_LOG", "agent=debug");
        let agent = Agent::run(&mut command, java.pid()).ready();
        assert!(agent.stderr().contains("gets Basic programs"), "{}", agent.stderr());
        ask(&mut java, "keep 30, drop, gc, keep 30, gc, garbage 200, drop, gc, gc");
        only_the_kept_are_live(&mut java, agent, 60)
    });
}

#[test]
fn objects_are_followed_through_g1s_marking_and_mixed_collections() {
    let eager = "-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent -XX:MaxTenuringThreshold=1 -XX:G1HeapWastePercent=0";
    check_each(cells(RELEASES, &[eager]), |cell| {
        let (mut java, agent) = start(cell, HEAP, OFTEN);
        ask(&mut java, "keep 60, garbage 100, drop, gc, garbage 300, gc, garbage 300, gc");
        let pauses =
            agent.until("pauses", |page| page.to_string().contains("\"mixed\"")).to_string();
        assert!(!pauses.contains("\"full\""));
        only_the_kept_are_live(&mut java, agent, 60)
    });
}

#[test]
fn objects_are_followed_when_a_young_collection_runs_out_of_room() {
    check_each(cells(&[8, 17, 25, 26, 27], COLLECTORS), |cell| {
        let (mut java, agent) =
            start(cell, &format!("{HEAP} -XX:-TieredCompilation -Xms120m -Xmx120m -Xmn40m"), OFTEN);
        ask(
            &mut java,
            "keep 30, drop, keep 15, drop, keep 10, drop, keep 10, drop, keep 5, drop, gc, garbage 100, gc",
        );
        only_the_kept_are_live(&mut java, agent, 70)
    });
}

#[test]
fn g1s_first_marking_finds_the_dropped_dead() {
    let flags = "-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent -XX:MaxTenuringThreshold=0";
    check_each(cells(RELEASES, &[flags]), |cell| {
        let (mut java, agent) = start(cell, HEAP, OFTEN);
        ask(&mut java, "keep 30, garbage 100, drop, gc");
        only_the_kept_are_live(&mut java, agent, 30)
    });
}

/// From JDK 22 on, such regions wait for a later young collection, and a marking leaves them out.
#[test]
fn objects_in_regions_that_g1_failed_to_evacuate_outlive_its_marking() {
    // So short a pause has time for few of those regions.
    let flags = "-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent -XX:MaxGCPauseMillis=1 -Xlog:gc";
    check_each(cells(&[17, 21, 25, 26, 27], &[flags]), |cell| {
        let heap = format!("{HEAP} -Xms120m -Xmx120m -Xmn80m -XX:MaxTenuringThreshold=0");
        let (mut java, agent) = start(cell, &heap, OFTEN);
        ask(&mut java, "keep 25, gc");
        agent.catch_up();
        java.exit();
        let (log, ended) = (java.log(), agent.finish());
        let order = Regex::new("(?s)(Evacuation Failure|To-space exhausted).*Start.*Remark");
        assert!(order.unwrap().is_match(&log) && !log.contains("Pause Full"), "{log}");
        let [live, died] = ["live_bytes", "died_bytes"]
            .map(|name| figure(&ended.summary()["allocation"], "kept", name));
        assert!(live > 0 && died == 0, "{live} bytes live, and {died} dead");
        format!("{live} bytes live")
    });
}

#[test]
fn live_bytes_stay_right_when_there_are_more_objects_than_can_be_followed() {
    check_each(cells(&[21], &["-XX:+UseParallelGC"]), |cell| {
        let flags = "-Xms1g -Xmx1g -Xmn600m -XX:TLABSize=8k -XX:-ResizeTLAB";
        let (mut java, agent) = start(cell, flags, &["--alloc-interval", "8k"]);
        java.ask("start hoarding");
        // The first collection comes late, so the young list is crowded too.
        with_samples(&agent, 4200);
        java.ask("gc");
        for samples in (5000..=14_000).step_by(1000) {
            with_samples(&agent, samples);
            java.ask("gc");
        }
        ask(&mut java, "stop, gc");
        java.exit();
        let ended = agent.finish();
        let row = row(&ended.summary()["allocation"], &site("hoard", "hoarded"));
        let ratio = number(&row["lifetime"]["live_bytes"]) as f64 / number(&row["bytes"]) as f64;
        assert!((ratio - 1.0).abs() < 0.2 && ratio != 1.0, "{row}");
        assert!(number(&ended.summary()["lost"]["objects"]) <= 3, "{}", ended.summary()["lost"]);
        format!("{ratio:.3} of the sampled bytes")
    });
}

fn cpu_time(java: &Java) -> Duration {
    let stat = procfs::process::Process::new(java.pid() as i32).unwrap().stat().unwrap();
    Duration::from_millis((stat.utime + stat.stime) * 1000 / procfs::ticks_per_second())
}

#[test]
fn a_stalled_agent_counts_what_it_lost_and_takes_nothing_for_live_that_died_meanwhile() {
    // Compiled, the loop would collect so often that the pauses could fill their own ring too.
    check_each(cells(&[17], &["-XX:+UseSerialGC -Xint"]), |cell| {
        let (mut java, agent) =
            start(cell, HEAP, &["--alloc-interval", "32k", "--cpu-interval", "1ms"]);
        ask(&mut java, "keep 20, gc");
        agent.until("sites", |report| report["live_bytes"].as_u64() > Some(0));
        agent.process.signal(Signal::STOP);
        let before = cpu_time(&java);
        java.ask("start deep");
        // At 2,000 samples a second, the ring is full in a third of this.
        wait_for("8 s of work", || {
            (cpu_time(&java) - before >= Duration::from_secs(8)).then_some(())
        });
        ask(&mut java, "stop, drop, gc");
        agent.process.signal(Signal::CONT);
        wait_for("the loss to show", || {
            (number(&agent.jvm()["lost"]["samples"]) > 0).then_some(())
        });
        ask(&mut java, "garbage 100, gc");
        java.exit();
        let ended = agent.finish();
        let (lost, report) = (&ended.summary()["lost"], &ended.summary()["allocation"]);
        assert!(number(&lost["objects"]) > 50 && lost["pauses"] == 0, "{lost}");
        assert!(!report["live_sites"].to_string().contains(&site("keep", "dropped")));
        lost.to_string()
    });
}

/// Long enough for the cache to be a suspect, if it were to be one. `is_done` judges the very
/// answer that is returned: a collection between two answers would change the verdict.
fn suspects_of(
    java: &mut Java,
    agent: &Agent,
    routine: &str,
    is_done: impl Fn(&Value) -> bool,
) -> Vec<Value> {
    java.ask(&format!("start {routine}"));
    let since = Instant::now();
    let report = agent.until("sites", |report| {
        since.elapsed() > Duration::from_secs(9) && report["suspects"].is_array() && is_done(report)
    });
    list(&report["suspects"]).into()
}

#[test]
fn a_leak_of_one_percent_ranks_first_and_without_it_there_is_no_suspect() {
    let all = [
        cells(&[8, 21], &["-XX:+UseParallelGC"]),
        cells(&[11, 25, 26, 27], &["-XX:+UseG1GC"]),
        cells(&[17], &["-XX:+UseSerialGC"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        // The cache's objects are promoted, and die in the old generation.
        let heap = "-Xms330m -Xmx330m -Xmn30m";
        let (mut java, agent) = start(cell, heap, &[]);
        let suspects = suspects_of(&mut java, &agent, "leaking", |report| {
            list(&report["suspects"]).iter().any(|it| it["is_confirmed"] == true)
        });
        let leak = &suspects[0];
        assert_eq!(
            (suspects.len(), &leak["site"]),
            (1, &site("service", "leak").into()),
            "{suspects:?}"
        );
        assert_eq!(leak["stack"][0], leak["site"]);
        drop((java, agent));

        let (mut java, agent) = start(cell, heap, &[]);

        let none = suspects_of(&mut java, &agent, "sound", |report| {
            list(&report["sites"]).iter().any(|row| {
                row["site"] == site("service", "cache")
                    && row["lifetime"]["died_bytes"].as_u64() > Some(100 << 20)
            })
        });
        assert!(none.is_empty(), "{none:?}");
        format!(
            "found by {} samples in {:.1} s",
            leak["samples"],
            number(&leak["growing_for_ns"]) as f64 / 1e9
        )
    });
}

#[test]
fn the_age_table_is_the_jvms_own() {
    check_each(cells(RELEASES, &["-XX:+UseSerialGC", "-XX:+UseG1GC"]), |cell| {
        let log = if cell.jdk.feature == 8 {
            "-XX:+PrintTenuringDistribution"
        } else {
            "-Xlog:gc+age=trace"
        };
        let (mut java, agent) = start(cell, &format!("-Xmx400m -Xmn100m {log}"), &[]);
        ask(&mut java, "keep 1, garbage 100, keep 2, garbage 200");
        java.exit();
        let report = agent.finish();
        let tables = report
            .of_type("ages")
            .into_iter()
            .flat_map(|event| (1..).zip(list(&event["bytes_by_age"])));
        let ours = Vec::from_iter(
            tables.map(|(age, bytes)| (age, number(bytes))).filter(|&(_, bytes)| bytes > 0),
        );
        let (log, line) = (java.log(), Regex::new(r"- age +(\d+): +(\d+) bytes").unwrap());
        let logged = Vec::from_iter(
            line.captures_iter(&log)
                .map(|it| (it[1].parse::<u64>().unwrap(), it[2].parse().unwrap())),
        );
        assert!(ours.len() >= 3 && ours == logged, "{ours:?}, not {logged:?}");
        format!("{} equal", ours.len())
    });
}

#[test]
fn a_concurrent_collector_says_why_it_has_no_lifetimes() {
    check_each(cells(&[17], &["-XX:+UseZGC"]), |cell| {
        let (mut java, agent) = start(cell, "-Xmx200m", &[]);
        ask(&mut java, "keep 20, gc");
        let report = agent.until("sites", |report| number(&report["samples"]) > 0);
        assert!(report["unavailable"]["lifetimes"].to_string().contains("moves objects while"));
        assert!(
            [&report["live_bytes"], &report["suspects"], &report["sites"][0]["lifetime"]]
                .iter()
                .all(|it| it.is_null())
        );
        let live = agent.get(&agent.route("profiles/live.pprof"));
        assert!(live.status == 404 && live.body.contains("moves objects while"));
        "says so".into()
    });
}
