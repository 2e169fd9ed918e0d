//! Scanning what is due, whether the daemon or an outside scheduler asks.

pub mod due;
pub mod timetable;
