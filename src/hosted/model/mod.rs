//! A state that driftd hosts: its rows, how a run's upload is merged into them, and what runs say to the server.

mod document;
mod json;
pub mod lock_set;
pub mod merge;
pub mod protocol;
#[cfg(test)]
mod tests;

pub use self::document::{Document, DocumentError, address_of, is_output_entry, output_row};
