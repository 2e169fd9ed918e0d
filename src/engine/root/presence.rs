//! Making sure of a state before the engine opens it. The engine would download one of any size, and
//! in most backends it creates a missing one, even with `-lock=false`.

use std::ffi::OsString;
use std::path::Path;

use super::Root;
use crate::engine::backend::{Backend, LockStatus, Presence};
use crate::engine::names::{DEFAULT_WORKSPACE, TF_WORKSPACE};
use crate::engine::{EngineError, SIZE_LIMIT};

impl Root {
    /// `init` opens the state too. `backend` is the one that it will set up, if that can be told.
    pub(super) async fn init_without_creating(
        &mut self,
        backend: Option<Backend>,
        users_dir: &Path,
        options: Vec<OsString>,
    ) -> Result<(), EngineError> {
        let mut presence = Presence::Unknown;
        if let Some(backend) = &backend {
            backend.check_profile().map_err(EngineError::Profile)?;
            presence = backend.presence_unless(&self.runner.stop).await?;
            self.check_size(presence)?;
        }
        let empty = if presence == Presence::Missing { backend } else { None };
        if let Some(backend) = &empty
            && backend.is_created_when_opened()
        {
            return Err(self.no_state(backend.kind()));
        }
        // Every backend has the default workspace. Whether it has another can be asked after `init`.
        if presence == Presence::Unknown {
            self.environment.insert(TF_WORKSPACE.into(), DEFAULT_WORKSPACE.into());
        }
        let outcome = self.init_with_nearest_providers(users_dir, options).await;
        self.environment.insert(TF_WORKSPACE.into(), self.workspace.clone().into());
        match (outcome, empty) {
            // The engine is told not to create its table, and says only that a relation does not exist.
            (Err(EngineError::Failed(_)), Some(backend)) if backend.kind() == "pg" => {
                Err(self.no_state("pg"))
            }
            (outcome, _) => outcome,
        }
    }

    pub(super) fn backend_before_init(&self) -> Result<Option<Backend>, EngineError> {
        let Root { workspace, environment, .. } = self;
        let options = [self.backend_options(), self.variable_options()].concat();
        Ok(Backend::before_init(self.path(), self.binary.dialect, &options, workspace, environment)?)
    }

    /// Fails unless the engine can open the state without creating it.
    pub(super) async fn check_state(&mut self) -> Result<(), EngineError> {
        self.backend.check_profile().map_err(EngineError::Profile)?;
        let presence = self.backend.presence_unless(&self.runner.stop).await?;
        self.check_size(presence)?;
        let is_missing = match presence {
            Presence::Unknown if self.workspace != DEFAULT_WORKSPACE => {
                !self.workspaces().await?.contains(&self.workspace)
            }
            known => known == Presence::Missing,
        };
        if is_missing { Err(self.no_state(self.backend.kind())) } else { Ok(()) }
    }

    /// Looks at the state's lock without taking it.
    pub async fn lock_status(&self) -> Result<LockStatus, EngineError> {
        self.backend.lock_unless(&self.runner.stop).await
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
