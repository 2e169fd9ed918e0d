//! driftd's own files beside the engine's: scratch folders, locks on them, reading text and writing whole files.

pub mod atomic;
pub mod digests;
pub mod leftovers;
pub mod lock;
pub mod modes;
pub mod scratch;
pub mod space;
pub mod text;
