//! All knowledge of HotSpot. Whatever is read from the VM is untrusted.
//!
//! [`Jvm`] is a running VM's tables. A [`Plan`] says where to probe it and what each hit means.
//! The [`Assembler`] builds pauses and cycles from the hits, and the [`Profiler`] names samples.
//! The [`Mapper`] draws the heap as tiles.

mod assembler;
mod collector;
mod delays;
mod flags;
mod formula;
mod gc_threads;
pub mod getter;
mod heap;
pub mod instructions;
mod java_threads;
mod jvm;
pub mod memory;
mod names;
pub mod perfdata;
mod plan;
mod profile;
mod promotion;
mod signal;
mod snapshot;
mod stop;
pub mod streams;
pub mod structs;
pub mod tiles;
mod vm_threads;

pub use assembler::Assembler;
pub use delays::Delays;
pub use gc_threads::GcThreads;
pub use java_threads::{ThreadTotals, allocated_by_thread};
pub use jvm::{Jvm, Opened};
pub use plan::{ErrorPlan, Plan, Usdt};
pub use profile::{Correction, Profiler, Sampling};
pub use signal::Decoder;
pub use tiles::Mapper;
