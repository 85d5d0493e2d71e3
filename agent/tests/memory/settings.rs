//! Flags, totals from before the attach, and the sizes that are advised.

use crate::support::{
    Agent, Cgroup, Java, Jdk,
    cells::{RELEASES, cells, check_each},
    list, number, output_of, wait_for,
};
use regex::Regex;
use serde_json::Value;

#[test]
fn flags_are_those_that_jcmd_gives_and_none_holds_text() {
    check_each(cells(RELEASES, &["-XX:+UseG1GC"]), |cell| {
        let own = ["-Xmx200m", "-XX:MaxGCPauseMillis=70", "-XX:OnError=hunter2", "-Dkey=hunter2"];
        let mut java = cell.jdk.start_main("Troubles", &[&own[..], &cell.flags].concat());
        (0..3).for_each(|_| drop(java.ask("gc")));
        let summary = Agent::attach(java.pid()).interrupt().summary().clone();
        assert!(!summary.to_string().contains("hunter2"));
        let truth =
            output_of(cell.jdk.tool("jcmd").args([&java.pid().to_string(), "VM.flags", "-all"]));
        let flags = list(&summary["flags"]);
        for flag in flags.iter().filter(|it| !it["value"].is_null()) {
            let line =
                Regex::new(&format!(r" {} +:?= (\S+)", flag["name"].as_str().unwrap())).unwrap();
            // It leaves out those that are locked.
            let Some(found) = line.captures(&truth) else { continue };
            let value: Value = serde_json::from_str(&found[1]).unwrap();
            assert!(
                value == flag["value"] || value.as_f64() == flag["value"].as_f64(),
                "{flag}: {value}"
            );
        }
        let set = flags.iter().filter(|it| it["origin"] == "set").map(|it| &it["name"]);
        assert_eq!(Vec::from_iter(set), ["UseG1GC", "MaxHeapSize", "MaxGCPauseMillis"]);
        let past = &summary["before_attach"];
        assert_eq!(past["collectors"][1]["count"], 3, "{past}");
        assert!(
            number(&past["safepoints"]["total_ns"])
                > number(&past["collectors"][1]["total_ns"]) / 2
        );
        format!("{} flags", flags.len())
    });
}

/// Under the same load, in a container of 512 MiB.
fn sizing_of(flags: &[&str]) -> Value {
    let container = Cgroup::with_memory(512 << 20);
    let mut command = container.command(&Jdk::release(17).home.join("bin/java"));
    let mut java = Java::start_main(command.args(flags), "Native");
    java.ask("unsafe");
    let agent = Agent::attach(java.pid());
    wait_for("advice", || Some(agent.jvm()["sizing"].clone()).filter(|it| !it["advice"].is_null()))
}

fn mistakes(sizing: &Value) -> Vec<&Value> {
    list(&sizing["mistakes"]).iter().map(|it| &it["kind"]).collect()
}

#[test]
fn the_advised_flags_mend_the_mistakes_and_have_the_expected_effect() {
    assert!(std::thread::available_parallelism().unwrap().get() > 1, "CANNOT RUN: one CPU");
    let before = sizing_of(&["-Xmx500m", "-Xmn2m", "-XX:ParallelGCThreads=999"]);
    assert_eq!(
        mistakes(&before),
        ["no_room_under_limit", "serial_by_default", "too_many_gc_threads"]
    );
    let advice = &before["advice"];
    assert_eq!(list(&advice["remove"]), ["-Xmn2m"]);
    assert!(number(&advice["container_limit_bytes"]) <= 512 << 20, "{advice:#}");

    let after =
        sizing_of(&Vec::from_iter(list(&advice["flags"]).iter().map(|it| it.as_str().unwrap())));
    assert!(mistakes(&after).is_empty(), "{after:#}");
    let (measured, expected) = (&after["measured"], &advice["expected"]);
    assert!(
        number(&measured["resident_bytes"]) <= number(&expected["resident_bytes"]),
        "{after:#}"
    );
    // By the bytes between collections, which do not hang on how busy the machine is.
    let each = |it: &Value, rate: &Value| {
        it["allocated_bytes_per_second"].as_f64().unwrap() / rate.as_f64().unwrap()
    };
    let [most, least] =
        [0, 1].map(|end| each(&before["measured"], &expected["collections_per_second"][end]));
    let got = each(measured, &measured["collections_per_second"]);
    assert!((least..most * 1.5).contains(&got), "{got} bytes, and {least} to {most} were expected");
}
