//! Puts probes on a process, drains their hits, and keeps their cost within a budget.
//!
//! Invariant: no probe writes to its target, makes it wait or outlives the agent, and nothing here
//! knows a VM's layout.

mod attachment;
mod bpf;
pub mod btf;
mod budget;
mod clock;
mod link;
mod linux;
mod loader;
mod maps;
mod multi;
mod placing;
mod preemption;
mod programs;
mod registers;
mod ring;
mod samplers;
mod sampling;
mod scanner;
mod site;
mod switches;
pub mod usdt;
mod vfork;

pub use attachment::{Attachment, Links};
pub use budget::{Budget, DutyCycle, ErrorProbes, Target, ThreadCounts, ThreadTimers};
pub use clock::{Clock, Pace, monotonic_ns};
pub use linux::Linux;
pub use loader::{Hit, Kernel, Probe};
pub use programs::{Program, Timer};
pub use registers::{Registers, argument};
pub use ring::Batch;
pub use samplers::{SampleRecord, Samplers};
pub use sampling::Sampling;
pub use scanner::Scanner;
pub use site::{Function, is_emulated};
pub use switches::Switches;
