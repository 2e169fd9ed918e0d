//! The provider fast path, with real engines and providers.

mod harness;
mod kept;
mod processes;
mod refusals;
mod results;
mod scans;
mod warm;
mod watched;
