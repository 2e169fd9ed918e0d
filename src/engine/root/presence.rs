//! Making sure of a state before the engine opens it. The engine would download one of any size, and
//! in most backends it creates a missing one, even with `-lock=false`.

use std::path::Path;

use super::Root;
use super::init::BACKEND_RECORD;
use crate::engine::backend::{Backend, Presence};
use crate::engine::{EngineError, SIZE_LIMIT};

const DEFAULT_WORKSPACE: &str = "default";

impl Root {
    /// `init` opens the state too. `users_dir` is the data directory of the user's own `init`.
    pub(super) async fn init_without_creating(&mut self, users_dir: &Path) -> Result<(), EngineError> {
        let mut presence = Presence::Unknown;
        if let Some(backend) = self.backend_before_init(users_dir)? {
            presence = backend.presence().await;
            if presence == Presence::Missing && backend.is_created_when_opened() {
                return Err(self.no_state(backend.kind()));
            }
            self.check_size(presence)?;
        }
        // Every backend has the default workspace. Whether it has another can be asked after `init`.
        if presence == Presence::Unknown {
            self.environment.insert("TF_WORKSPACE".into(), DEFAULT_WORKSPACE.into());
        }
        let outcome = self.init(users_dir).await;
        self.environment.insert("TF_WORKSPACE".into(), self.workspace.clone().into());
        outcome
    }

    fn backend_before_init(&self, users_dir: &Path) -> Result<Option<Backend>, EngineError> {
        let Root { workspace, environment, .. } = self;
        if self.backend_options().is_empty() && users_dir.join(BACKEND_RECORD).exists() {
            return Ok(Some(Backend::read(self.path(), users_dir, workspace, environment)?));
        }
        let options = [self.backend_options(), self.variable_options()].concat();
        Ok(Backend::before_init(self.path(), self.binary.dialect, &options, workspace, environment)?)
    }

    /// Fails unless the engine can open the state without creating it.
    pub(super) async fn check_state(&mut self) -> Result<(), EngineError> {
        let presence = self.backend.presence().await;
        self.check_size(presence)?;
        let is_missing = match presence {
            Presence::Unknown if self.workspace != DEFAULT_WORKSPACE => {
                !self.workspaces().await?.contains(&self.workspace)
            }
            known => known == Presence::Missing,
        };
        if is_missing { Err(self.no_state(self.backend.kind())) } else { Ok(()) }
    }

    fn check_size(&self, presence: Presence) -> Result<(), EngineError> {
        match presence {
            Presence::Stored { bytes: Some(bytes) } if bytes > SIZE_LIMIT => Err(EngineError::TooLarge {
                what: format!("the state of the workspace {}, at {bytes} bytes,", self.workspace),
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn no_state(&self, backend: &str) -> EngineError {
        EngineError::NoState { backend: backend.to_owned(), workspace: self.workspace.clone() }
    }
}
