//! Any moment of the past: windows, comparisons, and the memory that they take.

mod comparing;
mod frames;
mod live;
pub mod made_up;
mod readers;
mod recorded;
mod week;
mod windows;
