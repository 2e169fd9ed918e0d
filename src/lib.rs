//! driftd is a program, not a library. These modules are public only for its own tests and
//! benchmarks: they are unstable, and may change in any release.

#[doc(hidden)]
pub mod graph;

#[doc(hidden)]
pub mod drift;

#[doc(hidden)]
pub mod config;

#[doc(hidden)]
pub mod engine;

#[doc(hidden)]
pub mod notify;

#[doc(hidden)]
pub mod store;

#[doc(hidden)]
pub mod ops;

#[doc(hidden)]
pub mod daemon;

#[doc(hidden)]
pub mod server;

#[doc(hidden)]
pub mod cli;
