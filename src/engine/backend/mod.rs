//! Looks at a stack's backend from outside: is its lock held, and does its state exist?
//!
//! All but `hosted` only reads. No lock is taken, even briefly, and no state is created. Credentials
//! come from the backend's settings and the stack's own environment, never from driftd's. Any answer
//! can be out of date at once, so a caller looks before and after what it wants to trust.

mod azurerm;
pub(crate) mod http;
mod identity;
mod local;
mod lock;
mod pg;
mod release;
mod s3;
mod secrets;
pub mod settings;
#[cfg(test)]
mod tests;
pub(crate) mod web;

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use tokio_util::sync::CancellationToken;

use super::EngineError;
use super::cloud::aws;
use super::hcl::{Dialect, GivenVariables, declared_backend};
use super::process::environment::Environment;
use crate::drift::secrets::Scrubber;
use crate::text::with_causes;
pub use lock::{Holder, LockStatus};
use settings::Settings;

/// The longest that one look may take, fetching credentials included.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Where one workspace of a stack keeps its state. Clones share fetched credentials.
#[derive(Clone)]
pub struct Backend {
    kind: String,
    pub(crate) place: Arc<Place>,
    location: String,
    is_default_workspace: bool,
    secrets: Vec<String>,
    time_limit: Duration,
    first_presence: OnceLock<Presence>,
}

/// Whether a workspace has a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Missing,
    /// With its size, where the backend tells it.
    Stored {
        bytes: Option<u64>,
    },
    /// driftd cannot look.
    Unknown,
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
    #[error("the {kind} backend did not answer in {} s", after.as_secs())]
    Silent { kind: String, after: Duration },
}

pub(crate) enum Place {
    Local(local::LocalFile),
    S3(Box<s3::Bucket>),
    Azure(Box<azurerm::Blob>),
    Postgres(Arc<Settings>),
    Http(Arc<Settings>),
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
        environment: &Environment,
    ) -> Result<Backend, BackendError> {
        Backend::new(Settings::read(root, engine_data_dir, workspace, environment)?)
    }

    /// The backend that `init` would set up with these `options`, each as `-name=value`, or `None` if
    /// only the engine can tell. `init` itself creates a missing state or workspace, so this is the one to
    /// ask [`Backend::presence`] before the first `init`.
    pub fn before_init(
        root: &Path,
        dialect: Dialect,
        options: &[OsString],
        workspace: &str,
        environment: &Environment,
    ) -> Result<Option<Backend>, BackendError> {
        declared_with(root, dialect, options, environment)
            .map(|(kind, arguments)| {
                Backend::new(Settings::new(kind, arguments, root, workspace, environment))
            })
            .transpose()
    }

    fn new(settings: Settings) -> Result<Backend, BackendError> {
        let kind = settings.kind.clone();
        let secrets = secrets::find(&settings);
        let is_default_workspace = settings.named_workspace.is_none();
        let location = identity::location(&settings);
        let settings = Arc::new(settings);
        let place = match kind.as_str() {
            "cloud" | "remote" => return Err(BackendError::RemoteExecution { kind }),
            "local" => Place::Local(local::LocalFile::new(&settings)),
            "s3" => Place::S3(Box::new(s3::Bucket::new(settings))),
            "azurerm" | "azure" => Place::Azure(Box::new(azurerm::Blob::new(settings))),
            "pg" => Place::Postgres(settings),
            "http" => Place::Http(settings),
            _ => Place::Opaque(opaque_lock_status(&settings)),
        };
        Ok(Backend {
            kind,
            place: Arc::new(place),
            location,
            is_default_workspace,
            secrets,
            time_limit: TIME_LIMIT,
            first_presence: OnceLock::new(),
        })
    }

    /// The backend's type as the configuration names it, such as `s3`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The same for the same state from any checkout. It can hold credentials, so it must not be stored as it is.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The file that holds this workspace's state, if the backend is `local`. It may not exist.
    pub fn local_state_file(&self) -> Option<&Path> {
        match &*self.place {
            Place::Local(file) => Some(file.path()),
            _ => None,
        }
    }

    /// The credentials in the backend's settings, longest first, for scrubbing error text.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Whether the engine would create this state, were it missing, merely by opening it.
    pub fn is_created_when_opened(&self) -> bool {
        match &*self.place {
            Place::Local(_) | Place::Http(_) => false,
            Place::S3(_) | Place::Postgres(_) => !self.is_default_workspace,
            Place::Azure(_) | Place::Opaque(_) => true,
        }
    }

    /// Fails if the backend's settings name an AWS profile, and the engine would silently be someone else.
    pub fn check_profile(&self) -> Result<(), String> {
        match &*self.place {
            Place::S3(bucket) => aws::check_profile(&bucket.settings),
            _ => Ok(()),
        }
    }

    /// Ask before running the engine: see [`Backend::is_created_when_opened`].
    pub async fn presence(&self) -> Presence {
        self.presence_unless(&CancellationToken::new()).await.unwrap_or(Presence::Unknown)
    }

    /// As [`Backend::presence`], but it fails at a stop, and where the engine would wait in vain too.
    pub async fn presence_unless(&self, stop: &CancellationToken) -> Result<Presence, EngineError> {
        let look = async {
            match &*self.place {
                Place::Local(file) => file.presence().await,
                Place::S3(bucket) => bucket.presence().await,
                Place::Azure(blob) => blob.presence().await,
                Place::Postgres(settings) => pg::presence(settings).await,
                Place::Http(settings) => http::presence(settings).await,
                Place::Opaque(_) => Ok(Presence::Unknown),
            }
        };
        let presence = self.bounded(Box::pin(look), stop).await?.unwrap_or_else(|why| {
            tracing::debug!(backend = self.kind, why, "cannot tell whether the state exists");
            Presence::Unknown
        });
        self.first_presence.get_or_init(|| presence);
        Ok(presence)
    }

    /// In bytes, just before the state was first read, if the backend told.
    pub fn first_size(&self) -> Option<u64> {
        self.first_presence.get()?.bytes()
    }

    /// Looks at the state's lock without taking it.
    pub async fn lock(&self) -> LockStatus {
        let status = self.lock_unless(&CancellationToken::new()).await;
        status.unwrap_or_else(|error| LockStatus::Unseen { why: error.to_string() })
    }

    /// As [`Backend::lock`], but it fails at a stop, and where the engine would wait in vain too.
    pub async fn lock_unless(&self, stop: &CancellationToken) -> Result<LockStatus, EngineError> {
        let look = async {
            match &*self.place {
                Place::Local(file) => file.lock().await,
                Place::S3(bucket) => bucket.lock().await,
                Place::Azure(blob) => blob.lock().await,
                Place::Postgres(settings) => pg::lock(settings).await,
                Place::Http(settings) => Ok(http::lock(settings)),
                Place::Opaque(status) => Ok(status.clone()),
            }
        };
        Ok(self.bounded(Box::pin(look), stop).await?.unwrap_or_else(|why| LockStatus::Unseen { why }))
    }

    /// Ends a look at the time limit, and scrubs the reason for which it failed.
    async fn bounded<T>(
        &self,
        look: impl Future<Output = Result<T, Unseen>>,
        stop: &CancellationToken,
    ) -> Result<Result<T, String>, EngineError> {
        let silent = || BackendError::Silent { kind: self.kind.clone(), after: self.time_limit };
        let look = stop.run_until_cancelled(tokio::time::timeout(self.time_limit, look));
        match look.await.ok_or(EngineError::Stopped)? {
            Ok(answer) => {
                Ok(answer.map_err(|Unseen(why)| Scrubber::of_credentials(&self.secrets).scrub(&why)))
            }
            // The engine takes the same way to it, and has no limit of its own. To a cloud it may know another way.
            Err(_) if matches!(*self.place, Place::Postgres(_)) => Err(silent().into()),
            Err(_) => Ok(Err(silent().to_string())),
        }
    }
}

