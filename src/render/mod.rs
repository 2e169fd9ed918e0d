//! Reports as people read them. Pure.

pub mod markdown;
pub mod outline;
pub mod pull_request;
