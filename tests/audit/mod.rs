//! Who made a drift, where it is, and the events that start a scan.

mod attribution;
mod events;
mod kubernetes;
mod outputs;
mod sources;
