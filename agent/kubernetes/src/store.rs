//! The little that is kept of each pod. Environments and arguments are never even decoded.

use super::Pod;
use kube::core::Object;
use model::text::{Name, printable};
use serde::Deserialize;
use std::collections::BTreeMap;

/// A kubelet runs 110 unless told otherwise.
const MAX_PODS: usize = 4096;
/// Of a pod's annotations, and of its containers' ids.
const MAX_ENTRIES: usize = 256;
const MAX_VALUE: usize = 256;
/// The longest key of an annotation. Names are shorter.
const MAX_NAME: usize = 317;

/// A copy of the whole manifest, secrets in its environment included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// On the API server's mirror of a static pod: the uid by which the kubelet knows it.
const MIRROR: &str = "kubernetes.io/config.mirror";

pub type Described = Object<Spec, Status>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    ephemeral_containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    container_statuses: Vec<Container>,
    init_container_statuses: Vec<Container>,
    ephemeral_container_statuses: Vec<Container>,
}

/// A container's specification, or its status.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    #[serde(rename = "containerID")]
    id: Option<String>,
    last_state: LastState,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct LastState {
    terminated: Option<Box<Container>>,
}

#[derive(Debug, Default)]
pub struct Store(BTreeMap<Name, Known>);

#[derive(Debug)]
struct Known {
    /// With the container's name if there is only one, which spares the wait for its status.
    pod: Pod,
    names_by_id: BTreeMap<Name, Name>,
    mirrors: Option<Name>,
}

impl Store {
    pub fn put(&mut self, described: Described) {
        let uid = uid(&described);
        if self.0.len() < MAX_PODS || self.0.contains_key(&uid) {
            self.0.insert(uid, Known::from(described));
        }
    }

    pub fn remove(&mut self, described: &Described) {
        self.0.remove(&uid(described));
    }

    pub fn find(&self, uid: &str, container_id: Option<&str>) -> Option<Pod> {
        let listed = |known: &Known| known.names_by_id.get(container_id?).cloned();
        // Anyone can write an annotation, but only the kubelet writes a status.
        let known = self.0.get(uid).or_else(|| {
            let mirrors = self.0.values().filter(|known| known.mirrors.as_deref() == Some(uid));
            mirrors.max_by_key(|known| listed(known).is_some())
        })?;
        let container = listed(known).or_else(|| container_id.and(known.pod.container.clone()));
        Some(Pod { container, ..known.pod.clone() })
    }
}

impl FromIterator<Described> for Store {
    fn from_iter<I: IntoIterator<Item = Described>>(pods: I) -> Self {
        let mut store = Self::default();
        pods.into_iter().for_each(|pod| store.put(pod));
        store
    }
}

impl From<Described> for Known {
    fn from(Described { metadata, spec, status, .. }: Described) -> Self {
        let specified = [spec.containers, spec.init_containers, spec.ephemeral_containers].concat();
        let container = if let [only] = &specified[..] { Some(name(&only.name)) } else { None };

        let status = status.unwrap_or_default();
        let statuses = (status.container_statuses.iter())
            .chain(&status.init_container_statuses)
            .chain(&status.ephemeral_container_statuses);
        let names_by_id = statuses.flat_map(|status| {
            let runs = [Some(status), status.last_state.terminated.as_deref()].into_iter();
            runs.filter_map(|run| {
                let (_runtime, id) = run?.id.as_ref()?.split_once("://")?;
                Some((name(id), name(&status.name)))
            })
        });

        let annotations = metadata.annotations.unwrap_or_default();
        let mirrors = annotations.get(MIRROR).map(|uid| name(uid));
        let annotations = (annotations.into_iter())
            .filter(|(key, _)| key != LAST_APPLIED && key.len() <= MAX_NAME)
            .map(|(key, value)| (key, if value.len() > MAX_VALUE { String::new() } else { value }));
        let pod = Pod {
            name: name(&metadata.name.unwrap_or_default()),
            namespace: name(&metadata.namespace.unwrap_or_default()),
            container,
            annotations: annotations.take(MAX_ENTRIES).collect(),
        };
        Self { pod, names_by_id: names_by_id.take(MAX_ENTRIES).collect(), mirrors }
    }
}

