//! Reading the state behind a `terraform_remote_state`, which alone knows which of its outputs are sensitive.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::engine::names::{DEFAULT_WORKSPACE, STATE_FILE, TF_DATA_DIR, WORKSPACES_FOLDER};
use crate::engine::root::{Given, Inputs, Root, RootSettings};
use crate::engine::{EngineError, read_text};
use crate::graph::state::State;

impl Root {
    /// `source` is the data source's object. It takes no access that the data source has not used.
    pub async fn read_upstream(&self, source: &Value) -> Result<State, EngineError> {
        let (kind, config) = (source["backend"].as_str().unwrap_or_default(), &source["config"]);
        let workspace = source["workspace"].as_str().unwrap_or(DEFAULT_WORKSPACE);
        if kind == "local" {
            let file: PathBuf = match workspace {
                DEFAULT_WORKSPACE => config["path"].as_str().unwrap_or(STATE_FILE).into(),
                _ => [config["workspace_dir"].as_str().unwrap_or(WORKSPACES_FOLDER), workspace, STATE_FILE]
                    .iter()
                    .collect(),
            };
            return Ok(State::parse(&read_text(&self.path().join(file))?)?);
        }

        // An empty root with that backend.
        let scratch = &self.runner.scratch;
        let failed = || EngineError::io("write to", scratch.path());
        let folder = scratch.workplace().map_err(failed())?;
        let (path, home) = (folder.path().join("root"), folder.path().join("home"));
        let code = json!({ "terraform": { "backend": { kind: {} } } }).to_string();
        fs::create_dir(&path).and_then(|()| fs::write(path.join("main.tf.json"), code)).map_err(failed())?;
        let arguments = config.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let backend = arguments.map(|(name, value)| Given::backend_argument(scratch, name, value));
        let mut settings = RootSettings {
            path,
            home,
            engine: Some(self.binary.path.display().to_string()),
            workspace: Some(workspace.to_owned()),
            inputs: Inputs { backend: backend.collect::<Result<_, _>>()?, ..Inputs::default() },
            ..self.settings.clone()
        };
        // These are about the stack's own backend.
        settings
            .inherited
            .retain(|name, _| name != TF_DATA_DIR && !name.as_encoded_bytes().starts_with(b"TF_CLI_ARGS"));
        Root::open(&self.runner, settings).await?.read_state().await
    }
}
