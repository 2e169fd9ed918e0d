//! driftd's own files beside the engine's: scratch folders, locks on them, and reading text.

pub mod leftovers;
pub mod lock;
pub mod scratch;
pub mod text;
