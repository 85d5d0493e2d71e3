//! The agent on real JVMs, with a real API server and the chart's account. The test is the kubelet.

use super::{
    cluster::{Cluster, NAME, NODE, apply, helm, install_chart, kubeconfig, patiently},
    sandbox::{self, command, hand_down_controllers, hierarchies, said_by},
    series::{COLLECTIONS, Scraper},
};
use crate::support::{AGENT, Agent, Java, Jdk, fails_with, output_of, wait_for};
use serde_json::{Value, json};
use std::{fs, path::PathBuf};

/// A pod that the server knows. Its second container has the id that `start_java` uses.
struct Pod {
    uid: String,
    container_id: String,
}

impl Pod {
    fn create(namespace: &str, name: &str, node: &str, annotations: Value) -> Self {
        for (kind, name) in [("Namespace", namespace), ("ServiceAccount", "default")] {
            let metadata = json!({"name": name, "namespace": namespace});
            apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}));
        }
        let env = json!([{"name": "PASSWORD", "value": "hunter2"}]);
        let containers =
            ["proxy", "app"].map(|name| json!({"name": name, "image": "a", "env": env}));
        let made = apply(&json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
            "spec": {"nodeName": node, "containers": containers},
        }));
        let uid = made["metadata"]["uid"].as_str().unwrap().to_owned();
        let container_id = uid.replace('-', "").repeat(2);
        let status = json!({"name": "app", "containerID": format!("containerd://{container_id}")});
        let patch = json!({"status": {"containerStatuses": [status]}});
        said_by(&format!(
            "kubectl -n {namespace} patch pod {name} --subresource=status -p {patch}"
        ));
        Self { uid, container_id }
    }

    fn cgroup(&self) -> PathBuf {
        let (uid, id) = (self.uid.replace('-', "_"), &self.container_id);
        cgroup(&format!("kubepods-burstable-pod{uid}.slice/cri-containerd-{id}.scope"))
    }

    fn start_java(&self) -> Java {
        let mut java = in_cgroup(self.cgroup());
        java.arg(Jdk::release(21).home.join("bin/java"));
        Java::start(java.args(["-XX:+UseSerialGC", "-XX:+PerfDisableSharedMem", "-Xmx64m"]))
    }
}

/// Makes one where the kubelet would, in the hierarchy of the CPU controller.
fn cgroup(below: &str) -> PathBuf {
    let all = hierarchies();
    let root = all.iter().find(|it| it.super_options.contains_key("cpu")).unwrap_or(&all[0]);
    let mut folder = root.mount_point.clone();
    for name in ["kubepods.slice", "kubepods-burstable.slice"].into_iter().chain(below.split('/')) {
        hand_down_controllers(&folder);
        folder.push(name);
        fs::create_dir_all(&folder).unwrap();
    }
    folder
}

fn in_cgroup(folder: PathBuf) -> std::process::Command {
    let mut shell = command("sh -ec");
    shell.arg("echo $$ > $0/cgroup.procs; exec \"$@\"").arg(folder);
    shell
}

/// In a cgroup namespace of its own, as a pod is under cgroup v2.
fn start_agent(config: &str, flags: &str) -> (Agent, Scraper) {
    let mut agent = in_cgroup(cgroup("agent.slice/agent.scope"));
    agent.args(["unshare", "--cgroup", AGENT, "--all", "--kubernetes", "--listen=0"]);
    agent.args(["--node", NODE]).args(flags.split_whitespace());
    let agent = Agent::run(agent.env("KUBECONFIG", config), 0);
    patiently("/readyz", || (agent.get("/readyz").status == 200).then_some(()));
    let scraper = Scraper(agent.url().trim_end_matches('/').into());
    (agent, scraper)
}

fn account() -> String {
    kubeconfig("account", &said_by(&format!("kubectl -n {NAME} create token {NAME}")))
}

