//! The reliability trials of docs/reliability.md: quick here, and at full size under `cargo xtask endure`.

use crate::gcspy::client as gcspy;

mod footprint;
mod rig;

mod churn;
mod crowd;
mod cycles;
mod disk;
mod downloads;
mod faults;
mod signals;
mod soak;
mod stalls;
mod storm;
