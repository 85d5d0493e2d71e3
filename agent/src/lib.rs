//! Observes an unmodified JVM from outside.
//!
//! Data goes one way: [`probe`] → [`hotspot`] → [`event`] → [`analysis`] → [`output`].

pub mod access;
pub mod analysis;
pub mod command;
pub mod discover;
pub mod event;
pub mod fault;
pub mod fleet;
pub mod footprint;
pub mod hotspot;
pub mod observer;
pub mod output;
pub mod probe;
pub mod text;
