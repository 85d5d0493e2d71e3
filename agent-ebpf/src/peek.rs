//! Read-only looks at the target, from the kernel or from the agent.

use bytemuck::Pod;

pub trait Peek {
    /// `None` if the memory cannot be read.
    fn peek<T: Pod>(&self, address: u64) -> Option<T>;

    #[inline(always)]
    fn at<T: Pod>(&self, base: u64, offset: u64) -> Option<T> {
        self.peek(base.wrapping_add(offset))
    }

    /// For what is too large to be on a program's stack.
    #[inline(always)]
    fn peek_into<T: Pod>(&self, address: u64, value: &mut T) -> Option<()> {
        self.peek(address).map(|read| *value = read)
    }
}

/// Bytes at address 0, for tests and fuzzing.
impl Peek for &[u8] {
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let bytes = self.get(address as usize..)?.get(..size_of::<T>())?;
        Some(bytemuck::pod_read_unaligned(bytes))
    }
}
