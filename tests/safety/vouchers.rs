//! Updates that write more than their plan shows.
