//! All knowledge of HotSpot.
//!
//! Invariant: whatever is read from the VM is untrusted, so it can make a figure wrong or
//! unavailable, but never cause a panic or unbounded work.
//!
//! [`Jvm`] is a VM's tables, live or in a snapshot. A [`Plan`] says where to probe it and what each
//! hit means. The [`Assembler`] builds pauses and cycles from the hits, the [`Profiler`] names
//! samples, and the [`Mapper`] draws the heap as tiles. The public modules are for tests and fuzzing.

mod assembler;
pub mod census;
mod collectors;
mod constants;
mod delays;
mod flags;
mod footprint;
mod formula;
pub mod getter;
mod heap_state;
pub mod instructions;
mod jvm;
mod managers;
mod metadata;
mod names;
mod objects;
pub mod perfdata;
mod plan;
mod polling;
mod pools;
mod profile;
mod release;
mod remote;
mod safepoint;
mod search;
mod service;
mod settings;
mod signal;
pub mod slow_paths;
pub mod structs;
mod threads;
pub mod tiles;

pub use assembler::Assembler;
pub use delays::Delays;
pub use flags::Flags;
pub use footprint::Footprints;
pub use jvm::{Jvm, Opened};
pub use metadata::{Classes, inline_allocation, streams};
pub use objects::{ObjectLayout, References};
pub use plan::{ErrorPlan, Plan, Reach, Usdt};
pub use polling::{PolledAllocation, Poller};
#[doc(hidden)]
pub use polling::{Spellings, operations};
pub use probe::Sampling;
pub use profile::Profiler;
pub use release::Release;
pub use remote::Remote;
pub use signal::Decoder;
pub use threads::{
    GcThreads, ThreadNames, ThreadTotals, allocated_by_thread, tlab_field, vm_thread,
};
pub use tiles::Mapper;
