//! What keeps a watch going around its scans, whether the daemon or an outside scheduler runs them:
//! what is due, delivering alerts, keeping reports, checking on itself, and clearing away history.

pub mod deliver;
pub mod due;
pub mod report_folder;
pub mod retention;
pub mod self_check;
pub mod timetable;
