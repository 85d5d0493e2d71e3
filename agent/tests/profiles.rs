//! Sites, leaks and hot methods in the terminal, the metrics, pprof and folded stacks.

use crate::support::{
    AGENT, Agent, Jdk, fails_with,
    metrics::{metric, promtool_accepts},
    number, output_of, setting,
    sites::{line, site, with_samples},
    wait_for,
};
use regex::Regex;
use rustix::process::Signal;
use std::{collections::HashMap, fs, path::Path, process::Command};
use tempfile::TempDir;

fn pprof(arguments: &[&str], profile: &Path) -> String {
    output_of(
        Command::new(setting("TEST_PPROF")).arg("-symbolize=none").args(arguments).arg(profile),
    )
}

#[test]
fn a_leaking_service_in_every_output() {
    let mut java = Jdk::release(17).start_main("Sites", &["-XX:+UseG1GC", "-Xmx1g", "-Xmn40m"]);
    let folder = TempDir::new().unwrap();
    let saved = folder.path().join("new/folder");
    let agent = Agent::spawn(java.pid(), &["--profile-dir", saved.to_str().unwrap()]).ready();
    java.ask("start leaking");
    let leak = site("service", "leak");
    let labels = [&*format!("site=\"{leak}\""), "class=\"byte[]\""];
    // With fewer samples, chance can clear a suspect for a moment, and the summary comes later.
    agent.until("sites", |report| {
        let mut suspects = report["suspects"].as_array().into_iter().flatten();
        suspects.any(|it| it["site"] == leak && number(&it["samples"]) >= 60)
    });
    let metrics = wait_for("the leak to show in the metrics", || {
        let metrics = agent.get("/metrics").body;
        metric(&metrics, "jvm_leak_suspect_growth_bytes_per_second", &labels).map(|_| metrics)
    });
    promtool_accepts(&metrics);
    for name in ["bytes_total", "objects_total", "promoted_bytes_total", "live_bytes"] {
        assert!(
            metric(&metrics, &format!("jvm_allocation_site_{name}"), &labels) > Some(0.0),
            "{name}"
        );
    }
    assert!(metric(&metrics, "jvm_method_cpu_seconds_total", &["method=\"Sites."]) > Some(0.0));
    assert!(metric(&metrics, "jvm_sampled_cpu_seconds_total", &["application"]) > Some(0.0));
    assert!(metric(&metrics, "jvm_gc_survivor_bytes", &["age=\"1\""]) > Some(0.0));

    let served = folder.path().join("served");
    fs::write(&served, agent.get_bytes(&agent.route("profiles/allocation.pprof")).1).unwrap();
    assert!(pprof(&["-tags"], &served).contains("byte[]"));
    for (route, status) in [
        ("profiles/heap.pprof", 404),
        ("profiles/cpu", 404),
        ("methods?order=x", 400),
        ("sites?limit=-1", 400),
    ] {
        assert_eq!(agent.get(&agent.route(route)).status, status, "{route}");
    }
    assert_eq!(agent.get("/api/v1/jvms/0/profiles/cpu.folded").status, 404);

    agent.process.signal(Signal::INT);
    let text = agent.finish_text();
    let garbage = site("garbage", "garbage");
    for pattern in [
        format!(
            r"TOP ALLOCATION SITES .*\n{garbage} +byte\[\] +[\d.]+G +9\d\.\d% +9[\d.-]+% +\d+ ms +0\.\d%"
        ),
        format!(
            r"LEAK SUSPECTS\n(.*\n)*\d\. {leak}: about [\d.]+M \([\d.M-]+\) of byte\[\] live, growing by .*\n +from Sites.run:"
        ),
        r"HOT METHODS +SELF +RANGE +TOTAL +RANGE\n(.*\n)*Sites\.\w+\(".into(),
    ] {
        assert!(Regex::new(&pattern).unwrap().is_match(&text), "no {pattern} in {text}");
    }

    let file = |ending: &str| {
        let mut paths = fs::read_dir(&saved).unwrap().map(|entry| entry.unwrap().path());
        paths.find(|path| path.to_str().unwrap().ends_with(ending)).unwrap()
    };
    for (name, kind, unit, method, comment) in [
        ("allocation", "alloc_space", "B", "garbage", Some("garbage")),
        ("live", "inuse_space", "B", "service", Some("leak")),
        ("cpu", "cpu", "ns", "service", None),
    ] {
        let top =
            pprof(&["-top", "-lines", &format!("-unit={unit}")], &file(&format!("-{name}.pprof")));
        let folded = fs::read_to_string(file(&format!("-{name}.folded"))).unwrap();
        let total: u64 = folded
            .lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum();
        let row = format!(
            "Sites.{method} Sites.java:{}",
            comment.map_or(String::new(), |it| line(it).to_string())
        );
        for expected in [format!("Type: {kind}"), format!("of {total}{unit} total"), row] {
            assert!(top.contains(&expected), "no {expected} in {top}");
        }
    }
}

