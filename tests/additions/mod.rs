//! What people add to managed objects, which no plan shows.

mod memory;
