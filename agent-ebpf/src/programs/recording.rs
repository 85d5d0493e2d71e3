//! Sends a probe's values to the agent.

use crate::{
    kernel::{self, Hit, RECORDS},
    subprograms,
};
use agent_ebpf::{Header, MAX_OPERANDS, RING_BYTES, Record, runs};
use aya_ebpf::{helpers::bpf_get_current_pid_tgid, programs::ProbeContext};

#[inline(always)]
pub fn record(ctx: &ProbeContext) {
    let time_ns = kernel::now_ns();
    let Some(hit) = Hit::new(ctx) else { return };
    let mut record = Record {
        header: Header {
            cookie: hit.cookie,
            time_ns,
            thread: bpf_get_current_pid_tgid(),
            lost_records: hit.lost_records(),
            unreadable: 0,
        },
        values: [0; MAX_OPERANDS],
    };
    let count = (hit.spec.count as usize).min(MAX_OPERANDS);
    for index in 0..count {
        let operand = &hit.spec.operands[index];
        if operand.loads == runs::IN_RUN {
            continue;
        }
        let Some(register) = hit.register(operand) else { return hit.count_lost_record() };
        subprograms::fetch_value(&mut record, index as u32, operand, register);
    }

    if kernel::send(&RECORDS, RING_BYTES / 4, &record, size_of::<Header>() + 8 * count).is_none() {
        hit.count_lost_record();
    }
}
