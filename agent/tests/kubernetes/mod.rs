//! The chart, the pod watch and the DaemonSet, against the real parts of a cluster.

use crate::install::container;
use crate::install::main_job;

mod chart;
mod cluster;
mod cri_o;
mod daemonset;
mod node;
mod sandbox;
mod series;
mod watch;
