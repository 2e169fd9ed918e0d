//! One file for each use of driftd. Each reads top to bottom.
//!
//! `session`, `probe`, `look` and `apply` are the steps that several of them share.

pub mod adopt;
pub mod answer;
mod apply;
mod auto_revert;
pub mod browse;
pub mod check;
mod claims;
mod code;
pub mod context;
mod corrections;
pub mod deliver;
pub mod deploy;
mod deploys;
pub mod due;
mod engine_choice;
pub mod estate;
pub mod gate;
mod hold;
pub mod hosted;
mod hosting;
pub mod init;
mod lock_age;
mod look;
mod neighbours;
mod opening;
mod orphan;
pub mod overview;
mod probe;
mod recovery;
pub mod report_folder;
pub mod retention;
pub mod scan;
mod second_look;
pub mod self_check;
pub mod session;
pub mod stacks;
pub mod status;
pub mod timetable;

use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::store::StoreError;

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
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let text = secrets.scrub(&causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")));
    let words: Vec<&str> = text
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    crate::drift::alert::shorten(&words.join(" "), LONGEST_ERROR).to_string()
}
