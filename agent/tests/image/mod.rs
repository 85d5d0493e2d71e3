//! The image, under runc, with the DaemonSet's privileges.

use crate::install::built;
use crate::install::container;
use crate::install::main_job;

use crate::support::{Agent, Java, fails_with, isolated, list, output_of};
use container::{Container, java_arguments, start_java};
use serde_json::{Value, json};
use std::{fs, process::Command};
use tempfile::TempDir;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn archive(transport: &str) -> String {
    format!("{transport}:{}", built::file("-image.tar").display())
}

/// The agent's pod in deploy/daemonset.yaml.
fn pod() -> Value {
    let manifest = include_str!("../../../deploy/daemonset.yaml");
    let objects: Vec<Value> = serde_saphyr::from_multiple(manifest).unwrap();
    let daemon_set = objects.iter().find(|object| object["kind"] == "DaemonSet").unwrap();
    daemon_set["spec"]["template"]["spec"].clone()
}

fn capabilities() -> Vec<String> {
    let asked = &pod()["containers"][0]["securityContext"]["capabilities"];
    assert_eq!(asked["drop"], json!(["ALL"]));
    serde_json::from_value(asked["add"].clone()).unwrap()
}

/// Unpacked by skopeo and umoci, and confined as the DaemonSet asks.
fn agent_container(arguments: &[&str]) -> Container {
    let mut container = Container::new(|bundle| {
        let image = format!("{}:test", bundle.with_file_name("layout").display());
        output_of(Command::new("skopeo").args([
            "copy",
            &archive("oci-archive"),
            &format!("oci:{image}"),
        ]));
        output_of(Command::new("umoci").args(["unpack", "--image", &image]).arg(bundle));
    });
    let (pod, config) = (pod(), &mut container.config);
    let context = &pod["containers"][0]["securityContext"];
    assert_eq!(pod["containers"][0]["image"], format!("gc-observatory:{VERSION}"));
    assert_eq!((&pod["hostPID"], &context["privileged"]), (&json!(true), &json!(false)));
    assert_eq!(context["readOnlyRootFilesystem"], true);
    assert_eq!(context["allowPrivilegeEscalation"], false);
    config["root"]["readonly"] = true.into();
    config["process"]["noNewPrivileges"] = true.into();
    config["process"]["user"]["uid"] = context["runAsUser"].clone();
    config["process"]["args"].as_array_mut().unwrap().extend(arguments.iter().map(|&it| it.into()));
    container.grant(&capabilities());
    container.share("pid");
    // For the test to reach it.
    container.share("network");
    container
}

/// Another user's, with no capability, in namespaces of its own.
fn contained_jvm() -> (Java, Container, TempDir) {
    let nothing = TempDir::new().unwrap();
    output_of(Command::new("chmod").arg("755").arg(nothing.path()));
    let mut container = Container::with_java(nothing.path());
    container.grant(&[""; 0]);
    container.config["process"]["user"] = json!({"uid": 1000, "gid": 1000});
    container.config["process"]["args"] = java_arguments().into();
    (start_java(&container.run()), container, nothing)
}

#[test]
fn it_observes_a_jvm_in_another_container() {
    isolated(|| {
        let (mut java, its_container, _usr) = contained_jvm();
        let container = agent_container(&["--all", "--listen=0"]);
        let agent = Agent::run(&mut container.run(), its_container.pid());
        let jvm = main_job::check(&agent, &mut java);
        assert_eq!(jvm["pid"], its_container.pid());
        // A container is not shown the cgroups of others.
        let mut unavailable = jvm["unavailable"].as_object().unwrap().keys();
        assert!(
            unavailable.all(|figure| ["throttling", "container_memory"].contains(&&**figure)),
            "{}",
            jvm["unavailable"]
        );

        // As a kubelet ends it.
        output_of(container.runc("kill").arg(container.id()).arg("TERM"));
        agent.finish_text();
        java.exit();
    });
}

#[test]
fn each_capability_is_needed_and_the_doctor_names_it() {
    isolated(|| {
        let (_java, its_container, _usr) = contained_jvm();
        let pid = its_container.pid().to_string();
        let mut watch = agent_container(&["--pid", &pid, "--listen=0", "--duration=1s"]);
        let mut doctor = agent_container(&["doctor"]);
        output_of(&mut watch.run());
        assert!(output_of(&mut doctor.run()).contains(&format!("ok    JVM {pid}")));
        // That one is only for CRI-O's seccomp profile, which the tests of Kubernetes try.
        for dropped in capabilities().into_iter().filter(|name| name != "PERFMON") {
            let mut rest = capabilities();
            rest.retain(|name| *name != dropped && name != "PERFMON");
            watch.grant(&rest);
            let output = watch.run().output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(said.contains("no permission") && said.contains("agent doctor"), "{said}");
            assert_eq!(output.status.success(), dropped == "SYS_ADMIN", "{said}");
            doctor.grant(&rest);
            let finding = format!("FAIL  privileges: missing CAP_{dropped} ");
            fails_with(&mut doctor.run(), &[&finding, "capabilities of the container"]);
        }
    });
}

#[test]
fn the_doctor_tells_of_namespaces_that_are_in_the_way() {
    let mut doctor = Command::new("unshare");
    doctor.args(["--map-root-user", "--pid", "--fork", "--mount-proc"]);
    fails_with(
        doctor.arg(built::file("-linux")).arg("doctor"),
        &["FAIL  privileges: in a user namespace", "only this pid namespace"],
    );
}

#[test]
fn dockers_format_gives_the_same_image() {
    let inspect = |image: String| -> Value {
        let mut skopeo = Command::new("skopeo");
        serde_json::from_str(&output_of(skopeo.args(["inspect", "--config", &image]))).unwrap()
    };
    let config = inspect(format!("{}:{VERSION}", archive("oci-archive")));
    assert_eq!(config["config"]["Entrypoint"], json!(["/usr/bin/agent"]));
    assert_eq!(list(&config["rootfs"]["diff_ids"]).len(), 1);
    assert_eq!(inspect(format!("{}:gc-observatory:{VERSION}", archive("docker-archive"))), config);
}

#[test]
fn a_second_build_has_the_same_bytes() {
    let earlier = fs::read(built::folder().join("earlier-build")).unwrap();
    assert!(earlier == fs::read(built::file("-image.tar")).unwrap());
}
