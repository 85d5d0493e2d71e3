//! The pods of one node, as the API server last told them.

use super::Cgroups;
use crate::text::Name;
use anyhow::{Result, bail};
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Pods {}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Name,
    pub namespace: Name,
    /// Of the container that was asked about, once it is known.
    pub container: Option<Name>,
    pub annotations: BTreeMap<String, String>,
}

impl Pods {
    /// Watches for as long as the runtime runs. Only a lack of configuration is an error.
    pub async fn watch(node: &str) -> Result<Self> {
        bail!("the pods of {node} cannot be watched by this build")
    }

    /// Never waits.
    pub fn find(&self, _cgroups: &Cgroups) -> Option<Pod> {
        None
    }

    /// Whether the watch is in touch with the API server.
    pub fn is_current(&self) -> bool {
        false
    }
}
