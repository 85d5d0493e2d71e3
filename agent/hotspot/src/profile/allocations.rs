//! Names the kernel's samples of allocation, and enters them in the ledger.

use super::{
    ledger::Ledger,
    payees::Seen,
    witness::{Account, Witness},
};
use crate::{Jvm, collectors};
use agent_ebpf::{
    sample::{Point, SampleHeader},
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
        let (witness, shape) =
            (Witness::new(sample, header.weight), Shape { class: header.class, size: header.size });
        let account = witness.account.clone();
        self.ledger.add_witness(&Seen { shape, class }, witness);
        account
    }
}
