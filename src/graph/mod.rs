//! A stack's state as a graph. Pure: no I/O, clock or randomness, and no import from the rest of driftd.

pub mod address;
mod as_text;
pub mod dependencies;
pub mod hosted;
pub mod locks;
pub mod names;
pub mod partition;
pub mod pattern;
pub mod quoted;
pub mod state;
pub mod targets;
