//! The image under a real kubelet, observing JVMs in other pods.

use super::{
    cluster::{Cluster, NAME, NODE, Server, apply, get, helm, manifest, patiently, succeeds},
    node::{self, JAVA_IMAGE, STATIC_PODS},
    sandbox::{self, file, said_by},
    series::{COLLECTIONS, Scraper},
};
use crate::support::{list, metrics::promtool_accepts, output_of};
use serde_json::{Value, json};
use std::{fs, net::TcpStream};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn the_daemonset_observes_jvms_in_other_pods() {
    sandbox::run(|| {
        let _cluster = Cluster::start();
        let _node = node::start();
        patiently("the default account", || succeeds("kubectl get serviceaccount default"));
        apply(&java_pod("cart"));
        file(&format!("{STATIC_PODS}/fixed.json"), java_pod("fixed"));

        said_by(&format!("kubectl apply -f {}", file("plain.yaml", manifest())));
        as_the_plain_manifest_has_it(&agent_address());
        said_by(&format!("kubectl -n {NAME} delete daemonset {NAME}"));

        said_by(&format!("kubectl -n {NAME} create secret generic t --from-literal=token={TOKEN}"));
        let values = json!({
            "http": {"expose": true, "tokenSecret": {"name": "t"}},
            "gcspy": {"enabled": true, "expose": true},
            "incidents": {"enabled": true},
            "exclude": ["pod=fixed-*", "name=$(NODE_NAME)"],
        });
        patiently("the first agent to go", || agent_pods().is_empty().then_some(()));
        output_of(helm("install", &values).args(["--take-ownership", "--force-conflicts"]));
        with_everything_turned_on(&agent_address());
    });
}

fn as_the_plain_manifest_has_it(address: &str) {
    let scraper = Scraper(format!("http://{address}:9848"));
    let labels = format!("namespace=default pod=cart container=app node={NODE} main=Workload");
    let pid = scraper.attached(&labels);
    scraper.attached(&format!("pod=fixed-{NODE} container=app"));
    scraper.expect("agent_kubernetes_up", "", 1);

    let logged = || said_by("kubectl logs cart -c app").matches("Pause Full").count();
    tell(pid, "gc\ngc\ngc\n");
    patiently("the JVM's own log", || (logged() == 3).then_some(()));
    scraper.expect(COLLECTIONS, &labels, 3);
    promtool_accepts(&scraper.metrics());

    assert_eq!(scraper.get("/api/v1/jvms", None).unwrap().0, 404);
    assert!(TcpStream::connect((address, 9847)).is_err());
    let _forward = Server::start(&format!("kubectl -n {NAME} port-forward daemonset/{NAME} 9847"));
    let page = Scraper("http://127.0.0.1:9847".into());
    assert_eq!(patiently("the port-forward", || page.get("/", None)).0, 200);

    tell(pid, "retain 20\n");
    patiently("the pod's CPU limit to be blamed", || {
        tell(pid, "gc\ngc\n");
        page.get("/api/v1/jvms", None)?.1.contains("may use 0.2 CPUs").then_some(())
    });

    // An unknown command ends the JVM, and the kubelet starts another.
    tell(pid, "crash\n");
    patiently("the container's next run", || {
        let api: Value = serde_json::from_str(&page.get("/api/v1/jvms", None)?.1).unwrap();
        let mut others = list(&api["jvms"]).iter().filter(|jvm| jvm["pid"] != pid);
        others.find_map(|jvm| {
            scraper.sum("jvm_memory_used_bytes", &format!("{labels} pid={}", jvm["pid"]))
        })
    });
    println!("{}", said_by(&format!("kubectl -n {NAME} logs daemonset/{NAME}")));
    assert_eq!(scraper.sum("agent_attach_failures_total", ""), Some(0.0));
    assert_eq!(agent_pods()[0]["status"]["containerStatuses"][0]["restartCount"], 0);
}

fn with_everything_turned_on(address: &str) {
    let scraper = Scraper(format!("http://{address}:9848"));
    let pid = scraper.attached("pod=cart");
    scraper.expect("agent_jvms", "state=excluded", 1);
    let api = Scraper(format!("http://{address}:9847"));
    assert_eq!(api.get("/api/v1/jvms", None).unwrap().0, 401);
    assert_eq!(api.get("/api/v1/jvms", Some(TOKEN)).unwrap().0, 200);
    TcpStream::connect((address, 3000)).unwrap();

    let processes = procfs::process::all_processes().unwrap().flatten();
    let arguments = Vec::from_iter(processes.flat_map(|it| it.cmdline().unwrap_or_default()));
    assert!(arguments.contains(&"--exclude=name=$(NODE_NAME)".into()));

    tell(pid, "crash\n");
    let ending = format!("-{pid}-exited.html");
    patiently("an incident on the node", || {
        let mut files = fs::read_dir("/var/lib/gc-observatory").unwrap().flatten();
        files.find(|it| it.file_name().to_string_lossy().ends_with(&ending))
    });
}

/// An unprivileged user's JVM with a CPU limit, beside a second container.
fn java_pod(name: &str) -> Value {
    let java = "/java/bin/java -XX:+UseSerialGC -Xms256m -Xlog:gc -cp /java Workload";
    let app = json!({
        "name": "app",
        "image": JAVA_IMAGE,
        "command": Vec::from_iter(java.split(' ')),
        "stdin": true,
        "resources": {"limits": {"cpu": "200m"}},
        "securityContext": {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}},
    });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"containers": [{"name": "idle", "image": JAVA_IMAGE}, app]},
    })
}

fn tell(pid: u32, commands: &str) {
    fs::write(format!("/proc/{pid}/fd/0"), commands).unwrap();
}

fn agent_pods() -> Vec<Value> {
    list(&get(&format!("-n {NAME} pods"))["items"]).into()
}

/// Once the kubelet's own probe has found the agent ready.
fn agent_address() -> String {
    patiently("the agent's pod to be ready", || {
        let status = agent_pods().pop()?["status"].take();
        let agent = &status["containerStatuses"][0];
        assert!(agent["lastState"]["terminated"].is_null(), "the agent ended: {agent:#}");
        status["podIP"].as_str().filter(|_| agent["ready"] == true).map(String::from)
    })
}