#[test]
fn series_are_bounded_and_counters_never_fall_however_many_sites_come_and_go() {
    let flags = ["-XX:+UseG1GC", "-Xmx256m", "-XX:TLABSize=32k", "-XX:-ResizeTLAB"];
    let mut java = Jdk::release(17).start_main("Sites", &flags);
    let agent = Agent::spawn(java.pid(), &["--json", "--alloc-interval", "16K"]).ready();
    java.ask("start copies");
    let mut before = HashMap::new();
    let metrics = wait_for("400 sites", || {
        let metrics = agent.get("/metrics").body;
        let series =
            metrics.lines().filter(|line| line.starts_with("jvm_allocation_site_bytes_total{"));
        let series = series.map(|line| line.rsplit_once(' ').unwrap());
        let now: HashMap<String, f64> =
            series.map(|(name, value)| (name.into(), value.parse().unwrap())).collect();
        assert!(now.len() <= 201 && before.iter().all(|(name, value)| now[name] >= *value));
        before = now;
        (with_samples(&agent, 0)["sites"].as_array().unwrap().len() > 400).then_some(metrics)
    });
    promtool_accepts(&metrics);
    assert!(metric(&metrics, "jvm_allocation_site_bytes_total", &["site=\"[other]\""]) > Some(0.0));
    java.ask("stop");
    wait_for("the series to add up to all that was sampled", || {
        let sum = metric(&agent.get("/metrics").body, "jvm_allocation_site_bytes_total", &[])?;
        (sum as u64 == number(&with_samples(&agent, 0)["sampled_bytes"])).then_some(())
    });
}

#[test]
fn what_is_turned_off_is_unavailable_and_not_zero() {
    let mut java = Jdk::release(17).start(&[]);
    let agent =
        Agent::spawn(java.pid(), &["--alloc-interval", "OFF", "--cpu-interval", "off"]).ready();
    java.ask("churn 50");
    let (sites, methods) =
        (agent.get_json(&agent.route("sites")), agent.get_json(&agent.route("methods")));
    assert!(sites["sampled_bytes"].is_null() && methods["samples"].is_null());
    assert_eq!(sites["unavailable"]["lifetimes"], "turned off by --alloc-interval");
    assert_eq!(metric(&agent.get("/metrics").body, "agent_unavailable", &["methods"]), Some(1.0));
    java.exit();
    let text = agent.finish_text();
    assert!(
        text.contains("No hot methods: turned off by --cpu-interval")
            && !text.contains("TOP ALLOCATION"),
        "{text}"
    );
}

#[test]
fn a_folder_that_cannot_be_made_is_refused_before_the_attach() {
    let java = Jdk::release(17).start(&[]);
    let arguments = ["--pid", &java.pid().to_string(), "--profile-dir", "/dev/null/profiles"];
    fails_with(Command::new(AGENT).args(arguments), &["--profile-dir", "/dev/null/profiles"]);
}
