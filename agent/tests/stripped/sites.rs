//! Sites, hot methods, the census and findings with no symbols.

use super::check_stripped;
use crate::matrix::checks;
use crate::support::{
    AGENT, Agent, Java, Jdk,
    cells::{RELEASES, cells, check_each},
    list, output_of,
    sites::{row, site, with_samples},
    wait_for,
};
use hotspot::slow_paths;
use std::{fs, process::Command};
use tempfile::TempDir;

#[test]
fn the_stubs_lead_to_the_functions_that_the_symbols_name() {
    check_each(cells(RELEASES, &[""]), |cell| {
        let java = cell.jdk.start(&[]);
        let jvm = java.open();
        let found = wait_for("the compilers", || slow_paths::find(&jvm).ok());
        let symbols = output_of(Command::new("nm").arg("--demangle").arg(cell.jdk.libjvm()));
        for path in &found {
            let mut parameters = vec!["int"; 2 + usize::from(path.length.is_some())];
            (parameters[path.thread], parameters[path.class]) = ("JavaThread*", "Klass*");
            let address = path.address - jvm.image.base();
            let line = format!("{address:016x} t {}({})\n", path.name, parameters.join(", "));
            assert!(symbols.contains(&line), "no {line}");
        }
        assert_eq!(found.len(), 6);
        String::new()
    });
}

#[test]
fn sites_threads_and_hot_methods_are_right() {
    let tiers = ["-XX:+UseG1GC", "-XX:+UseG1GC -XX:TieredStopAtLevel=1", "-XX:+UseParallelGC"];
    check_stripped(cells(RELEASES, &tiers), |jdk, flags| {
        let mut java = jdk.start_main("Sites", &[&["-Xmx128m"], flags].concat());
        let agent = Agent::spawn(java.pid(), &["--json", "--alloc-interval", "16k"]).ready();
        java.ask("start shares");
        let report = with_samples(&agent, 4800);
        let truth = [
            (site("shares", "seventy"), "long[]", 70.0),
            (site("inlined", "twenty"), "byte[]", 20.0),
            (site("shares", "ten"), "Sites$Wide", 10.0),
        ];
        let errors = truth.map(|(site, class, share)| {
            let row = row(&report, &site);
            let error = (100.0 * row["share"].as_f64().unwrap() - share).abs();
            assert!(error < 3.0 && row["class"] == class, "not {share}% of {class}: {row}");
            error
        });
        assert_eq!(report["threads"][0]["name"], "worker \"é\" with a long name");
        let methods = agent.get_json(&agent.route("methods?order=total"));
        assert!(
            list(&methods["methods"]).iter().any(|it| it["method"] == "Sites.shares"),
            "{methods}"
        );
        format!("off by {:.1} points", errors.into_iter().fold(0.0, f64::max))
    });
}

#[test]
fn a_full_heap_is_found_with_its_holder() {
    let all = [cells(&[8, 21], &["-XX:+UseG1GC"]), cells(&[17], &["-XX:+UseSerialGC"])];
    check_stripped(all.into_iter().flatten(), |jdk, flags| {
        let mut java = jdk.start_main("Dying", &[&["-Xms128m", "-Xmx128m"], flags].concat());
        java.ask("fill 3000");
        let census =
            output_of(Command::new(AGENT).args(["heap", "--pid", &java.pid().to_string()]));
        assert!(census.contains("static Dying."), "{census}");
        let agent = Agent::attach(java.pid());
        wait_for("the findings", || {
            java.ask("strain 1");
            let jvm = agent.jvm();
            let has = |kind| list(&jvm["findings"]).iter().any(|it| it["kind"] == kind);
            (has("heap_full") && has("gc_thrashing")).then_some(())
        });
        let frame = agent.until("heap", |frame| frame["id"].is_u64());
        let kinds = list(&frame["spaces"]).iter().flat_map(|it| list(&it["kinds"]));
        assert!(kinds.filter(|&kind| kind == "old").count() > 64, "{frame}");
        String::new()
    });
}

/// musl gives the kernel no list of robust mutexes, by which JDK 8's threads are found under glibc.
#[test]
fn jdk_8s_threads_are_told_apart_without_glibcs_descriptors() {
    let (jdk, folder) = (Jdk::shipped_stripped(), TempDir::new().unwrap());
    let (source, launcher) = (folder.path().join("launcher.c"), folder.path().join("launcher"));
    fs::write(&source, include_str!("no_robust_lists.c")).unwrap();
    output_of(Command::new("cc").args(["-Wall", "-Werror", "-o"]).args([&launcher, &source]));
    let mut command = Command::new(launcher);
    let command = command.arg(jdk.home.join("bin/java")).arg("-XX:+UseParallelGC");
    let mut java = Java::start(command);
    let before = checks::gc_threads_cpu_ns(&jdk, &java);
    let agent = Agent::attach(java.pid());
    for command in ["retain 100", "gc", "gc", "gc"] {
        java.ask(command);
    }
    agent.catch_up();
    checks::gc_cpu(&jdk, &java, &agent, before);
}
