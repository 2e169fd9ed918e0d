//! Text to validated settings.

pub mod channel;
pub mod secret;
pub mod spelling;
