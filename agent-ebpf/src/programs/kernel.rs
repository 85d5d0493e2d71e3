//! The maps, and safe forms of the kernel's helpers.
#![allow(unsafe_code)]

use agent_ebpf::{
    Cookie, Counters, MAX_THREADS, Operand, Peek, RING_BYTES, Spec, ThreadBytes, ThreadKey,
    edition::{Capacity, Edition},
};
use aya_ebpf::{
    EbpfContext,
    bindings::{BPF_F_NO_PREALLOC, BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP},
    helpers::{
        bpf_probe_read_kernel, bpf_probe_read_user, bpf_probe_read_user_buf,
        generated::{bpf_get_attach_cookie, bpf_ktime_get_ns},
    },
    macros::map,
    maps::{HashMap, RingBuf},
    programs::ProbeContext,
};
use bytemuck::Pod;
use core::intrinsics::{AtomicOrdering, atomic_xadd};

const EDITION: Edition = if cfg!(feature = "basic") { Edition::Basic } else { Edition::Full };
pub const CAPACITY: Capacity = EDITION.capacity();
/// The flags of a map that takes memory only for the entries that it has, where that is allowed.
pub const ON_DEMAND: u32 = if cfg!(feature = "basic") { 0 } else { BPF_F_NO_PREALLOC };

#[map]
pub static RECORDS: RingBuf = RingBuf::with_byte_size(RING_BYTES, 0);
#[map]
pub static THREADS: HashMap<ThreadKey, ThreadBytes> =
    HashMap::with_max_entries(MAX_THREADS, ON_DEMAND);
#[map]
static SPECS: HashMap<Cookie, Spec> = HashMap::with_max_entries(CAPACITY.probes, ON_DEMAND);
#[map]
static COUNTERS: HashMap<u32, Counters> = HashMap::with_max_entries(1024, ON_DEMAND);

// SAFETY: the loader looks for this section, and nothing else has this name. The kernel lends
// its helpers for reading memory only to programs whose licence is compatible with the GPL.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the helper takes no arguments and cannot fail.
    unsafe { bpf_ktime_get_ns() }
}

/// Sends the record's first `length` bytes. `None` if the ring is full.
///
/// A wake-up costs the JVM an interrupt, so the agent polls unless over `wake_past` bytes wait.
#[inline(always)]
pub fn send<T: Pod>(ring: &RingBuf, wake_past: u32, record: &T, length: usize) -> Option<()> {
    let filling = ring.query(BPF_RB_AVAIL_DATA.into()) > u64::from(wake_past);
    send_waking(ring, filling, record, length)
}

#[inline(always)]
pub fn send_waking<T: Pod>(ring: &RingBuf, wakes: bool, record: &T, length: usize) -> Option<()> {
    let wake = if wakes { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    // Bounded here, where an older verifier can still see it when the bytes are sent.
    let length = core::hint::black_box(length).min(size_of::<T>());
    ring.output::<[u8]>(&bytemuck::bytes_of(record)[..length], wake.into()).ok()
}

/// As of the thread's last hit, or of the attach. `None` for a new thread.
#[inline(always)]
pub fn thread_bytes(key: &ThreadKey) -> Option<&'static mut ThreadBytes> {
    // SAFETY: the value outlives the program's run, and only its own thread changes it.
    THREADS.get_ptr_mut(key).map(|bytes| unsafe { &mut *bytes })
}

/// The memory of the process that is running, as far as it is resident: a probe never takes a fault.
pub struct Target;

impl Peek for Target {
    #[inline(always)]
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        // SAFETY: the helper checks the address, and fails instead of faulting.
        unsafe { bpf_probe_read_user_buf(address as *const u8, buffer) }.ok()
    }

    /// Without zeros first, which would take instructions and stack.
    #[inline(always)]
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        // SAFETY: as above. Any bytes are a `T`.
        unsafe { bpf_probe_read_user(address as *const T) }.ok()
    }
}

#[inline(always)]
fn cookie(ctx: &ProbeContext) -> Option<u64> {
    #[cfg(feature = "basic")]
    if !crate::basic::has_cookies() {
        return crate::basic::relayed_cookie();
    }
    // SAFETY: the helper is given the running program's own context.
    Some(unsafe { bpf_get_attach_cookie(ctx.as_ptr()) })
}

/// One firing of one probe.
pub struct Hit<'a> {
    ctx: &'a ProbeContext,
    pub cookie: Cookie,
    pub spec: &'a Spec,
    counters: *mut Counters,
}

impl<'a> Hit<'a> {
    #[inline(always)]
    pub fn new(ctx: &'a ProbeContext) -> Option<Self> {
        let cookie: Cookie = bytemuck::cast(cookie(ctx)?);
        // SAFETY: a spec is written only while its probe is off.
        let spec = unsafe { SPECS.get(cookie) }?;
        Some(Self { ctx, cookie, spec, counters: COUNTERS.get_ptr_mut(cookie.target)? })
    }

    #[inline(always)]
    pub fn fetch(&self, index: usize) -> Option<u64> {
        let operand = self.spec.operands.get(index)?;
        operand.follow(&Target, self.register(operand)?)
    }

    /// 0 if the operand has none.
    #[inline(always)]
    pub fn register(&self, operand: &Operand) -> Option<u64> {
        if operand.register == Operand::NO_REGISTER {
            return Some(0);
        }
        let register = self.ctx.as_ptr().wrapping_byte_add(operand.register.into());
        // SAFETY: the helper checks the address, and fails instead of faulting.
        unsafe { bpf_probe_read_kernel(register.cast()) }.ok()
    }

    #[inline(always)]
    pub fn lost_records(&self) -> u64 {
        // SAFETY: map values outlive the program's run, and an aligned word is read whole.
        unsafe { (&raw const (*self.counters).lost_records).read_volatile() }
    }

    #[inline(always)]
    pub fn count_lost_record(&self) {
        self.add(core::mem::offset_of!(Counters, lost_records), 1);
        self.add(core::mem::offset_of!(Counters, lost_pauses), self.spec.ends_pause.into());
    }

    #[inline(always)]
    pub fn count_allocation(&self, bytes: u64) {
        self.add(core::mem::offset_of!(Counters, allocated_bytes), bytes);
    }

    /// For the overhead budget, as the program ends. Past `longest_ns` it has been preempted.
    #[inline(always)]
    pub fn count_paid_hit(&self, began_ns: u64, longest_ns: u64) {
        self.add(core::mem::offset_of!(Counters, paid_hits), 1);
        let run_ns = now_ns().saturating_sub(began_ns).min(longest_ns);
        self.add(core::mem::offset_of!(Counters, paid_run_ns), run_ns);
    }

    #[inline(always)]
    pub fn count_ended_thread(&self) {
        self.add(core::mem::offset_of!(Counters, ended_threads), 1);
    }

    #[inline(always)]
    pub fn count_object(&self) {
        self.add(core::mem::offset_of!(Counters, allocated_objects), 1);
    }

    /// Returns how many had been lost before.
    #[inline(always)]
    pub fn count_lost_allocation(&self) -> u64 {
        // SAFETY: as in `lost_records`.
        let before = unsafe { (&raw const (*self.counters).lost_allocations).read_volatile() };
        self.add(core::mem::offset_of!(Counters, lost_allocations), 1);
        before
    }

    #[inline(always)]
    fn add(&self, field_offset: usize, amount: u64) {
        let field = self.counters.wrapping_byte_add(field_offset).cast::<u64>();
        // SAFETY: every field of `Counters` is an aligned `u64`, and these are only added to.
        unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::Relaxed }>(field, amount) };
    }
}
