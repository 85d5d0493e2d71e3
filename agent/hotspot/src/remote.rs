//! A JVM's memory, in the form that the code shared with the kernel reads.

use agent_ebpf::Peek;
use process::Memory;

#[derive(Clone, Copy)]
pub struct Remote<'a>(pub &'a dyn Memory);

impl Remote<'_> {
    /// The caller bounds the length.
    pub(crate) fn bytes(self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.copy(address, &mut bytes).map(|()| bytes)
    }
}

impl Memory for Remote<'_> {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.0.read_some(address, buffer)
    }
}

impl Peek for Remote<'_> {
    fn copy(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        (self.read_some(address, buffer) == buffer.len()).then_some(())
    }
}
