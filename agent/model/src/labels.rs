//! Where in a fleet a VM runs.

use crate::text::Name;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    /// Its name in its pod; without that, the first 12 digits of its id.
    pub container: Option<Name>,
    pub pod: Option<Name>,
    pub namespace: Option<Name>,
    pub node: Option<Name>,
}

impl Labels {
    pub fn is_empty(&self) -> bool {
        self.known().next().is_none()
    }

    pub fn known(&self) -> impl Iterator<Item = (&'static str, &Name)> {
        let Self { container, pod, namespace, node } = self;
        [("container", container), ("pod", pod), ("namespace", namespace), ("node", node)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }
}