#[test]
fn jvms_are_labelled_and_filtered_by_their_pods_whether_or_not_the_server_is_there() {
    sandbox::run(|| {
        let mut cluster = Cluster::start();
        install_chart(&json!({}));
        let config = account();
        filters_follow_the_pods(&config);

        let [cart, stock] =
            ["cart", "stock"].map(|name| Pod::create("shop", name, NODE, json!({})));
        let mut first = cart.start_java();
        let (agent, scraper) = start_agent(&config, "");
        let labels = format!("namespace=shop pod=cart container=app node={NODE} main=Workload");
        assert_eq!(scraper.attached(&labels), first.pid());
        scraper.expect("agent_kubernetes_up", "", 1);

        cluster.kill_api_server();
        scraper.expect("agent_kubernetes_up", "", 0);
        first.ask("gc");
        scraper.expect(COLLECTIONS, &labels, 1);
        let second = stock.start_java();
        assert_eq!(scraper.attached("namespace=shop pod=stock container=app"), second.pid());
        // One that starts now knows no pod, and observes all the same.
        let (_late_agent, late) = start_agent(&config, "");
        assert_eq!(late.attached(&format!("container={}", &cart.container_id[..12])), first.pid());
        assert_eq!(late.sum("agent_kubernetes_up", ""), Some(0.0));

        cluster.start_api_server();
        let third = Pod::create("shop", "new", NODE, json!({})).start_java();
        for scraper in [&scraper, &late] {
            scraper.expect("agent_kubernetes_up", "", 1);
            assert_eq!(scraper.attached("pod=new container=app"), third.pid());
            assert_eq!(scraper.attached(&labels), first.pid());
        }
        scraper.expect(COLLECTIONS, &labels, 1);

        let log = agent.stderr();
        println!("{log}");
        let changes =
            Vec::from_iter(log.lines().filter_map(|line| line.split_once("Kubernetes: ")));
        let changes = Vec::from_iter(changes.iter().map(|(_, it)| it.split(['(', ',']).next()));
        assert_eq!(changes[1], Some("the API server is away "));
        assert_eq!(changes.last(), changes.first());
        assert!(changes.windows(2).all(|pair| pair[0] != pair[1]));
        assert!(
            ![log, scraper.metrics(), agent.get("/api/v1/jvms").body].concat().contains("hunter2")
        );
    });
}

fn filters_follow_the_pods(config: &str) {
    let pods = [
        Pod::create("shop", "wanted", NODE, json!({"observe": "yes"})),
        Pod::create("shop", "shy", NODE, json!({"observe": "no"})),
        Pod::create("bank", "foreign", NODE, json!({})),
        Pod::create("shop", "remote", "node-b", json!({})),
    ];
    let jvms = pods.each_ref().map(Pod::start_java);
    let (_agent, scraper) =
        start_agent(config, "--include namespace=sh* --exclude annotation=observe=no");
    let expect_states = |attached, excluded| {
        for (state, count) in [("attached", attached), ("excluded", excluded), ("waiting", 1)] {
            scraper.expect("agent_jvms", &format!("state={state}"), count);
        }
    };
    expect_states(1, 2);
    assert_eq!(scraper.attached("pod=wanted"), jvms[0].pid());
    assert!(!scraper.metrics().contains("remote"));

    said_by("kubectl -n shop annotate pod shy observe-");
    expect_states(2, 1);
    assert_eq!(scraper.attached("pod=shy"), jvms[1].pid());
    said_by("kubectl -n shop annotate --overwrite pod wanted observe=no");
    expect_states(1, 2);
}

#[test]
fn a_refusal_names_its_fix_and_the_watch_begins_once_that_is_made() {
    sandbox::run(|| {
        let unconfigured =
            || command(&format!("{AGENT} --all --kubernetes --listen=0 --duration=5s"));
        fails_with(&mut unconfigured(), &["service account", "KUBECONFIG"]);
        fails_with(unconfigured().arg("--node=a,b=c"), &["kubectl get nodes"]);

        let _cluster = Cluster::start();
        install_chart(&json!({"rbac": {"create": false}}));
        let (stranger, _) = start_agent(&kubeconfig("stranger", "no-such-token"), "");
        let (agent, scraper) = start_agent(&account(), "");
        let fix = "a ClusterRole that may list and watch pods";
        for (agent, words) in [(&stranger, "refuses the agent's credentials"), (&agent, fix)] {
            patiently(words, || agent.stderr().contains(words).then_some(()));
        }
        assert_eq!(scraper.sum("agent_kubernetes_up", ""), Some(0.0));
        output_of(&mut helm("upgrade", &json!({"rbac": {"create": true}})));
        scraper.expect("agent_kubernetes_up", "", 1);
        assert_eq!(agent.stderr().matches(fix).count(), 1, "{}", agent.stderr());
    });
}

#[test]
fn throttling_is_seen_from_another_cgroup_namespace() {
    sandbox::run(|| {
        let pod = Pod { uid: "1".repeat(32), container_id: "2".repeat(64) };
        let mut java = pod.start_java();
        java.ask("retain 20");
        let limited = pod.cgroup().parent().unwrap().to_owned();
        let quota = ["cpu.max", "cpu.cfs_quota_us"].map(|name| limited.join(name));
        let quota = quota.iter().find(|file| file.exists()).expect("CANNOT RUN: no CPU quota");
        fs::write(quota, "10000").unwrap();

        let mut agent = in_cgroup(cgroup("agent.slice/agent.scope"));
        agent.args(["unshare", "--cgroup", "--mount", "sh", "-ec"]);
        agent.args(["umount -R /sys/fs/cgroup; exec \"$@\"", "sh", AGENT, "--json", "--listen=0"]);
        let agent = Agent::run(agent.arg(format!("--pid={}", java.pid())), java.pid()).ready();
        wait_for("the finding", || {
            // One pause may fit into the quota. Several in a row do not.
            for _ in 0..10 {
                java.ask("gc");
            }
            agent.jvm()["findings"].to_string().contains("may use 0.1 CPUs").then_some(())
        });
    });
}
