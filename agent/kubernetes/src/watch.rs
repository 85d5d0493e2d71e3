//! Lists and watches a node's pods, and starts again whenever that fails.
//!
//! `kube`'s own watcher resumes in silence, so it cannot tell when the server is back.

use super::store::{Described, Store};
use anyhow::{Context, Result, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config, Error,
    api::{ApiResource, ListParams, WatchEvent, WatchParams},
};
use log::{info, warn};
use model::text::printable;
use parking_lot::RwLock;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{sync::watch::Sender, time::sleep};

const FIRST_DELAY: Duration = Duration::from_millis(250);
/// Jitter can double it.
const LONGEST_DELAY: Duration = Duration::from_secs(4);
const CONNECTING: Duration = Duration::from_secs(5);
/// The server ends each watch after this long, so a longer silence means that it has gone.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const MAX_MESSAGE: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Contact {
    Untried,
    Watching,
    Away,
    Unauthenticated,
    Forbidden,
}

pub struct Watch {
    api: Api<Described>,
    node: String,
    pub store: Arc<RwLock<Store>>,
    pub contact: Sender<Contact>,
}

impl Watch {
    pub async fn new(node: &str) -> Result<Self> {
        // As the kubelet does with the host's name.
        let node = node.to_ascii_lowercase();
        ensure!(
            !node.is_empty() && node.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)),
            "{node:?} cannot be a node's name; give --node a name from `kubectl get nodes`"
        );
        let mut config = Config::infer().await.context(
            "--kubernetes needs a pod's service account, or a kubeconfig file named in KUBECONFIG",
        )?;
        config.connect_timeout = Some(CONNECTING);
        config.read_timeout = Some(SILENCE);
        // Retries inside the client would hide a failure for minutes.
        config.default_retry = false;
        let client = Client::try_from(config).context("cannot use the Kubernetes configuration")?;
        let api = Api::all_with(client, &ApiResource::erase::<Pod>(&()));
        Ok(Self { api, node, store: Arc::default(), contact: Sender::new(Contact::Untried) })
    }

    pub async fn run(self) {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_delay(LONGEST_DELAY)
            .with_jitter()
            .without_max_times();
        let mut delays = backoff.build();
        loop {
            let outcome = self.follow().await;
            if *self.contact.borrow() == Contact::Watching {
                delays = backoff.build();
            }
            match outcome {
                Err(Error::Api(status)) if status.code == 410 => {} // Too old a version: list anew.
                Err(error) => self.report(error),
                Ok(()) => {}
            }
            sleep(delays.next().unwrap_or(LONGEST_DELAY)).await;
        }
    }

    async fn follow(&self) -> kube::Result<()> {
        let fields =
            format!("spec.nodeName={},status.phase!=Succeeded,status.phase!=Failed", self.node);
        // From the server's cache, which has an index by node; the watch brings it up to date.
        let list = self.api.list(&ListParams::default().fields(&fields).match_any()).await?;
        let (count, mut version) = (list.items.len(), list.metadata.resource_version);
        let listed = Store::from_iter(list.items);
        *self.store.write() = listed;

        let parameters = WatchParams::default().fields(&fields).timeout(WATCH_SECONDS);
        while let Some(since) = version.clone() {
            let mut events = pin!(self.api.watch(&parameters, &since).await?);
            if self.changes_to(Contact::Watching) {
                info!("Kubernetes: watching the pods of node {}, now {count}", self.node);
            }
            while let Some(event) = events.try_next().await? {
                match event {
                    WatchEvent::Added(pod) | WatchEvent::Modified(pod) => {
                        version.clone_from(&pod.metadata.resource_version);
                        self.store.write().put(pod);
                    }
                    WatchEvent::Deleted(pod) => {
                        self.store.write().remove(&pod);
                        version = pod.metadata.resource_version;
                    }
                    WatchEvent::Bookmark(mark) => version = Some(mark.metadata.resource_version),
                    WatchEvent::Error(status) => return Err(Error::Api(status)),
                }
            }
            sleep(FIRST_DELAY).await;
        }
        Ok(())
    }

    fn changes_to(&self, contact: Contact) -> bool {
        self.contact.send_replace(contact) != contact
    }

    fn report(&self, error: Error) {
        let (code, cause) = match error {
            Error::Api(status) => (status.code, status.message),
            other => (0, anyhow::Error::new(other).root_cause().to_string()),
        };
        let (contact, what, fix) = match code {
            401 => (
                Contact::Unauthenticated,
                "refuses the agent's credentials",
                "check the service account's token, or KUBECONFIG",
            ),
            403 => (
                Contact::Forbidden,
                "forbids the watch",
                "bind the agent's account to a ClusterRole that may list and watch pods",
            ),
            _ => (Contact::Away, "is away", "the pods known so far are kept"),
        };
        if self.changes_to(contact) {
            let cause = printable(&cause.as_bytes()[..cause.len().min(MAX_MESSAGE)]);
            warn!("Kubernetes: the API server {what} ({cause}); {fix}. Trying again meanwhile.");
        }
    }
}
