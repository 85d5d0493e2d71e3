//! The agent is root, and the JVM's owner is not trusted. docs/untrusted.md has the limits.

mod counters;
mod debug_files;
pub mod fake_elf;
mod libraries;
mod metadata;
mod naming;
mod stand_in;
pub mod stopped_jvm;
mod structures;
mod trial;
