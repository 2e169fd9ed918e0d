//! Which workspaces a root's backend has.

use super::{Root, RootSettings};
use crate::engine::EngineError;
use crate::engine::process::options::arguments;
use crate::graph::state::State;

impl Root {
    /// The engine lists `default` whether it has a state or not.
    pub async fn workspaces(&mut self) -> Result<Vec<String>, EngineError> {
        let printed = self.read(arguments(["workspace", "list", "-no-color"]), &[0]).await?.stdout;
        // Warnings, and a note about TF_WORKSPACE, come before and after the list.
        let names = printed.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        let is_name = |name: &&str| !name.is_empty() && !name.contains(char::is_whitespace);
        Ok(names.filter(is_name).map(str::to_owned).collect())
    }

    /// The state of another workspace of the same backend.
    pub async fn read_state_in(&self, workspace: &str) -> Result<State, EngineError> {
        let workspace = Some(workspace.to_owned());
        let engine = Some(self.binary.path.display().to_string());
        let settings = RootSettings { workspace, engine, ..self.settings.clone() };
        Root::open(&self.runner, settings).await?.read_state().await
    }
}
