//! The client's side of a hosted state.

mod connection;

pub use self::connection::{Hosted, HostedError, HostedRun};
