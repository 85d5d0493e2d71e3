//! The pods of one node, as the API server last told them.
//!
//! Invariant: no question waits for the server.

#[cfg_attr(not(feature = "client"), path = "no_client.rs")]
mod pods;
#[cfg(feature = "client")]
mod store;
#[cfg(feature = "client")]
mod watch;

pub use pods::Pods;

use model::text::Name;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Name,
    pub namespace: Name,
    /// Of the container that was asked about, once it is known.
    pub container: Option<Name>,
    /// A value of more than 256 bytes reads as empty.
    pub annotations: BTreeMap<String, String>,
}
