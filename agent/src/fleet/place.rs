//! Where a JVM runs: its cgroups, container and pod.

use kubernetes::{Pod, Pods};
use model::{Labels, text::Name};
use process::{Cgroups, Process};

/// As the container runtimes shorten an id.
const SHORT_ID: usize = 12;

#[derive(Default)]
pub struct Place {
    pub cgroups: Cgroups,
    pub pod: Option<Pod>,
    /// The cgroup is a pod's, and pods are watched.
    pub expects_pod: bool,
}

impl Place {
    /// What can no longer be read is kept: a JVM can outlive its pod, and its series keep their labels.
    pub fn read_cgroups(&mut self, process: &Process) {
        // A process that is exiting is listed in the root cgroup.
        let cgroups = process.cgroups().ok().filter(|cgroups| {
            cgroups.container_id.is_some() || self.cgroups.container_id.is_none()
        });
        if let Some(cgroups) = cgroups {
            self.pod.take_if(|_| cgroups.pod_uid != self.cgroups.pod_uid);
            self.cgroups = cgroups;
        }
    }

    pub fn find_pod(&mut self, pods: Option<&Pods>) {
        self.expects_pod = pods.is_some() && self.cgroups.pod_uid.is_some();
        let Cgroups { pod_uid, container_id, .. } = &self.cgroups;
        if let Some(mut pod) =
            pods.and_then(|pods| pods.find(pod_uid.as_deref()?, container_id.as_deref()))
        {
            pod.container = pod.container.or(self.pod.take().and_then(|known| known.container));
            self.pod = Some(pod);
        }
    }

    pub fn short_id(&self) -> Option<&str> {
        self.cgroups.container_id.as_ref()?.get(..SHORT_ID)
    }

    pub fn labels(&self, node: &Name) -> Labels {
        let pod = self.pod.as_ref();
        Labels {
            container: pod
                .and_then(|pod| pod.container.clone())
                .or(self.short_id().map(Name::from)),
            pod: pod.map(|pod| pod.name.clone()),
            namespace: pod.map(|pod| pod.namespace.clone()),
            node: Some(node.clone()),
        }
    }
}
