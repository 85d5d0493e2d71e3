//! The commands, and the supervision of one JVM or of all on a node.
//!
//! Only this crate knows both ends: the JVM, and the outputs.

pub mod command;
pub mod fleet;
pub mod footprint;
pub mod observer;
