//! The intervals of the samplers.

use std::time::Duration;

/// How often to sample; `None` for never.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub allocation_bytes: Option<u64>,
    pub cpu: Option<Duration>,
    /// Whether to probe every object of a VM that reports them, which no budget could pay for.
    pub counts_objects: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        // The timer is out of step with work that is done every 10 or 100 ms.
        let cpu = Some(Duration::from_micros(20_200));
        Self { allocation_bytes: Some(512 << 10), cpu, counts_objects: false }
    }
}
