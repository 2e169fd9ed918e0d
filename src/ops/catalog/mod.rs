//! Which stacks there are: `listing` expands the configuration's entries, and `names` finds the one that is meant.

pub mod listing;
pub mod names;
