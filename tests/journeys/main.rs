//! The built program, used as people use it, with real engines and servers.

#[path = "../lab/mod.rs"]
mod lab;
