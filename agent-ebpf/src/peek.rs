//! Read-only looks at the target, from the kernel or from the agent.

use bytemuck::{Pod, bytes_of_mut};

pub trait Peek {
    /// `None` if the memory cannot be read.
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()>;

    #[inline(always)]
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let mut value = T::zeroed();
        self.copy(address, bytes_of_mut(&mut value)).map(|()| value)
    }

    #[inline(always)]
    fn at<T: Pod>(&self, base: u64, offset: u64) -> Option<T> {
        self.peek(base.wrapping_add(offset))
    }
}

/// Bytes at address 0, for tests and fuzzing.
impl Peek for &[u8] {
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        buffer.copy_from_slice(self.get(address as usize..)?.get(..buffer.len())?);
        Some(())
    }
}