/// Fails if this AWS profile gives no identity to a program that runs in `root` with `environment`.
pub(super) fn check_profile(name: &str, root: &Path, environment: &Environment) -> Result<(), String> {
    let settings = Settings::new("s3".into(), serde_json::json!({ "profile": name }), root, "", environment);
    aws::check_profile(&settings)
}

/// The backend's type and arguments, as `init` would take them from these options and this environment.
pub(super) fn declared_with(
    root: &Path,
    dialect: Dialect,
    options: &[OsString],
    environment: &Environment,
) -> Option<(String, serde_json::Value)> {
    let settings = options.iter().filter_map(|option| option.to_str()?.strip_prefix("-backend-config="));
    let settings: Vec<String> = settings.map(str::to_owned).collect();
    declared_backend(root, dialect, &settings, &GivenVariables::of(root, options, environment))
}

impl fmt::Debug for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Backend").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Presence {
    pub fn bytes(self) -> Option<u64> {
        if let Presence::Stored { bytes } = self { bytes } else { None }
    }

    /// An empty file or blob is no state: the engine makes one just to have something to lock.
    fn of_size(bytes: Option<u64>) -> Presence {
        if bytes == Some(0) { Presence::Missing } else { Presence::Stored { bytes } }
    }
}

/// Why a look gave no answer, in words for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unseen(pub String);

impl Unseen {
    pub(crate) fn because(what: impl fmt::Display, cause: &dyn Error) -> Unseen {
        Unseen(format!("{what}: {}", with_causes(cause)))
    }
}

fn opaque_lock_status(settings: &Settings) -> LockStatus {
    let locks = match settings.kind.as_str() {
        "consul" => settings.flag("lock", &[]).unwrap_or(true),
        "oss" => settings.text("tablestore_table", &[]).is_some(),
        _ => true,
    };
    if locks {
        LockStatus::Unseen { why: format!("driftd cannot look at the lock of the {} backend", settings.kind) }
    } else {
        LockStatus::Unsupported
    }
}
