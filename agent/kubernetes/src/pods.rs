//! The handle that questions are asked of.

use crate::{
    Pod,
    store::Store,
    watch::{Contact, Watch},
};
use anyhow::Result;
use parking_lot::RwLock;
use std::{sync::Arc, time::Duration};

/// A healthy server answers within this, so the JVMs that already run have their pods at once.
const FIRST_ANSWER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Pods {
    store: Arc<RwLock<Store>>,
    contact: tokio::sync::watch::Receiver<Contact>,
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
