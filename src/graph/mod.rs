//! A stack's state as a graph. Pure: no I/O, clock or randomness, and no import from the rest of driftd.

pub mod address;
pub mod pattern;
pub mod quoted;
