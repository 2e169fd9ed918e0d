//! The client's side of a hosted state: for scans and reverts, and for `driftd apply`.

mod claims;
mod connection;
mod coordination;

pub(crate) use self::claims::Claimed;
pub use self::connection::{Hosted, HostedError, HostedRun};
pub(crate) use self::coordination::HostedClient;
