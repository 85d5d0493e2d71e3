//! Counts and locks that threads share.
//!
//! Before Linux 5.12 the only atomic operation is an addition that returns nothing, and a program
//! that has any other is refused even if it is never reached.
#![allow(unsafe_code)]

pub use implementation::*;

#[cfg(not(feature = "basic"))]
mod implementation {
    use core::intrinsics::{AtomicOrdering::SeqCst, atomic_xadd, atomic_xchg};

    /// Adds 1, and returns what the count was.
    #[inline(always)]
    pub fn next<T: Copy + From<u8>>(count: &mut T) -> T {
        // SAFETY: a reference is aligned, and anything but an integer fails to compile.
        unsafe { atomic_xadd::<T, T, { SeqCst }>(count, 1.into()) }
    }

    /// A number that no other thread gets.
    #[inline(always)]
    pub fn unique(count: &mut u32) -> Option<u32> {
        Some(next(count))
    }

    /// As [`unique`], and no number is left out.
    #[inline(always)]
    pub fn claim(count: &mut u32) -> Option<u32> {
        Some(next(count))
    }

    /// # Safety
    ///
    /// The word has to be aligned, and used for nothing else.
    #[inline(always)]
    pub unsafe fn try_lock(word: *mut u64) -> bool {
        // SAFETY: by the caller's promise.
        unsafe { atomic_xchg::<u64, { SeqCst }>(word, 1) == 0 }
    }

    /// # Safety
    ///
    /// Only after [`try_lock`] has succeeded.
    #[inline(always)]
    pub unsafe fn unlock(word: *mut u64) {
        // SAFETY: by the caller's promise.
        unsafe { atomic_xchg::<u64, { SeqCst }>(word, 0) };
    }
}

/// Each adds to a word and reads that same word, which needs no barrier on any processor.
#[cfg(feature = "basic")]
mod implementation {
    use core::{
        arch::asm,
        intrinsics::{AtomicOrdering::Relaxed, atomic_xadd},
    };

    /// In a count that is being claimed from, the high byte tells how many threads are at it.
    const CLAIMANT: u32 = 1 << 24;
    const ATTEMPTS: u32 = 4;

    #[inline(always)]
    fn add<T: Copy>(word: &mut T, amount: T) {
        // SAFETY: a reference is aligned, and anything but an integer fails to compile.
        unsafe { atomic_xadd::<T, T, { Relaxed }>(word, amount) };
        barrier(word);
    }

    #[inline(always)]
    fn read<T: Copy>(word: &mut T) -> T {
        // SAFETY: it is a reference.
        unsafe { (&raw const *word).read_volatile() }
    }

    /// Has the compiler take it that anything may read or change the value here.
    #[inline(always)]
    pub fn barrier<T>(value: *const T) {
        // SAFETY: the instruction changes nothing. With none, the kernel would refuse the line table.
        unsafe { asm!("{0} = {0}", in(reg) value, options(nostack)) };
    }

    /// The count stays exact, but threads that race can be told the same number.
    #[inline(always)]
    pub fn next<T: Copy + From<u8>>(count: &mut T) -> T {
        let before = read(count);
        add(count, 1.into());
        before
    }

    /// `None` for threads that race.
    #[inline(always)]
    pub fn unique(count: &mut u32) -> Option<u32> {
        let before = next(count);
        (read(count) == before.wrapping_add(1)).then_some(before)
    }

    /// `None` if each attempt met another thread's. The count has to stay below [`CLAIMANT`].
    #[inline(always)]
    pub fn claim(count: &mut u32) -> Option<u32> {
        for _ in 0..ATTEMPTS {
            add(count, CLAIMANT);
            let seen = read(count);
            if seen / CLAIMANT == 1 {
                add(count, 1u32.wrapping_sub(CLAIMANT));
                return Some(seen % CLAIMANT);
            }
            add(count, CLAIMANT.wrapping_neg());
        }
        None
    }

    /// # Safety
    ///
    /// The word has to be aligned, and used for nothing else and by one CPU.
    #[inline(always)]
    pub unsafe fn try_lock(word: *mut u64) -> bool {
        // SAFETY: by the caller's promise.
        let word = unsafe { &mut *word };
        add(word, 1);
        let is_first = read(word) == 1;
        if !is_first {
            add(word, u64::MAX);
        }
        is_first
    }

    /// # Safety
    ///
    /// Only after [`try_lock`] has succeeded.
    #[inline(always)]
    pub unsafe fn unlock(word: *mut u64) {
        barrier(word);
        // SAFETY: by the caller's promise.
        add(unsafe { &mut *word }, u64::MAX);
    }
}
