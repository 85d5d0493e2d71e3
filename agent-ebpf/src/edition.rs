//! The programs are compiled twice from one source, and a kernel gets the edition that it can take.

use crate::sample::MAX_PROFILES;
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edition {
    /// It needs what Linux 6.1 has.
    Full,
    /// It needs what Linux 5.10 has.
    Basic,
}

/// Of the maps with large values, over all JVMs.
pub struct Capacity {
    pub probes: u32,
    pub profiles: u32,
    pub scans: u32,
}

impl Edition {
    pub const fn capacity(self) -> Capacity {
        match self {
            Self::Full => Capacity { probes: 16_384, profiles: MAX_PROFILES, scans: 1024 },
            // Its maps take all their memory in advance.
            Self::Basic => Capacity { probes: 6144, profiles: 32, scans: 256 },
        }
    }
}

/// Room for each program that goes on a uprobe.
pub const RELAYED_PROGRAMS: u32 = 16;

/// How to find the registers that are saved at the top of a thread's kernel stack.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TaskStack {
    /// The kernel's `task_struct.stack` and `.stack_vm_area`, and `vm_struct.nr_pages`.
    pub stack_field: u32,
    pub area_field: u32,
    pub pages_field: u32,
    pub page_bytes: u32,
    /// The size of `pt_regs`.
    pub registers_bytes: u32,
}

impl TaskStack {
    pub const UNKNOWN: Self =
        Self { stack_field: 0, area_field: 0, pages_field: 0, page_bytes: 0, registers_bytes: 0 };
}
