//! Everything that touches the engine, its files, its backends and its providers.

pub mod backend;
pub mod fastpath;
pub mod hcl;
pub mod text;
