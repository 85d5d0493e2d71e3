//! A pod for JVMs to be in: a cgroup of its name, and a mock API server that lists it.

use crate::support::{Cgroup, Java, servers::serve};
use axum::{Json, Router, extract::RawQuery};
use serde_json::json;
use std::{fs, future, process::Command};
use tempfile::TempDir;

pub struct Pod {
    cgroup: Cgroup,
    folder: TempDir,
}

impl Pod {
    pub fn new() -> Self {
        let uid = format!("{:032x}", jiff::Timestamp::now().as_nanosecond());
        let cgroup = Cgroup::new(&format!("pod{uid}/{}", "c".repeat(64)));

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
        Self { cgroup, folder }
    }

    /// Leaves the agent no other API server to find.
    pub fn configure<'a>(&self, agent: &'a mut Command) -> &'a mut Command {
        agent.env_clear().env("KUBECONFIG", self.folder.path().join("config"))
    }

    pub fn take_in(&self, java: &Java) {
        self.cgroup.take_in(java.pid());
    }
}
