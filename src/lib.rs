//! driftd is a program, not a library. These modules are public only for its own tests and
//! benchmarks: they are unstable, and may change in any release.

// Checking that a future is `Send` follows every call in it, down into the AWS SDK.
#![recursion_limit = "256"]
#![doc(hidden)]

pub mod alert;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod drift;
pub mod engine;
pub mod graph;
pub mod hosted;
pub mod monitor;
pub mod notify;
pub mod oidc;
pub mod ops;
pub mod render;
pub mod schedule;
pub mod server;
pub mod store;
pub mod text;
