//! What a root's files say of it, without running the engine.

use super::{RootSettings, selected_workspace, users_data_dir};
use crate::drift::estate::bearing::Outline;
use crate::engine::backend::Backend;
use crate::engine::hcl::{Dialect, Sources};
use crate::engine::process::environment::for_engine;
use crate::engine::{EngineError, read_text};

impl RootSettings {
    /// Goes by what the last `init` left, be it driftd's or the user's.
    pub fn glance(&self) -> Result<(Outline, Backend), EngineError> {
        let path = self.path.canonicalize().map_err(EngineError::io("open the folder", &self.path))?;
        let environment = for_engine(&self.inherited);
        let workspace = self.workspace.clone().unwrap_or_else(|| selected_workspace(&path, &environment));
        let own_data_dir = Some(self.home.join("engine")).filter(|folder| folder.is_dir());
        let data_dir = own_data_dir.unwrap_or_else(|| users_data_dir(&path, &environment));
        let backend = Backend::read(&path, &data_dir, &workspace, &environment)?;
        let code = Sources::from_disk(&path, &data_dir, self.preferred.unwrap_or(Dialect::OpenTofu))?;
        let outline = Outline {
            words: code.words(),
            // A checkout of driftd's is fetched only when its own stack is scanned.
            is_whole: self.own_folders.is_empty() && !code.call_a_download(),
            state: backend.local_state_file().and_then(|file| read_text(file).ok()),
        };
        Ok((outline, backend))
    }
}
