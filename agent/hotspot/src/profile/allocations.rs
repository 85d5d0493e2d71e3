//! Names the kernel's samples of allocation, and enters them in the ledger.

use super::{
    ledger::Ledger,
    payees::Seen,
    witness::{Account, Witness},
};
use crate::{Jvm, collectors};
use agent_ebpf::{
    sample::{Point, SampleHeader, record_kind},
    shape::Shape,
};
use jiff::Timestamp;
use model::{AllocationSample, Stack, UNKNOWN, text::Name};
use probe::monotonic_ns;
use std::{rc::Rc, sync::Arc};

pub struct Allocations {
    pub ledger: Ledger,
    humongous_bytes: Option<u64>,
}

impl Allocations {
    pub fn new(jvm: &Jvm) -> Self {
        Self {
            ledger: Ledger::new(monotonic_ns()),
            humongous_bytes: collectors::humongous_bytes(jvm),
        }
    }

    pub fn add_point(&mut self, point: &Point, class: Option<Name>) {
        self.ledger.add_point(Seen { shape: point.shape, class }, point.weight);
    }

    pub fn add_witness(
        &mut self,
        header: &SampleHeader,
        time: Timestamp,
        stack: Arc<Stack>,
        class: Option<Name>,
        thread: Name,
    ) -> Rc<Account> {
        let sample = AllocationSample {
            time,
            stack,
            class: class.clone().unwrap_or_else(|| UNKNOWN.into()),
            thread,
            size_bytes: header.size,
            weight_bytes: 0,
            variance: None,
            is_humongous: self.humongous_bytes.is_some_and(|limit| header.size > limit),
            is_remainder: false,
            address: Some(header.object).filter(|&address| address != 0),
        };
        let mut witness = Witness::new(sample, header.weight);
        witness.in_step = (header.phase != 0).then_some(header.thread_id);
        let key = Seen { shape: Shape { class: header.class, size: header.size }, class }.key();
        let account = witness.account.clone();
        match header.stamp.kind {
            record_kind::GLIMPSE => {
                self.ledger.lockstep.add_glimpse(header.thread_id, key, witness)
            }
            _ => {
                self.ledger.lockstep.add_shown(key, header.phase, &witness);
                self.ledger.add_witness(key, witness);
            }
        }
        account
    }
}
