//! Which stacks there are: `listing` expands the configuration's entries, `names` finds the one that is meant, and
//! `reach` those that somebody is given.

pub mod listing;
pub mod names;
pub mod reach;
