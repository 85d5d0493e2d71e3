//! The pods of one node, as the API server last told them.
//!
//! Invariant: no question waits for the server.

mod store;
mod watch;

use anyhow::Result;
use model::text::Name;
use parking_lot::RwLock;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use store::Store;
use watch::{Contact, Watch};

/// A healthy server answers within this, so the JVMs that already run have their pods at once.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Pods {
    store: Arc<RwLock<Store>>,
    contact: tokio::sync::watch::Receiver<Contact>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Name,
    pub namespace: Name,
    /// Of the container that was asked about, once it is known.
    pub container: Option<Name>,
    /// A value of more than 256 bytes reads as empty.
    pub annotations: BTreeMap<String, String>,
}

impl Pods {
    /// Watches for as long as the runtime runs. Only a lack of configuration is an error.
    pub async fn watch(node: &str) -> Result<Self> {
        let watch = Watch::new(node).await?;
        let mut pods = Self { store: watch.store.clone(), contact: watch.contact.subscribe() };
        tokio::spawn(watch.run());
        let _ = tokio::time::timeout(FIRST_ANSWER, pods.contact.changed()).await;
        Ok(pods)
    }

    /// Never waits.
    pub fn find(&self, pod_uid: &str, container_id: Option<&str>) -> Option<Pod> {
        self.store.read().find(pod_uid, container_id)
    }

    /// Whether the watch is in touch with the API server.
    pub fn is_current(&self) -> bool {
        *self.contact.borrow() == Contact::Watching
    }
}
