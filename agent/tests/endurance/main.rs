//! The reliability trials of docs/reliability.md: quick here, and at full size under `cargo xtask endure`.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../gcspy/client.rs"]
mod gcspy;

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
