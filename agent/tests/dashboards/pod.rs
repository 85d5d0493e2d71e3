//! A pod for JVMs to be in: a cgroup of its name, and a mock API server that lists it.

use crate::support::{Cgroup, Java, Jdk, servers::serve};
use axum::{Json, Router, extract::RawQuery};
use serde_json::json;
use std::{fs, future, mem, process::Command};
use tempfile::TempDir;

/// Far more than its JVMs use.
const LIMIT_BYTES: u64 = 8 << 30;

pub struct Pod {
    uid: String,
    cgroup: Cgroup,
    /// Under cgroups v1, a limit on memory is in another hierarchy.
    memory: Option<Cgroup>,
    folder: TempDir,
}

impl Pod {
    pub fn new() -> Self {
        let uid = format!("{:032x}", jiff::Timestamp::now().as_nanosecond());
        let (cgroup, memory) =
            (container(&uid, "c"), Cgroup::is_v1().then(|| Cgroup::with_memory(LIMIT_BYTES)));

        let pod = json!({
            "metadata": {"uid": uid, "name": "orders-0", "namespace": "shop"},
            "spec": {"containers": [{"name": "app"}]},
        });
        let pods = Json(json!({"metadata": {"resourceVersion": "1"}, "items": [pod]}));
        let port = serve(Router::new().fallback(async move |RawQuery(query): RawQuery| {
            if query.unwrap_or_default().contains("watch=") {
                future::pending().await
            } else {
                pods
            }
        }));
        let config = json!({
            "clusters": [{"name": "it", "cluster": {"server": format!("http://127.0.0.1:{port}")}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        });
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("config"), config.to_string()).unwrap();
        Self { uid, cgroup, memory, folder }
    }

    /// Its container gets a new id. The old cgroup has to be kept until its processes have ended.
    pub fn restart(&mut self) -> Cgroup {
        mem::replace(&mut self.cgroup, container(&self.uid, "d"))
    }

    /// It starts inside the container.
    pub fn java(&self, jdk: &Jdk) -> Command {
        self.cgroup.command(&jdk.home.join("bin/java"))
    }

    /// Leaves the agent no other API server to find.
    pub fn configure<'a>(&self, agent: &'a mut Command) -> &'a mut Command {
        agent.env_clear().env("KUBECONFIG", self.folder.path().join("config"))
    }

    pub fn take_in(&self, java: &Java) {
        self.memory.iter().chain([&self.cgroup]).for_each(|it| it.take_in(java.pid()));
    }
}

fn container(uid: &str, digit: &str) -> Cgroup {
    let cgroup = Cgroup::new(&format!("pod{uid}/{}", digit.repeat(64)));
    if !Cgroup::is_v1() {
        fs::write(cgroup.outer.join("memory.max"), LIMIT_BYTES.to_string()).unwrap();
    }
    cgroup
}
