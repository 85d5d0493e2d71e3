//! Sends a probe's values to the agent.

use crate::{
    kernel::{self, Hit, RECORDS, Target},
    subprograms,
};
use agent_ebpf::{
    Header, MAX_OPERANDS, Operand, Peek, RING_BYTES, Record,
    runs::{IN_RUN, MAX_RUN, STARTS, STARTS_RUN},
};
use aya_ebpf::{helpers::bpf_get_current_pid_tgid, programs::ProbeContext};

#[inline(always)]
pub fn record(ctx: &ProbeContext) {
    let time_ns = kernel::now_ns();
    let Some(hit) = Hit::new(ctx) else { return };
    let header = Header {
        cookie: hit.cookie,
        time_ns,
        thread: bpf_get_current_pid_tgid(),
        lost_records: hit.lost_records(),
        unreadable: 0,
    };
    let sent = subprograms::with_record(header, |record| {
        let count = (hit.spec.count as usize).min(MAX_OPERANDS);
        for index in 0..count {
            let operand = &hit.spec.operands[index];
            if operand.loads != IN_RUN {
                subprograms::fetch_value(record, index as u32, operand, hit.register(operand)?);
            }
        }
        kernel::send(&RECORDS, RING_BYTES / 4, record, size_of::<Header>() + 8 * count)
    });
    if sent.is_none() {
        hit.count_lost_record();
    }
}

#[inline(always)]
pub fn fetch_value(record: &mut Record, index: u32, operand: &Operand, register: u64) -> u32 {
    if operand.loads == STARTS_RUN {
        // An older verifier loses track of any bound but a mask.
        let start = index as usize % STARTS;
        let length = operand.second_offset.wrapping_sub(1) as usize % MAX_RUN + 1;
        let words =
            bytemuck::bytes_of_mut(&mut record.values).get_mut(8 * start..8 * (start + length));
        let address = operand.constant.wrapping_add(register);
        if words.and_then(|words| Target.copy(address, words)).is_none() {
            record.header.unreadable |= ((1 << length) - 1) << start;
        }
        return 1;
    }
    let value = operand.follow(&Target, register);
    record.header.unreadable |= u64::from(value.is_none()) << (index & 63);
    record.values.get_mut(index as usize).map_or(0, |slot| {
        *slot = value.unwrap_or(0);
        1
    })
}
