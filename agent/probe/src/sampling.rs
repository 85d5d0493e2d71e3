//! The intervals of the samplers.

use crate::Budget;
use std::time::Duration;

/// How often to sample; `None` for never.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The least interval. It is widened as the budget needs.
    pub allocation_bytes: Option<u64>,
    pub budget: Budget,
    pub cpu: Option<Duration>,
    /// Whether to probe every object of a VM that reports them, which no budget could pay for.
    pub counts_objects: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        // The timer is out of step with work that is done every 10 or 100 ms.
        let cpu = Some(Duration::from_micros(20_200));
        Self { allocation_bytes: Some(64 << 10), budget: Budget::USUAL, cpu, counts_objects: false }
    }
}
