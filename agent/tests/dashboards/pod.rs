//! A pod for JVMs to be in: a cgroup of its name, and a mock API server that lists it.

use crate::support::{Java, servers::serve};
use axum::{Json, Router, extract::RawQuery};
use serde_json::json;
use std::{
    fs, future,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub struct Pod {
    cgroup: PathBuf,
    folder: TempDir,
}

impl Pod {
    pub fn new() -> Self {
        let uid = format!("{:032x}", jiff::Timestamp::now().as_nanosecond());
        let roots = ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup"].map(Path::new);
        let root = roots.iter().find(|root| root.exists()).unwrap();
        let cgroup = root.join(format!("pod{uid}/{}", "c".repeat(64)));
        fs::create_dir_all(&cgroup).expect("CANNOT RUN: no cgroup can be made");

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
        fs::write(self.cgroup.join("cgroup.procs"), java.pid().to_string()).unwrap();
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        let _ = self.cgroup.ancestors().take(2).try_for_each(fs::remove_dir);
    }
}
