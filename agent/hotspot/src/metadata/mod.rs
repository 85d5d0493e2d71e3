//! The VM's classes, methods and compiled code.

mod cache;
mod classes;
mod compiled;
pub mod fields;
pub mod inline_allocation;
pub mod layout;
pub mod streams;

pub use cache::Cache;
pub use classes::Classes;
pub use compiled::Compiled;
