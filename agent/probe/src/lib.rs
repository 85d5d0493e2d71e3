//! ELF notes and symbols → probes in the kernel → raw hits. Nothing here knows a JVM's insides.

mod arch;
mod attachment;
mod bpf;
mod clock;
mod elf;
mod errand;
mod landing;
mod link;
mod linux;
mod loader;
mod maps;
mod multi;
mod placing;
mod preemption;
mod programs;
pub mod registers;
mod ring;
mod samplers;
mod scanner;
pub mod usdt;

pub use arch::Arch;
pub use attachment::{Attachment, Links};
pub use clock::{Clock, monotonic_ns};
pub use elf::{Image, Symbols};
pub use landing::Function;
pub use linux::Linux;
pub use loader::{Hit, Kernel, Probe};
pub use programs::Program;
pub use samplers::{SampleRecord, Samplers};
pub use scanner::Scanner;
