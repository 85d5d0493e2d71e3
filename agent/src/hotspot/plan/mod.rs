//! Chooses where to probe one JVM, and names whatever that leaves unseen.

mod allocation;
mod collections;
mod planner;
mod pools;
mod safepoints;

use super::{Assembler, Decoder, Jvm};
use crate::{
    event::{Figure, Kind, Vm},
    probe::Probe,
};
use anyhow::{Context, Result};
use planner::Planner;

#[derive(Clone, Copy, PartialEq)]
pub enum Usdt {
    WherePresent,
    Never,
}

pub struct Plan {
    pub vm: Vm,
    /// To be attached in this order. The probe at something's begin comes after those inside it
    /// and at its end, so that whatever is seen to begin is seen whole.
    pub probes: Vec<Probe>,
    pub decoder: Decoder,
    pub assembler: Assembler,
}

impl Plan {
    /// Only the kinds of event that someone `wants` get probes.
    pub fn new(jvm: &Jvm, wants: impl Fn(Kind) -> bool, usdt: Usdt) -> Result<Self> {
        let vm = Vm {
            main: jvm.main(),
            jdk: jvm.version.clone(),
            collector: jvm.collector.name().into(),
            max_heap_bytes: jvm.flags.bytes("MaxHeapSize"),
            ..Vm::default()
        };
        let mut planner =
            Planner { jvm, usdt, vm, probes: Vec::new(), decoder: Decoder::default() };
        pools::plan(&mut planner);
        if wants(Kind::Allocation) {
            planner.optional(Figure::Allocation, allocation::plan);
        }
        let wants_pauses = wants(Kind::Pause) || wants(Kind::Promotion);
        if wants_pauses || wants(Kind::Cycle) {
            collections::plan(&mut planner, wants_pauses, wants(Kind::Cycle));
        }
        if wants_pauses {
            safepoints::plan(&mut planner).context("no USDT probes and no symbols to attach to")?;
        }

        let Planner { mut vm, probes, decoder, .. } = planner;
        vm.probes = probes.iter().rev().map(|probe| probe.name.clone()).collect();
        vm.probes.dedup();
        Ok(Self { vm, probes, decoder, assembler: Assembler::new(jvm.collector) })
    }
}
