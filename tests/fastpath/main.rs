//! The provider fast path, with real engines and providers.

#![allow(clippy::unwrap_used)]

mod harness;
mod kept;
#[path = "../lab/mod.rs"]
mod lab;
mod processes;
mod refusals;
mod results;
mod scans;
mod warm;
mod watched;
