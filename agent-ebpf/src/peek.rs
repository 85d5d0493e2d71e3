//! Read-only looks at the target, from the kernel or from the agent.

use bytemuck::Pod;

pub trait Peek {
    /// `None` if the memory cannot be read.
    fn peek<T: Pod>(&self, address: u64) -> Option<T>;

    #[inline(always)]
    fn at<T: Pod>(&self, base: u64, offset: u64) -> Option<T> {
        self.peek(base.wrapping_add(offset))
    }
}

/// Bytes at address 0, for tests and fuzzing.
impl Peek for &[u8] {
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let bytes = self.get(address as usize..)?.get(..size_of::<T>())?;
        Some(bytemuck::pod_read_unaligned(bytes))
    }
}
