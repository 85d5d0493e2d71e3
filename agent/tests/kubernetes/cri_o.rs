//! The DaemonSet's capabilities, under runc and the rule for `perf_event_open` in CRI-O's profile.

use super::{cluster::manifest, container::Container, main_job};
use crate::support::{AGENT, Agent, isolated};
use serde_json::{Value, json};
use std::path::Path;
use tempfile::TempDir;

const ENOSYS: u32 = 38;

fn capabilities() -> Vec<String> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&manifest()).unwrap();
    let added = "/spec/template/spec/containers/0/securityContext/capabilities/add";
    serde_json::from_value(objects.iter().find_map(|it| it.pointer(added)).unwrap().clone())
        .unwrap()
}

/// From 1.31 to 1.35.0 CRI-O allows the call only with `PERFMON`, whatever else a container has.
fn agent_under_cri_o(usr: &Path, pid: u32, capabilities: &[String]) -> Container {
    let mut container = Container::with_java(usr);
    container.mount("/agent", "bind", Path::new(AGENT), &["bind", "ro"]);
    container.grant(capabilities);
    container.share("pid");
    container.share("network");
    if !capabilities.contains(&"PERFMON".into()) {
        let rule =
            json!({"names": ["perf_event_open"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS});
        container.config["linux"]["seccomp"] =
            json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]});
    }
    container.config["process"]["args"] =
        json!(["/agent", "--pid", pid.to_string(), "--listen=0", "--json", "--duration=2s"]);
    container
}

#[test]
fn its_seccomp_profile_costs_no_figure() {
    isolated(|| {
        let (java, nothing) = (main_job::jdk().start(&["-XX:+UseG1GC"]), TempDir::new().unwrap());
        // Before Linux 6.10 every probe is a perf event, and without the call the agent fails.
        let has_hot_methods = |capabilities: &[String]| {
            let container = agent_under_cri_o(nothing.path(), java.pid(), capabilities);
            let mut agent = Agent::run(&mut container.run(), java.pid());
            let has_run = agent.process.wait().success();
            println!("with {capabilities:?}: {}", agent.stderr());
            has_run && agent.finish().summary()["unavailable"]["methods"].is_null()
        };
        let mut capabilities = capabilities();
        assert!(has_hot_methods(&capabilities));
        capabilities.retain(|name| name != "PERFMON");
        assert!(!has_hot_methods(&capabilities), "the profile denies nothing");
    });
}
