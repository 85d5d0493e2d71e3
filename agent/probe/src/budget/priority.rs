//! Among many busy threads, one that is due to take the probes off can wait for 100 ms.

use rustix::process::{getpriority_process, setpriority_process};

const HIGHEST: i32 = -20;

/// This thread has the highest priority until it is dropped, if the agent has `CAP_SYS_NICE`.
pub struct PriorityBoost {
    usual: i32,
}

impl PriorityBoost {
    pub fn begin() -> Option<Self> {
        // On Linux these two concern the calling thread alone.
        let usual = getpriority_process(None).ok()?;
        setpriority_process(None, HIGHEST).ok().map(|()| Self { usual })
    }
}

impl Drop for PriorityBoost {
    fn drop(&mut self) {
        let _ = setpriority_process(None, self.usual);
    }
}
