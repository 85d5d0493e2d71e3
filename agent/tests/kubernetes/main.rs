//! The chart, the pod watch and the DaemonSet, against the real parts of a cluster.

#[path = "../support/mod.rs"]
mod support;

mod chart;
mod cluster;
mod daemonset;
mod node;
mod sandbox;
mod series;
mod watch;
