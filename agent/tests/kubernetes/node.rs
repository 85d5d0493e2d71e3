//! The rest of a one-node cluster: controllers, scheduler, kubelet, containerd and a pod network.

use super::{
    cluster::{ADMIN, AUTHORITY, NODE, Server, patiently, succeeds},
    sandbox::{ADDRESS, SCRATCH, command, file, said_by},
};
use crate::support::{Jdk, output_of, setting, workload_classes};
use serde_json::json;
use std::{collections::BTreeSet, env, fs};

/// A JDK and the tests' classes. With no command it only sleeps, so it serves as `pause` too.
pub const JAVA_IMAGE: &str = "localhost/java:test";
pub const STATIC_PODS: &str = "static-pods";

pub fn start() -> Vec<Server> {
    let mut servers = vec![containerd()];
    patiently("containerd", || succeeds("ctr version"));
    for archive in [java_image(), agent_image()] {
        output_of(command("ctr --namespace=k8s.io images import").arg(archive));
    }
    let common = format!("--kubeconfig={ADMIN} --leader-elect=false --secure-port=0");
    servers.extend([
        kubelet(),
        Server::start(&format!("kube-scheduler {common}")),
        Server::start(&format!(
            "kube-controller-manager {common} --root-ca-file={AUTHORITY}
            --controllers=daemonset,serviceaccount,root-ca-cert-publisher,nodelifecycle
            --controllers=garbagecollector"
        )),
    ]);
    let ready = format!("kubectl wait --for=condition=Ready --timeout=5s node/{NODE}");
    patiently("the node", || succeeds(&ready));
    servers
}

fn containerd() -> Server {
    let addresses = json!({"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": ADDRESS.to_owned() + "/32"}]});
    let plugins = json!([{"type": "ptp", "ipam": addresses}]);
    file("cni/pods.conflist", json!({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}));
    let folders = setting("TEST_KUBERNETES");
    let plugins = env::split_paths(&folders).find(|folder| folder.join("ptp").exists()).unwrap();
    let config = format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{JAVA_IMAGE}"
        # Lowering the score takes CAP_SYS_RESOURCE, which a test machine may lack.
        restrict_oom_score_adj = true
        # Its profile would be loaded for the whole machine.
        disable_apparmor = true
        cni = {{ bin_dir = {plugins:?}, conf_dir = "{SCRATCH}/cni" }}"#
    );
    Server::start(&format!("containerd --config={}", file("containerd.toml", config)))
}

fn kubelet() -> Server {
    fs::create_dir(format!("{SCRATCH}/{STATIC_PODS}")).unwrap();
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "staticPodPath": format!("{SCRATCH}/{STATIC_PODS}"),
        "volumePluginDir": format!("{SCRATCH}/volume-plugins"),
        "resolvConf": "",
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "protectKernelDefaults": true,
        "makeIPTablesUtilChains": false,
        "localStorageCapacityIsolation": false,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
    });
    Server::start(&format!(
        "kubelet --config={} --kubeconfig={ADMIN} --hostname-override={NODE} --node-ip={ADDRESS}",
        file("kubelet.json", config)
    ))
}

/// The one that `cargo xtask image` makes.
fn agent_image() -> String {
    let files = fs::read_dir(setting("TEST_PACKAGES")).unwrap();
    let mut paths = files.map(|entry| entry.unwrap().path().display().to_string());
    paths.find(|path| path.ends_with("-image.tar")).expect("CANNOT RUN: no image was built")
}

/// In the format of `docker save`.
fn java_image() -> String {
    let (jdk, classes) = (Jdk::release(21), workload_classes());
    let mut libraries = command("ldd /usr/bin/sleep");
    let libraries = output_of(libraries.arg(jdk.libjvm()).arg(jdk.home.join("lib/libjli.so")));
    let libraries = libraries.split_whitespace().filter(|word| word.starts_with("/lib"));

    let layer = file("java/layer.tar", "");
    let mut tar = command(&format!("tar --create --dereference --file={layer} /usr/bin/sleep"));
    tar.args(BTreeSet::from_iter(libraries)).args([
        "--exclude=src.zip",
        "--exclude=*.jsa",
        "--exclude=ct.sym",
    ]);
    tar.args(["--hard-dereference", "--mode=a+rX", "--transform=s,^[.]/,java/,"]);
    tar.arg("-C").arg(&jdk.home).args(["./bin/java", "./conf", "./lib"]);
    output_of(tar.arg("-C").arg(classes.path()).arg("./"));

    let digest = format!("sha256:{}", &said_by(&format!("sha256sum {layer}"))[..64]);
    let config = json!({
        "os": "linux",
        "architecture": "amd64",
        "config": {"Entrypoint": ["/usr/bin/sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [digest]},
    });
    file("java/config.json", config);
    let image = json!({"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [JAVA_IMAGE]});
    file("java/manifest.json", json!([image]));
    said_by(&format!("tar --create --file={SCRATCH}/java.tar -C {SCRATCH}/java ."));
    format!("{SCRATCH}/java.tar")
}
