//! A stack's state as a graph. Pure: no I/O, clock or randomness.

pub mod address;
pub mod dependencies;
pub mod locks;
pub mod partition;
pub mod pattern;
pub mod quoted;
pub mod state;
pub mod targets;
