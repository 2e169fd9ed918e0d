//! One file for each use of driftd. Each reads top to bottom.

pub mod deliver;
