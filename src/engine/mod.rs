//! Everything that touches the engine, its files, its backends and its providers.

pub mod audit;
pub mod backend;
pub mod binary;
pub mod cloud;
pub mod deploy;
pub mod diagnostics;
pub mod fastpath;
pub mod files;
pub mod forge;
pub mod hcl;
pub mod listing;
pub mod names;
pub mod plan;
pub mod process;
pub mod reread;
pub mod root;
pub mod sources;
pub mod sqs;
pub mod terragrunt;
pub mod throttling;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::diagnostics::Failure;

/// The engine's own words can quote secrets: scrub these before they are shown or stored.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("cannot find {0}; install OpenTofu or Terraform, or name the binary with --engine or `engine`")]
    NotFound(String),
    #[error("cannot find {name}, which {needed_for} needs; install it, or put it on the PATH")]
    NoProgram { name: String, needed_for: &'static str },
    #[error("git: {0}")]
    Git(String),
    #[error("Terragrunt did not plan {}; if its `exclude` block says so, leave it out of driftd's configuration too", .0.display())]
    UnitSkipped(PathBuf),
    #[error("the unit's `exclude` block covers `apply`, so driftd does not apply it")]
    UnitExcluded,
    #[error(
        "mock_outputs stand in for the outputs of the dependency {0}, and driftd never applies a mock; apply the dependency first, or, if the unit does not need them, limit them with mock_outputs_allowed_terraform_commands"
    )]
    MocksInUse(String),
    #[error(
        "the dependency {0} is not enabled, so its mock_outputs reach the inputs, though they are not allowed for apply; enable it, or, if those values are meant, add \"apply\" to mock_outputs_allowed_terraform_commands"
    )]
    MocksNotForApply(String),
    #[error(
        "the unit sets `prevent_destroy`, so Terragrunt would not destroy it, and driftd does not either"
    )]
    UnitProtected,
    #[error("Terragrunt would not apply this unit, so driftd does not either: {0}")]
    UnitRefused(Failure),
    #[error("{0}")]
    Profile(String),
    #[error("{} has more than {} folders, too many to search for roots; name a folder inside it", .0.display(), .1)]
    TooManyFolders(PathBuf, usize),
    #[error("{} is neither OpenTofu nor Terraform: `version` printed {printed:?}", path.display())]
    NotAnEngine { path: PathBuf, printed: String },
    #[error("{0} is too old; driftd needs Terraform 1.5 or OpenTofu 1.6, or later")]
    TooOld(String),
    #[error("{} has no Terraform files (.tf, .tf.json or .tofu)", .0.display())]
    NoConfiguration(PathBuf),
    #[error(
        "there is no state for the workspace {workspace} in the {backend} backend; apply the code first, or check the backend's settings and the workspace"
    )]
    NoState { backend: String, workspace: String },
    #[error("{what} is larger than the limit of {} GiB", SIZE_LIMIT >> 30)]
    TooLarge { what: String },
    #[error("`{command}` timed out after {}; look for a hung provider or API, or raise the stack's `timeout`", humantime::format_duration(*after))]
    TimedOut { command: String, after: Duration },
    #[error("driftd was asked to stop")]
    Stopped,
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error(transparent)]
    Full(#[from] files::space::Full),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot read what `{command}` printed: {cause}")]
    Output { command: &'static str, cause: String },
    #[error(transparent)]
    State(#[from] crate::graph::state::StateError),
    #[error(transparent)]
    Plan(#[from] crate::drift::plan::PlanError),
    #[error(transparent)]
    Hcl(#[from] hcl::HclError),
    #[error(transparent)]
    Backend(#[from] backend::BackendError),
}

/// In bytes: of a state, and of anything that the engine prints.
pub const SIZE_LIMIT: u64 = 2 << 30;

impl EngineError {
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> EngineError {
        move |cause| match files::space::Full::behind(&cause, path) {
            Some(full) => full.into(),
            None => EngineError::Io { action, path: path.to_owned(), cause },
        }
    }
}

/// Reads a state or a plan's JSON, however it was saved.
pub fn read_text(path: &Path) -> Result<String, EngineError> {
    if std::fs::metadata(path).map_err(EngineError::io("read", path))?.len() > SIZE_LIMIT {
        return Err(EngineError::TooLarge { what: path.display().to_string() });
    }
    let bytes = std::fs::read(path).map_err(EngineError::io("read", path))?;
    files::text::decode(bytes).map_err(|cause| EngineError::io("read", path)(io::Error::other(cause)))
}
