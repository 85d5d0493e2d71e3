//! What a build without the Kubernetes client has in its place.

use crate::Pod;
use anyhow::{Result, bail};

#[derive(Clone)]
pub enum Pods {}

impl Pods {
    pub async fn watch(_node: &str) -> Result<Self> {
        bail!(
            "this build has no Kubernetes client for --kubernetes; use `cargo xtask build --release`"
        )
    }

    pub fn find(&self, _pod_uid: &str, _container_id: Option<&str>) -> Option<Pod> {
        match *self {}
    }

    pub fn is_current(&self) -> bool {
        match *self {}
    }
}
