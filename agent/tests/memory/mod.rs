//! All of a JVM's memory, how it ends, and the settings that it should have.

mod ends;
mod nmt;
mod settings;
mod split;
