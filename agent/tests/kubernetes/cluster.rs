//! A real kube-apiserver and etcd, with RBAC on. Only for use in the sandbox.

use super::sandbox::{ADDRESS, SCRATCH, command, file, said_by};
use crate::support::{Owned, output_of, wait_for};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    process::Command,
    thread,
    time::Duration,
};

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
pub const NODE: &str = "node-a";
/// Of the release, its namespace and its objects.
pub const NAME: &str = "gc-observatory";
/// Where kubectl and helm look by themselves.
pub const ADMIN: &str = "/run/test/.kube/config";
pub const AUTHORITY: &str = "/run/test/certificates/apiserver.crt";

pub struct Cluster {
    api_server: Option<Server>,
    _etcd: Server,
}

/// The end of its log is shown if the test fails.
pub struct Server {
    _process: Owned,
    log: String,
}

impl Server {
    pub fn start(line: &str) -> Self {
        let mut command = command(line);
        let log = file(&format!("{}.log", command.get_program().display()), "");
        let output = || File::options().append(true).open(&log).unwrap();
        Self { _process: Owned::spawn(command.stdout(output()).stderr(output())), log }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            let end = Command::new("tail").args(["-n", "12", &self.log]).output().unwrap().stdout;
            eprintln!("--- {}\n{}", self.log, String::from_utf8_lossy(&end));
        }
    }
}

impl Cluster {
    pub fn start() -> Self {
        let etcd = Server::start(&format!("etcd --data-dir={SCRATCH}/etcd"));
        said_by(&format!("openssl genrsa -out {SCRATCH}/accounts.key 2048"));
        file("tokens.csv", "admin-token,admin,admin,system:masters\n");
        kubeconfig(".kube/config", "admin-token");
        let mut cluster = Self { api_server: None, _etcd: etcd };
        cluster.start_api_server();
        cluster
    }

    pub fn start_api_server(&mut self) {
        self.api_server = Some(Server::start(&format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --authorization-mode=RBAC
            --bind-address={ADDRESS} --advertise-address={ADDRESS} --secure-port=443
            --service-cluster-ip-range={ADDRESS}/24 --endpoint-reconciler-type=none
            --cert-dir={SCRATCH}/certificates --token-auth-file={SCRATCH}/tokens.csv
            --service-account-issuer=test --service-account-key-file={SCRATCH}/accounts.key
            --service-account-signing-key-file={SCRATCH}/accounts.key
            --kubelet-preferred-address-types=InternalIP
            --feature-gates=SizeBasedListCostEstimate=false"
        )));
        patiently("the API server", || succeeds("kubectl get --raw=/readyz"));
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }
}

/// For checks that are too costly to repeat at once.
pub fn patiently<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    wait_for(what, || {
        check().or_else(|| {
            thread::sleep(Duration::from_millis(400));
            None
        })
    })
}

pub fn succeeds(line: &str) -> Option<String> {
    let output = command(line).output().unwrap_or_else(|why| panic!("CANNOT RUN {line}: {why}"));
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}

pub fn kubeconfig(name: &str, token: &str) -> String {
    let cluster =
        json!({"server": format!("https://{ADDRESS}"), "certificate-authority": AUTHORITY});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token.trim()}}],
    });
    file(name, config)
}

/// Returns the object as the server has it.
pub fn apply(object: &Value) -> Value {
    let path = file("object.json", object);
    serde_json::from_str(&said_by(&format!("kubectl apply --output=json -f {path}"))).unwrap()
}

pub fn get(what: &str) -> Value {
    serde_json::from_str(&said_by(&format!("kubectl get --output=json {what}"))).unwrap()
}

/// `install`, `upgrade` or `template`, with these values.
pub fn helm(verb: &str, values: &Value) -> Command {
    let mut helm = command(&format!("helm {verb} {NAME} --namespace={NAME}"));
    helm.arg(format!("{DEPLOY}/helm/{NAME}")).arg("--values").arg(file("values.json", values));
    helm
}

pub fn install_chart(values: &Value) {
    output_of(helm("install", values).arg("--create-namespace"));
}

pub fn manifest() -> String {
    fs::read_to_string(format!("{DEPLOY}/daemonset.yaml")).unwrap()
}
