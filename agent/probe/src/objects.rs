//! The compiled programs, in the edition that a kernel can take.

use super::{features::Features, preemption};
use agent_ebpf::edition::{Edition, TaskStack};
use anyhow::Result;
use aya::{Ebpf, EbpfLoader, include_bytes_aligned};
use aya_obj::Object;

pub fn bytes(edition: Edition) -> &'static [u8] {
    match edition {
        Edition::Full => include_bytes_aligned!(concat!(env!("OUT_DIR"), "/programs")),
        Edition::Basic => include_bytes_aligned!(concat!(env!("OUT_DIR"), "/basic")),
    }
}

/// Makes the maps. No program is loaded yet.
pub fn open(features: Features, stack: &TaskStack) -> Result<(Object, Ebpf)> {
    let edition = features.edition();
    let object = Object::parse(bytes(edition))?;
    // A kernel without such maps is years older than private stacks.
    if features.maps_on_demand {
        preemption::check(&object)?;
    }
    let [cookies, task_registers] = [features.cookies, features.task_registers].map(u64::from);
    let mut loader = EbpfLoader::new();
    if edition == Edition::Basic {
        loader
            .override_global("HAS_COOKIES", &cookies, true)
            .override_global("HAS_TASK_REGISTERS", &task_registers, true)
            .override_global("TASK_STACK", bytemuck::bytes_of(stack), true);
    }
    // The programs are told where the kernel's fields are, so the loader needs none of its BTF.
    Ok((object, loader.btf(None).load(bytes(edition))?))
}
