//! Looks at a stack's backend from outside: is its lock held, and does its state exist?
//!
//! Everything here only reads. No lock is taken, even briefly, and no state is created. Credentials
//! come from the backend's settings and the stack's own environment, never from driftd's. Any answer
//! can be out of date at once, so a caller looks before and after what it wants to trust.

mod http;
mod local;
mod lock;
mod secrets;
mod settings;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

pub use lock::{Holder, LockStatus};
use settings::Settings;

/// The longest that one look may take, fetching credentials included.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Where one workspace of a stack keeps its state. Clones share fetched credentials.
#[derive(Clone)]
pub struct Backend {
    kind: String,
    place: Place,
    secrets: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("cannot read the backend's settings from {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    // The parser's own message can quote a credential, so only its position is kept.
    #[error(
        "the backend's settings in {} are damaged at line {line}; delete that file, and the next scan writes it again",
        path.display()
    )]
    Damaged { path: PathBuf, line: usize },
    #[error(
        "the `{kind}` backend is not supported: its plans can run on a remote service, where driftd can \
         neither inspect them nor keep out of a deploy's way; use that service's own drift detection, \
         or keep the state in another backend"
    )]
    RemoteExecution { kind: String },
}

#[derive(Clone)]
enum Place {
    Local(local::StateFile),
    /// A backend that driftd cannot look into; only whether it locks at all is known.
    Opaque(LockStatus),
}

impl Backend {
    /// Reads what `init` recorded in `engine_data_dir`; no record means the local backend.
    /// `environment` is the whole environment that the engine gets.
    pub fn read(
        root: &Path,
        engine_data_dir: &Path,
        workspace: &str,
        environment: &BTreeMap<OsString, OsString>,
    ) -> Result<Backend, BackendError> {
        let settings = Settings::read(root, engine_data_dir, workspace, environment)?;
        let place = match settings.kind.as_str() {
            "cloud" | "remote" => return Err(BackendError::RemoteExecution { kind: settings.kind }),
            "local" => Place::Local(local::StateFile::new(&settings)),
            "http" => Place::Opaque(http::lock_status(&settings)),
            _ => Place::Opaque(opaque_lock_status(&settings)),
        };
        Ok(Backend { secrets: secrets::find(&settings), kind: settings.kind, place })
    }

    /// The backend's type as the configuration names it, such as `s3`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The file that holds this workspace's state, if the backend is `local`. It may not exist.
    pub fn local_state_file(&self) -> Option<&Path> {
        match &self.place {
            Place::Local(file) => Some(file.path()),
            _ => None,
        }
    }

    /// The credentials in the backend's settings, longest first, for scrubbing error text.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Whether the state exists, or `None` if that cannot be told. Ask before running the engine,
    /// which creates a missing azurerm blob, or s3 or pg workspace, merely by opening it.
    pub async fn state_exists(&self) -> Option<bool> {
        let look = async {
            match &self.place {
                Place::Local(file) => file.exists().await.map(Some),
                Place::Opaque(_) => Ok(None),
            }
        };
        self.bounded(look).await.unwrap_or_else(|why| {
            tracing::debug!(backend = self.kind, why, "cannot tell whether the state exists");
            None
        })
    }

    /// Looks at the state's lock without taking it.
    pub async fn lock(&self) -> LockStatus {
        let look = async {
            match &self.place {
                Place::Local(file) => file.lock().await,
                Place::Opaque(status) => Ok(status.clone()),
            }
        };
        self.bounded(look).await.unwrap_or_else(|why| LockStatus::Unseen { why })
    }

    /// Ends a look at the time limit, and scrubs the reason for which it failed.
    async fn bounded<T>(&self, look: impl Future<Output = Result<T, Unseen>>) -> Result<T, String> {
        match tokio::time::timeout(TIME_LIMIT, look).await {
            Ok(answer) => answer.map_err(|Unseen(why)| secrets::scrub(why, &self.secrets)),
            Err(_) => Err(format!("the {} backend did not answer in {} s", self.kind, TIME_LIMIT.as_secs())),
        }
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Backend").field("kind", &self.kind).finish_non_exhaustive()
    }
}

/// Why a look gave no answer, in words for the user.
#[derive(Clone, Debug)]
struct Unseen(String);

fn opaque_lock_status(settings: &Settings) -> LockStatus {
    let locks = match settings.kind.as_str() {
        "consul" => settings.flag("lock", &[]).unwrap_or(true),
        "oss" => settings.text("tablestore_table", &[]).is_some(),
        _ => true,
    };
    if locks {
        LockStatus::Unseen { why: format!("driftd cannot look at the lock of a {} backend", settings.kind) }
    } else {
        LockStatus::Unsupported
    }
}
