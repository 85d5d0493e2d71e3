//! What many JVMs' outputs hold, and what they must not.

use super::{SMALL, attached, collects, observe_all, of_jvm, start_attached};
use crate::support::{
    AGENT, Agent, Java, Jdk, isolated, metrics::promtool_accepts, output_of, wait_for,
    workload_classes,
};
use std::{fs, process::Command};
use tempfile::TempDir;

/// Every JVM of the tests has it among its arguments.
const SECRET: &str = "hunter2";
const JAR: &str = r#"a "b" <i>\c.jar"#;

fn everything_served(agent: &Agent, pid: u32) -> String {
    let below = "pauses sites methods findings heap frames timeline profiles/allocation.folded";
    let routes = below.split(' ').map(|below| format!("/api/v1/jvms/{pid}/{below}"));
    let routes = routes.chain(["/", "/metrics", "/api/v1/jvms"].map(String::from));
    let answers = routes.map(|route| agent.get(&route));
    answers.inspect(|it| assert_eq!(it.status, 200, "{}", it.body)).map(|it| it.body).collect()
}

#[test]
fn no_command_line_reaches_a_label_page_log_or_recording() {
    isolated(|| {
        let (jdk, classes, folder) =
            (Jdk::release(17), workload_classes(), TempDir::new().unwrap());
        let jar = folder.path().join(SECRET).join(JAR);
        fs::create_dir(jar.parent().unwrap()).unwrap();
        output_of(
            jdk.tool("jar")
                .arg("cfe")
                .arg(&jar)
                .args(["Workload", "-C"])
                .arg(classes.path())
                .arg("."),
        );
        let property = format!("-Ddb.password={SECRET}");
        // As a launcher of its own may set it.
        let command = format!("--token={SECRET} serve");
        let source = folder.path().join("Launcher.c");
        fs::write(&source, include_str!("launcher.c")).unwrap();
        let launcher = folder.path().join("launcher");
        let headers =
            ["include", "include/linux"].map(|it| format!("-I{}", jdk.home.join(it).display()));
        output_of(
            Command::new("cc")
                .args(["-Wall", "-Wextra", "-Werror"])
                .args(headers)
                .arg(&source)
                .arg(jdk.libjvm())
                .arg("-o")
                .arg(&launcher)
                .arg(format!("-Wl,-rpath,{}", jdk.libjvm().parent().unwrap().display())),
        );

        let out = TempDir::new().unwrap();
        let file = out.path().join("run.gcr");
        let agent = observe_all(&["--json", "--record", file.to_str().unwrap()]);
        let mut jvms = [
            (jdk.start(&["-Xmx64m", &property]), Some("Workload")),
            (Java::start(jdk.tool("java").args(SMALL).arg("-jar").arg(&jar)), Some(JAR)),
            (
                Java::start(Command::new(&launcher).arg(format!("-Dsun.java.command={command}"))),
                None,
            ),
        ];
        let mut shown = String::new();
        for (java, main) in &mut jvms {
            let pid = java.pid();
            assert_eq!(attached(&agent, pid)["main"].as_str(), *main);
            java.ask("churn 30");
            collects(&agent, java, pid, 1);
            shown += &everything_served(&agent, pid);
        }
        promtool_accepts(&agent.get("/metrics").body);
        assert!(shown.contains(r#"main="a \"b\" <i>\\c.jar""#));
        shown += &agent.stderr();
        shown += &serde_json::to_string(&agent.interrupt().0).unwrap();

        let files = Vec::from_iter(fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().path()));
        assert_eq!(files.len(), jvms.len());
        for (java, _) in &jvms {
            let start = format!("/run-{}-", java.pid());
            let file = files.iter().find(|file| file.to_str().unwrap().contains(&start)).unwrap();
            let replay =
                Agent::run(Command::new(AGENT).arg("replay").arg(file).args(["--listen", "0"]), 0);
            assert_eq!(replay.jvm()["labels"]["node"], "n1");
            shown += &everything_served(&replay, java.pid());
        }
        assert!(!shown.contains(SECRET));
    });
}

#[test]
fn watching_one_heap_costs_the_other_jvms_nothing() {
    isolated(|| {
        let agent = observe_all(&[]);
        let mut jvms = [17, 21].map(|feature| start_attached(&agent, feature));
        let [unwatched, watched] = jvms.each_ref().map(Java::pid);
        wait_for("frames", || {
            agent.get(&format!("/api/v1/jvms/{watched}/heap"));
            jvms.iter_mut().for_each(|java| _ = java.ask("gc"));
            of_jvm(&agent, "agent_heap_frames_total", watched, &[]).filter(|&frames| frames > 10.0)
        });
        assert_eq!(of_jvm(&agent, "agent_heap_frames_total", unwatched, &[]), None);
    });
}
