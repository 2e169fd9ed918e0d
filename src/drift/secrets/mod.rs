//! Finding secrets, and keeping them out of what is stored and shown.
//!
//! [`Secrets`] are a stack's known values, a seal stands in for one in storage, and the [`Scrubber`] takes
//! them out of messages.

pub mod commands;
mod credentials;
mod known;
mod matcher;
pub mod names;
pub mod record;
pub mod resealing;
mod scrubber;
mod seal;
pub mod settings;
pub mod source;
pub mod text;
pub mod upstream;

use regex::Regex;

use self::credentials::credentials;
pub use self::credentials::{key_of_hook, written_and_decoded};
pub(super) use self::known::SHORTEST_FRAGMENT;
pub use self::known::{Secrets, is_word};
pub use self::scrubber::Scrubber;
pub(super) use self::seal::map_keys;
pub use self::seal::{DigestKey, Seals, Unsealer, holds_seal, is_sealed, sealed_in_part, shown, shown_path};

#[expect(clippy::expect_used, reason = "the patterns are literals, and the tests use each")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
