//! Keeps the C allocator from holding on to memory that the agent needed only for a moment.
#![allow(unsafe_code)]

/// To be called before any thread starts.
pub fn keep_small() {
    // Each arena keeps what was freed in it. And a threshold that is set no longer rises when a
    // large block, such as a symbol table, is freed.
    for (setting, value) in [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 128 << 10)] {
        // SAFETY: it takes plain numbers, and changes only where later blocks come from.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// Gives free pages back to the kernel.
pub fn trim() {
    // SAFETY: it touches only memory that is free, under the allocator's own locks.
    unsafe { libc::malloc_trim(0) };
}
