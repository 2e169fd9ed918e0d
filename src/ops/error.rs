//! Why an operation failed. The engine's words can quote secrets, so they become an [`OpError`] only by
//! being scrubbed.

use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::engine::throttling::is_throttling;
use crate::store::StoreError;
use crate::text::{shorten, with_causes};

/// Errors longer than this are cut: an API can answer with a whole page.
const LONGEST_ERROR: usize = 2000;

/// It holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum OpError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    NotFound(String),
    /// The request, or a file that it names, is wrong.
    #[error("{0}")]
    BadInput(String),
    /// The configuration, or something that it names, is wrong.
    #[error("{0}")]
    BadConfig(String),
    /// A deploy or another run is in the way. Later it may work.
    #[error("{0}")]
    Busy(String),
    /// driftd could go ahead, and will not, since that is not safe.
    #[error("{0}")]
    Refused(String),
    /// It is another person's.
    #[error("{0}")]
    NotYours(String),
    /// driftd has as many of these as it takes at once.
    #[error("{0}")]
    TooMany(String),
    /// An API wants fewer requests.
    #[error("{0}")]
    Throttled(String),
    /// The engine, a server or the file system failed.
    #[error("{0}")]
    Failed(String),
}

/// What a step that runs an engine fails with. It cannot be printed.
pub(crate) enum Unscrubbed {
    Engine(EngineError),
    Safe(OpError),
}

impl Unscrubbed {
    pub fn scrubbed(self, secrets: &Secrets) -> OpError {
        match self {
            Unscrubbed::Engine(stopped @ EngineError::Stopped) => OpError::Busy(stopped.to_string()),
            Unscrubbed::Engine(error) if is_throttling(&with_causes(&error)) => {
                OpError::Throttled(safe_text(&error, secrets))
            }
            Unscrubbed::Engine(error) => OpError::Failed(safe_text(&error, secrets)),
            Unscrubbed::Safe(error) => error,
        }
    }
}

impl OpError {
    /// For what fails outside any stack, and so has no secret to quote.
    pub(crate) fn of_files(error: EngineError) -> OpError {
        OpError::Failed(error.to_string())
    }
}

impl From<EngineError> for Unscrubbed {
    fn from(error: EngineError) -> Unscrubbed {
        Unscrubbed::Engine(error)
    }
}

impl<E: Into<OpError>> From<E> for Unscrubbed {
    fn from(error: E) -> Unscrubbed {
        Unscrubbed::Safe(error.into())
    }
}

/// An error with its causes, on one line and without secrets.
pub(super) fn safe_text(error: &dyn std::error::Error, secrets: &Secrets) -> String {
    let text = secrets.scrub(&with_causes(error));
    let words: Vec<&str> = text
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    shorten(&words.join(" "), LONGEST_ERROR)
}
