//! The overhead budget: the allocation probes are mostly off, and the figures are right all the same.

use crate::support::{
    AGENT, Agent, Java, Jdk,
    cells::{cells, check_each},
    fails_with, number,
    sites::{row, site, start, with_samples},
    wait_for,
};
use hotspot::{Plan, Reach, Sampling, Usdt};
use model::Kind;
use process::Memory;
use std::{fs, process::Command, thread, time::Duration};

const SMALL_TLABS: &str = "-Xmx256m -XX:TLABSize=16k -XX:-ResizeTLAB";

/// Tells from the JVM's code whether there is a breakpoint where threads get a new TLAB.
fn probe_is_on(java: &Java) -> impl Fn() -> bool + use<> {
    let jvm = java.open();
    let probes = Plan::new(
        &jvm,
        |kind| kind == Kind::Allocation,
        Reach::Probes(Usdt::Never),
        Sampling::default(),
        |_| Ok(()),
    )
    .unwrap()
    .probes;
    let address = probes.iter().find(|it| it.name.contains("in_new_tlab")).unwrap().address;
    let offset = jvm.image.code_offset(address).unwrap() as usize;
    let built = fs::read(jvm.image.path()).unwrap()[offset..][..8].to_vec();
    move || {
        let mut code = [0; 8];
        jvm.memory.read(address, &mut code).unwrap();
        code != *built
    }
}

fn looks_with_probe_on(is_on: &impl Fn() -> bool) -> usize {
    (0..100).inspect(|_| thread::sleep(Duration::from_millis(20))).filter(|_| is_on()).count()
}

#[test]
fn shares_and_sums_are_right_with_small_tlabs_and_many_threads() {
    let all = [cells(&[8], &["-XX:+UseParallelGC"]), cells(&[17, 25], &["-XX:+UseG1GC"])];
    check_each(all.into_iter().flatten(), |cell| {
        let (mut java, agent) = start(cell, SMALL_TLABS, &["--overhead-budget", "2%"]);
        let (is_on, before) = (probe_is_on(&java), java.allocated());
        (0..16).for_each(|_| drop(java.ask("start shares")));
        wait_for("the probes to come off", || (!is_on()).then_some(()));
        let early = number(&with_samples(&agent, 1)["samples"]);
        let on = looks_with_probe_on(&is_on);
        assert!(on < 50, "the probes were on at {on} of 100 looks");
        with_samples(&agent, early + 1200);

        // The threads live on, and have no further hit.
        wait_for("the probes to come off", || (!is_on()).then_some(()));
        java.ask("rest");
        let truth = java.allocated() - before;
        wait_for("the count of bytes", || {
            let ours = number(&agent.jvm()["allocated_bytes"]["total"]);
            (ours.abs_diff(truth) < truth / 200).then_some(())
        });
        let ended = agent.interrupt();
        let report = &ended.summary()["allocation"];
        let sum = number(&report["sampled_bytes"]) as f64 / truth as f64;
        assert!((sum - 1.0).abs() < 0.01, "the sites add up to {sum} of the truth");
        let shares = [("shares", "seventy", 70.0), ("inlined", "twenty", 20.0)];
        let errors = shares.map(|(method, comment, share)| {
            100.0 * row(report, &site(method, comment))["share"].as_f64().unwrap() - share
        });
        assert!(errors.iter().all(|error| error.abs() < 5.0), "{errors:?}");
        format!("on at {on}% of looks; sum {sum:.3}; shares off by {errors:.1?} points")
    });
}

#[test]
fn the_probes_come_back_for_good_once_the_jvm_calms_down() {
    check_each(cells(&[17], &["-XX:+UseG1GC"]), |cell| {
        let (mut java, _agent) = start(cell, SMALL_TLABS, &["--overhead-budget", "2%"]);
        let is_on = probe_is_on(&java);
        assert_eq!(looks_with_probe_on(&is_on), 100);
        java.ask("start shares");
        wait_for("the probes to come off", || (!is_on()).then_some(()));
        java.ask("stop");
        wait_for("the probes to stay on", || (looks_with_probe_on(&is_on) == 100).then_some(()));
        "back on".into()
    });
}

#[test]
fn a_thread_has_a_timer_of_its_own_only_while_it_keeps_step() {
    check_each(cells(&[25], &["-XX:+UseZGC"]), |cell| {
        let (mut java, agent) = start(cell, "-Xmx256m", &[]);
        let timers = || {
            let files = fs::read_dir(format!("/proc/{}/fdinfo", agent.process.0.id())).unwrap();
            let texts = files.filter_map(|it| fs::read_to_string(it.ok()?.path()).ok());
            // Those for page faults come and go as the JVM grows.
            let programs = aya::programs::loaded_programs().flatten();
            let faults = programs.filter(|it| it.name_as_str() == Some("page_fault"));
            let faults = Vec::from_iter(faults.map(|it| format!("prog_id:\t{}\n", it.id())));
            let links = texts.filter(|text| text.contains("link_type:\tperf"));
            links.filter(|text| !faults.iter().any(|it| text.contains(it))).count()
        };
        let shared = timers();
        java.ask("start shares");
        with_samples(&agent, 300);
        assert_eq!(timers(), shared);
        java.ask("start lockstep");
        wait_for("a timer", || (timers() == shared + 1).then_some(()));
        java.ask("stop");
        wait_for("the timer to go", || (timers() == shared).then_some(()));
        format!("one beside {shared}")
    });
}

#[test]
fn there_is_a_budget_unless_it_is_off_or_a_narrow_interval_is_asked_for() {
    let choices: [(&[&str], bool); 5] = [
        (&[], true),
        (&["--alloc-interval", "off"], true),
        (&["--alloc-interval", "16k", "--overhead-budget", "0.3 %"], true),
        (&["--alloc-interval", "16k"], false),
        (&["--overhead-budget", "OFF"], false),
    ];
    check_each(cells(&[17], &["-XX:+UseG1GC"]), |cell| {
        for (arguments, has_budget) in choices {
            let (mut java, _agent) = start(cell, SMALL_TLABS, arguments);
            let is_on = probe_is_on(&java);
            java.ask("start shares");
            match has_budget {
                true => wait_for("the probes to come off", || (!is_on()).then_some(())),
                false => assert_eq!(looks_with_probe_on(&is_on), 100, "{arguments:?}"),
            }
        }
        "as asked".into()
    });
}

#[test]
fn threads_that_live_and_die_in_gaps_are_counted() {
    let mut java = Jdk::release(17).start(&Vec::from_iter(SMALL_TLABS.split(' ')));
    let (is_on, before) = (probe_is_on(&java), java.allocated());
    let agent = Agent::attach(java.pid());
    wait_for("the probes to come off", || {
        java.ask("churn 200");
        (!is_on()).then_some(())
    });
    java.ask("threads 10000");
    let truth = java.allocated() - before;
    java.exit();
    let ours = number(&agent.finish().summary()["allocated_bytes"]["total"]);
    assert!(ours.abs_diff(truth) < truth / 100, "{ours}, not {truth}");
}

#[test]
fn a_budget_that_is_no_percentage_is_refused() {
    for budget in ["0.5", "0%", "101%", "NaN%", "%"] {
        let arguments = ["--pid", "0", "--overhead-budget", budget];
        fails_with(Command::new(AGENT).args(arguments), &["--overhead-budget", "such as 0.5%"]);
    }
}
