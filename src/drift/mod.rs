//! Every decision about drift: what differs, what it means, how bad it is, and what may be done about it.
//! Pure: no I/O, clock or randomness.

pub mod additions;
pub mod attribution;
pub mod audit;
pub mod cases;
pub mod compare;
pub mod estate;
pub mod judge;
pub mod model;
pub mod plan;
pub mod proof;
pub mod pull_request;
pub mod recording;
pub mod revert;
pub mod rules;
pub mod secrets;
pub mod unmanaged;
pub mod view;
