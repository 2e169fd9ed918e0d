//! Adopting, pull requests, reverting, removing and rejecting, on code as teams write it.

mod offers;
mod rejecting;
mod adopting;
