//! The bodies of the long loops, as global functions.
//!
//! The verifier checks such a function once. Inlined, it would be checked for each way through all
//! the turns of its loop, which is past the limit of Linux 6.1.
//!
//! A chain of calls may have 512 bytes of stack, with each frame rounded up to 32.

#[cfg_attr(feature = "basic", path = "by_key.rs")]
#[cfg_attr(not(feature = "basic"), path = "by_pointer.rs")]
mod calls;

pub use calls::*;
