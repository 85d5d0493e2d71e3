//! The VM's threads: their list, their roles, their names and their counts.

mod gc;
mod java;
mod names;
mod vm;

pub use gc::GcThreads;
pub use java::{
    ThreadList, ThreadTotals, allocated_by_thread, confirm_parameters, operands, tlab_field,
};
pub use names::{ThreadNames, is_named, kernel_name, shown};
pub use vm::{VmThreads, vm_thread};