fn uid(described: &Described) -> Name {
    name(described.metadata.uid.as_deref().unwrap_or_default())
}

fn name(text: &str) -> Name {
    printable(&text.as_bytes()[..text.len().min(MAX_NAME)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn pod(uid: &str, annotations: Value, spec: Value, status: Value) -> Described {
        let metadata =
            json!({"uid": uid, "name": uid, "namespace": "shop", "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status}))
            .unwrap()
    }

    fn container(store: &Store, uid: &str, id: Option<&str>) -> Option<String> {
        store.find(uid, id).unwrap().container.as_deref().map(String::from)
    }

    #[test]
    fn a_container_is_named_by_its_status_or_by_being_alone() {
        let app = json!([{"name": "app"}]);
        let status = json!({
            "containerStatuses": [{
                "name": "app",
                "containerID": "containerd://a2",
                "lastState": {"terminated": {"containerID": "containerd://a1", "exitCode": 1}},
            }],
            "initContainerStatuses": [{"name": "init", "containerID": "cri-o://i", "lastState": {}}],
            "ephemeralContainerStatuses": [{"name": "debug", "containerID": "docker://d"}],
        });
        let store = Store::from_iter([
            pod("one", json!({}), json!({"containers": app}), Value::Null),
            pod("many", json!({}), json!({"containers": app, "initContainers": app}), status),
        ]);
        for (id, name) in [("a2", "app"), ("a1", "app"), ("i", "init"), ("d", "debug")] {
            assert_eq!(container(&store, "many", Some(id)).unwrap(), name);
        }
        assert_eq!(container(&store, "many", Some("new")), None);
        assert_eq!(container(&store, "one", Some("new")).unwrap(), "app");
        assert_eq!(container(&store, "one", None), None);
        assert_eq!(store.find("other", Some("a2")), None);
    }

    #[test]
    fn a_mirror_stands_for_its_static_pod_and_for_no_other() {
        let status = json!({"containerStatuses": [{"name": "app", "containerID": "cri-o://a"}]});
        let claiming = |uid, of, status| pod(uid, json!({MIRROR: of}), json!({}), status);
        let store = Store::from_iter([
            claiming("a-false", "hash", Value::Null),
            claiming("mirror", "hash", status.clone()),
            claiming("z-false", "hash", Value::Null),
            claiming("thief", "plain", status),
            pod("plain", json!({}), json!({}), Value::Null),
        ]);
        assert_eq!(&*store.find("hash", Some("a")).unwrap().name, "mirror");
        assert_eq!(&*store.find("plain", Some("a")).unwrap().name, "plain");
    }

    #[test]
    fn what_is_kept_is_bounded_and_holds_no_secret() {
        let mut annotations = json!({LAST_APPLIED: "hunter2", "long": "hunter2".repeat(40)});
        (0..999).for_each(|n| annotations[format!("z{n}")] = "short".into());
        let env = json!([{"name": "PASSWORD", "value": "hunter2"}]);
        let spec = json!({"containers": [{"name": "app", "args": ["hunter2"], "env": env}]});
        let mut store = Store::from_iter([pod("a", annotations, spec, Value::Null)]);
        assert!(!format!("{store:?}").contains("hunter2"));
        let kept = store.find("a", None).unwrap().annotations;
        assert_eq!((kept.len(), &*kept["long"], &*kept["z0"]), (MAX_ENTRIES, "", "short"));

        let bare = |uid: &str| pod(uid, json!({}), json!({}), Value::Null);
        (0..MAX_PODS).for_each(|n| store.put(bare(&n.to_string())));
        store.put(bare("a"));
        assert_eq!(store.0.len(), MAX_PODS);
        assert!(store.find("a", None).unwrap().annotations.is_empty());
        store.remove(&bare("a"));
        assert_eq!(store.find("a", None), None);
    }
}
