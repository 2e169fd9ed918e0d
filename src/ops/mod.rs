//! What driftd does. No use imports another, and `tests/layout.rs` has the whole order.
//!
//! - The base: `error`, `blocking`, `intent`, `context`, `rescued`, `resealing`.
//! - The steps that uses share: `stack`, `catalog`, `snapshot`, `deploy_watch`, `observe`, `ledger`, `apply`.
//! - The uses: `scan`, `answer`, `gate`, `check`, `init` and the rest.

pub mod answer;
mod apply;
pub mod attribution;
mod blocking;
pub mod catalog;
pub mod check;
mod children;
pub mod context;
pub mod deliver;
mod deploy_watch;
pub mod due;
pub(crate) mod error;
pub mod events;
mod forges;
pub mod gate;
mod hold;
pub mod init;
pub mod input;
mod intent;
mod ledger;
mod observe;
mod offers;
pub mod proposals;
pub mod pull_requests;
pub mod report_folder;
pub(crate) mod rescued;
mod resealing;
pub mod retention;
pub mod scan;
pub mod self_check;
pub mod snapshot;
pub(crate) mod stack;
pub mod unmanaged;
mod unmatched;
pub mod views;

pub use self::error::OpError;
