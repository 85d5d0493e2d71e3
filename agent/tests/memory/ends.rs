//! Each way in which a JVM can end.

use crate::{
    findings::run::{native_site, says},
    support::{
        Agent, Cgroup, Java, Jdk,
        cells::{cells, check_each},
        list,
    },
};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The summary, once the `detached` event has said the same.
fn end_of(mut java: Java, end: impl FnOnce(&mut Java, &Agent)) -> Value {
    let agent = Agent::attach(java.pid());
    end(&mut java, &agent);
    let report = agent.finish();
    assert_eq!(report.of_type("detached")[0]["exit"], report.summary()["exit"]);
    report.summary().clone()
}

fn exit(how: &str, status: Option<u8>, signal: Option<u8>) -> Value {
    json!({ "how": how, "status": status, "signal": signal })
}

#[test]
fn an_exit_a_failure_a_request_and_a_kill_are_told_apart_and_none_is_a_finding() {
    let ends: [(fn(&mut Java), _); 4] = [
        (Java::exit, exit("exited", Some(0), None)),
        (|java| java.send("fail"), exit("exited", Some(3), None)),
        (|java| java.process.signal(Signal::TERM), exit("exited", Some(143), None)),
        (|java| java.process.signal(Signal::KILL), exit("killed", None, Some(9))),
    ];
    for (end, expected) in ends {
        let summary = end_of(Jdk::release(17).start_main("Native", &[]), |java, _| end(java));
        assert_eq!(summary["exit"], expected);
        assert!(list(&summary["findings"]).is_empty(), "{:#}", summary["findings"]);
        assert!(summary["checked"].to_string().contains("oom_killed"));
    }
}

#[test]
fn a_crash_is_named_with_its_line_whether_or_not_it_ends_by_a_signal() {
    let all = [cells(&[8, 25, 26, 27], &[""]), cells(&[17], &["-XX:-CreateCoredumpOnCrash"])];
    check_each(all.into_iter().flatten(), |cell| {
        let folder = TempDir::new().unwrap();
        let mut command = cell.jdk.tool("java");
        let java = Java::start_main(command.args(&cell.flags).current_dir(&folder), "Native");
        let summary = end_of(java, |java, _| java.send("crash"));
        let (status, signal) =
            if cell.flags.is_empty() { (None, Some(6)) } else { (Some(1), None) };
        assert_eq!(summary["exit"], exit("crashed", status, signal));
        let finding = &summary["findings"][0];
        assert_eq!([&finding["kind"], &finding["site"]], ["crashed", &native_site("crash")]);
        says(finding, "advice", "That line uses Unsafe")
    });
}

#[test]
fn a_kill_for_lack_of_memory_says_what_had_grown_and_who_took_it() {
    check_each(cells(&[8, 17, 25, 26, 27], &["-Xmx64m"]), |cell| {
        let container = Cgroup::with_memory(200 << 20);
        let mut command = container.command(&cell.jdk.home.join("bin/java"));
        let java = Java::start_main(command.args(&cell.flags), "Native");
        let summary = end_of(java, |java, agent| {
            // On a busy machine, the flood alone could be over between two looks.
            java.ask("unsafe badly");
            agent.until("memory", |it| it["native_sites"].to_string().contains("Native.block"));
            java.send("flood")
        });
        assert_eq!(summary["exit"], exit("oom_killed", None, Some(9)));
        assert_eq!(summary["memory"]["container"]["limit_bytes"], 200 << 20);
        assert_eq!(summary["memory"]["growth"]["parts"][0]["part"], "malloc");
        says(&summary["sizing"], "withheld", "no size is enough");
        // The flood's thread is new, and runs little but native code.
        let mut sites = list(&summary["memory"]["native_sites"]).iter();
        assert!(sites.all(|it| it["site"] != "[other thread]" || it["samples"].as_u64() < Some(5)));
        let finding = &summary["findings"][0];
        assert_eq!([&finding["kind"], &finding["site"]], ["oom_killed", &native_site("block")]);
        says(finding, "evidence", ": malloc from ")
    });
}

#[test]
fn a_container_is_near_its_limit_only_once_the_heap_has_filled_it() {
    for (heap, is_near) in [("-Xms96m", false), ("-Xms224m", true)] {
        let container = Cgroup::with_memory(256 << 20);
        let mut command = container.command(&Jdk::release(17).home.join("bin/java"));
        command.args([heap, "-Xmx224m", "-XX:+AlwaysPreTouch"]);
        let java = Java::start_main(&mut command, "Native");
        let agent = Agent::attach(java.pid());
        let is_judged = |it: &Value| !it["unchecked"].to_string().contains("near_container_limit");
        let found = agent.until("findings", is_judged);
        let kinds = Vec::from_iter(list(&found["findings"]).iter().map(|it| &it["kind"]));
        assert_eq!(kinds, Vec::from_iter(is_near.then_some("near_container_limit")), "{found:#}");
        if is_near {
            says(&found["findings"][0], "advice", "m or less, or raise the container's limit");
        }
        let limit = format!("jvm_container_memory_limit_bytes{{pid=\"{}\"}} 268435456", java.pid());
        assert!(agent.get("/metrics").body.contains(&limit));
    }
}
