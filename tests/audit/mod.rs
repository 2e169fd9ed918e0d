//! Who made a drift, where it is, and the events that start a scan.

mod attribution;
mod kubernetes;
mod outputs;
mod sources;
