//! One file or folder for each use of driftd. Each reads top to bottom.
//!
//! All start from a `context`. Those that run an engine find their stack with `stacks` and `estate`,
//! and open it as a `session`.

pub mod answer;
mod blocking;
pub mod check;
pub mod context;
pub mod deliver;
pub mod estate;
pub mod gate;
mod hold;
pub mod init;
pub mod report_folder;
mod rescued;
mod resealing;
pub mod retention;
pub mod scan;
pub mod schedule;
mod secrets;
pub mod self_check;
pub mod session;
mod stacks;
pub mod views;

use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::store::StoreError;
use crate::text::{shorten, with_causes};

/// Errors longer than this are cut: an API can answer with a whole page.
const LONGEST_ERROR: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum OpError {
    /// Not scrubbed yet. Public operations turn it into `Refused` with [`OpError::scrubbed`].
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    NotFound(String),
    /// A deploy or another run is in the way. Later it may work.
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Refused(String),
}

impl OpError {
    fn scrubbed(self, secrets: &Secrets) -> OpError {
        match self {
            OpError::Engine(EngineError::Stopped) => OpError::Busy(self.to_string()),
            OpError::Engine(error) => OpError::Refused(safe_text(&error, secrets)),
            other => other,
        }
    }
}

/// An error with its causes, on one line and without secrets.
fn safe_text(error: &dyn std::error::Error, secrets: &Secrets) -> String {
    let text = secrets.scrub(&with_causes(error));
    let words: Vec<&str> = text
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    shorten(&words.join(" "), LONGEST_ERROR)
}
