//! The probes at which the kernel copies the heap's table.

use super::planner::{Action::Count, Planner};
use crate::{Mapper, managers::cycle_kind, names};
use agent_ebpf::{Operand, tiles::edge};
use anyhow::{Result, ensure};
use model::Figure;
use probe::{Program, argument};

pub fn plan(planner: &mut Planner, load: impl FnOnce(Program) -> Result<()>) -> Option<Mapper> {
    let mut mapper = Mapper::new(planner.jvm, |figure, why| planner.unavailable(figure, &why))?;
    if mapper.has_heap() {
        let probed = planner.can_probe().and_then(|()| load(Program::ScanHeap)).and_then(|()| {
            planner.attempt(|planner| at_managers(planner, &mut mapper)).or_else(|why| {
                planner.attempt(|planner| at_usdt(planner, &mut mapper)).map_err(|_| why)
            })
        });
        if let Err(why) = probed {
            planner.estimated(Figure::HeapTiles, &format!("read only on a timer: {why:#}"));
        }
    }
    Some(mapper)
}

fn at_managers(planner: &mut Planner, mapper: &mut Mapper) -> Result<()> {
    let mut managers = names::managers(planner.jvm)?;
    managers.retain(|_, name| match mapper.is_concurrent() {
        // Its pauses are too short to scan in, and free nothing.
        true => cycle_kind(name).is_some(),
        // Those of the code cache and of metaspace collect nothing.
        false => !name.ends_with("Manager"),
    });
    ensure!(
        (1..=mapper.managers.len()).contains(&managers.len()),
        "the JVM's memory managers are not known"
    );
    for (name, edge) in [("gc_end", edge::END), ("gc_begin", edge::BEGIN)] {
        let operands = vec![Operand::constant(edge.into()), argument(0)];
        planner.at_method(
            &format!("GCMemoryManager::{name}"),
            Count(Program::ScanHeap),
            operands,
        )?;
    }
    mapper.managers.iter_mut().zip(managers.keys()).for_each(|(slot, &manager)| *slot = manager);
    Ok(())
}

/// For a libjvm with no symbols.
fn at_usdt(planner: &mut Planner, mapper: &mut Mapper) -> Result<()> {
    ensure!(!mapper.is_concurrent(), "no USDT probe marks a cycle");
    for (name, edge) in [("gc__end", edge::END), ("gc__begin", edge::BEGIN)] {
        let operands = vec![Operand::constant(edge.into()), Operand::constant(0)];
        planner.at_usdt(name, Count(Program::ScanHeap), |_| Some(operands.clone()))?;
    }
    mapper.managers[0] = 0;
    Ok(())
}
