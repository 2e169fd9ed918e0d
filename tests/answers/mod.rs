//! Adopting, pull requests, reverting, removing and rejecting, on code as teams write it.

mod adopting;
mod offers;
mod pull_requests;
mod rejecting;
mod removal;
mod reverts;
mod tracing;
