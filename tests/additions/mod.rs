//! What people add to managed objects, which no plan shows.

mod adopt;
mod kinds;
mod memory;
