//! What is scanned when. It only decides: the time is an argument, and nothing here reads or waits.

pub mod bursts;
pub mod history;
pub mod queue;
pub mod room;
pub mod timetable;
