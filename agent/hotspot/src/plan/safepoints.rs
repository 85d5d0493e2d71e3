//! The probes at safepoints and VM operations.

use super::Planner;
use crate::{
    Jvm, names,
    signal::{ABSENT, Point},
};
use agent_ebpf::Operand;
use anyhow::{Result, bail, ensure};
use model::{Collector, Figure};
use probe::argument;

pub fn plan(planner: &mut Planner) -> Result<()> {
    let jvm = planner.jvm;
    // On Linux its ticks are nanoseconds. The counter that says so is made late in the VM's start.
    let sync_total = jvm.perfdata.address("sun.rt.safepointSyncTime").map_or(ABSENT, Operand::word);
    let own_times @ [_, _, synchronized, _] = own_times(jvm);
    if sync_total == ABSENT && synchronized == ABSENT {
        planner.optional(Figure::TimeToSafepoint, |planner| {
            planner.at_method(
                "RuntimeService::record_safepoint_synchronized",
                Point::Synchronized,
                vec![],
            )
        });
    }

    // The operation's class gives the name in the JVM's log. USDT's name is sometimes another.
    let operation = names::operations(jvm).and_then(|names| {
        planner.decoder.names = names;
        Ok(Operand { loads: 2, ..Operand::word(jvm.symbol("_ZN8VMThread17_cur_vm_operationE")?) })
    });
    let vtable = operation.as_ref().ok().copied();
    let begin = vec![sync_total, vtable.unwrap_or(ABSENT)];
    let heap_state = planner.with_heap_state(&[]);
    let is_lean = vtable.is_some() && planner.attempt(phases_only).is_ok();
    planner.decoder.is_named_by_stop = is_lean;
    let end = [&[sync_total], &own_times[..], vtable.filter(|_| is_lean).as_slice()].concat();

    let by_usdt = planner.attempt(|planner| {
        if !is_lean {
            planner.at_usdt("vmops__end", Point::OperationEnd, |_| Some(heap_state.clone()))?;
            planner.at_usdt("vmops__begin", Point::OperationBegin, |arguments| {
                Some([arguments.get(..1)?, &heap_state].concat())
            })?;
        }
        planner.at_usdt("safepoint__end", Point::SafepointEnd, |_| Some(end.clone()))?;
        planner.at_usdt("safepoint__begin", Point::SafepointBegin, |_| Some(begin.clone()))
    });
    by_usdt.or_else(|_| {
        operation?;
        if !is_lean {
            planner.at_method("SafepointSynchronize::end", Point::OperationEnd, heap_state)?;
            operation_begins(planner, "VM_Operation::evaluate")?;
        }
        planner.at_method("RuntimeService::record_safepoint_end", Point::SafepointEnd, end)?;
        planner.at_method("RuntimeService::record_safepoint_begin", Point::SafepointBegin, begin)
    })
}

/// Spares every other pause two hits, where a stop has one operation and few of those are phases.
fn phases_only(planner: &mut Planner) -> Result<()> {
    ensure!(
        planner.jvm.release.has_one_operation_per_safepoint(),
        "a stop may have several operations"
    );
    match planner.jvm.collector {
        Collector::Serial | Collector::Parallel => Ok(()),
        Collector::G1 => {
            for phase in ["remark", "cleanup"] {
                let method = format!("G1Policy::record_concurrent_mark_{phase}_end");
                planner.at_method(&method, Point::OperationEnd, planner.with_heap_state(&[]))?;
            }
            operation_begins(planner, "VM_G1PauseConcurrent::doit")
        }
        _ => bail!("most of its stops are phases"),
    }
}

/// At a method of the operation.
fn operation_begins(planner: &mut Planner, method: &str) -> Result<()> {
    let operands = planner.with_heap_state(&[argument(0).load(0)]);
    planner.at_method(method, Point::OperationBegin, operands)
}

/// The clock's origin, then the begin, synchronisation and end that the VM's log is made from.
fn own_times(jvm: &Jvm) -> [Operand; 4] {
    let at = |symbol: &str| jvm.symbol(symbol).map_or(ABSENT, Operand::word);
    if !jvm.release.has_safepoint_tracing() {
        return [
            at("_ZL18initial_time_count"),
            at("_ZN14RuntimeService16_safepoint_timerE"),
            ABSENT,
            ABSENT,
        ];
    }
    let time =
        |edge| at(&names::mangled(&format!("SafepointTracing::_last_safepoint_{edge}_time_ns")));
    [Operand::constant(0), time("begin"), time("sync"), time("end")]
}
