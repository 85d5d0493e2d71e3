//! The chart, the pod watch and the DaemonSet, against the real parts of a cluster.

#[path = "../install/container.rs"]
mod container;
#[allow(dead_code)] // The containers need only its JDK.
#[path = "../install/main_job.rs"]
mod main_job;
#[path = "../support/mod.rs"]
mod support;

mod chart;
mod cluster;
mod cri_o;
mod daemonset;
mod node;
mod sandbox;
mod series;
mod watch;
