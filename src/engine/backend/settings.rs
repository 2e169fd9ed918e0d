//! A backend's or a provider's settings as the engine sees them: its arguments, then the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use serde_json::Value;

use super::{BackendError, Unseen};
use crate::engine::names::{BACKEND_RECORD, DEFAULT_WORKSPACE};
use crate::engine::process::environment::Environment;

/// Holds credentials, so it has no `Debug`.
pub struct Settings {
    pub kind: String,
    /// The arguments of the `backend` block, with `-backend-config` merged in.
    pub arguments: Value,
    /// Without empty variables, which the engine takes as unset.
    pub environment: BTreeMap<String, String>,
    /// `None` for the default workspace.
    pub named_workspace: Option<String>,
    root: PathBuf,
}

#[derive(Default, Deserialize)]
struct InitRecord {
    backend: Option<RecordedBackend>,
    /// Terraform's alternative to a backend: state kept by a provider.
    state_store: Option<RecordedBackend>,
}

#[derive(Default, Deserialize)]
struct RecordedBackend {
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    config: Value,
}

impl Settings {
    pub fn read(
        root: &Path,
        engine_data_dir: &Path,
        workspace: &str,
        environment: &Environment,
    ) -> Result<Settings, BackendError> {
        let path = engine_data_dir.join(BACKEND_RECORD);
        let record: InitRecord = match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json)
                .map_err(|error| BackendError::Damaged { path, line: error.line() })?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => InitRecord::default(),
            Err(source) => return Err(BackendError::Unreadable { path, source }),
        };
        let backend = [record.state_store, record.backend]
            .into_iter()
            .flatten()
            .find(|backend| !backend.kind.is_empty())
            .unwrap_or(RecordedBackend { kind: "local".to_owned(), config: Value::Null });
        Ok(Settings::new(backend.kind, backend.config, root, workspace, environment))
    }

    pub fn new(
        kind: String,
        arguments: Value,
        root: &Path,
        workspace: &str,
        environment: &Environment,
    ) -> Settings {
        let environment = environment
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        Settings {
            kind,
            arguments,
            environment,
            named_workspace: Some(workspace.to_owned())
                .filter(|name| !name.is_empty() && name != DEFAULT_WORKSPACE),
            root: root.to_owned(),
        }
    }

    /// The same folder and environment, for a block that is nested in this one.
    pub fn with_arguments(&self, arguments: Value) -> Settings {
        Settings {
            kind: self.kind.clone(),
            arguments,
            environment: self.environment.clone(),
            named_workspace: self.named_workspace.clone(),
            root: self.root.clone(),
        }
    }

    /// An argument, named by a dotted path such as `endpoints.s3`. `None` if it is unset. A provider's
    /// nested blocks come as lists, and an empty list is unset too.
    pub fn argument(&self, path: &str) -> Option<&Value> {
        let value = path.split('.').try_fold(&self.arguments, |parent, name| match parent {
            Value::Array(blocks) => {
                blocks.iter().filter_map(|block| block.get(name)).find(|value| !value.is_null())
            }
            _ => parent.get(name),
        })?;
        (!value.is_null() && !value.as_array().is_some_and(Vec::is_empty)).then_some(value)
    }

    /// The first of these environment variables that is set.
    pub fn variable(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.environment.get(*name)).map(String::as_str)
    }

    /// A text argument, or else the first of the environment variables that stand in for it.
    pub fn text(&self, path: &str, variables: &[&str]) -> Option<&str> {
        let argument = self.argument(path).and_then(Value::as_str).filter(|text| !text.is_empty());
        argument.or_else(|| self.variable(variables))
    }

    pub fn flag(&self, path: &str, variables: &[&str]) -> Option<bool> {
        self.argument(path).and_then(Value::as_bool).or_else(|| self.text(path, variables).map(is_true))
    }

    pub fn variable_is_true(&self, names: &[&str]) -> Option<bool> {
        self.variable(names).map(is_true)
    }

    pub fn required(&self, path: &str, variables: &[&str]) -> Result<&str, Unseen> {
        self.text(path, variables).ok_or_else(|| Unseen(format!("the backend's `{path}` is not set")))
    }

    /// A path as the engine reads it, running in the root module's directory.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// The same for an argument in which `~/` is the stack's home folder.
    pub fn resolve_from_home(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.variable(&["HOME"])) {
            (Some(rest), Some(home)) => self.resolve(home).join(rest),
            _ => self.resolve(path),
        }
    }

    /// A token or an ID that is kept in a file.
    pub fn read_file(&self, path: &str) -> Result<String, Unseen> {
        let text = fs::read_to_string(self.resolve(path));
        Ok(text.map_err(|error| Unseen::because(format!("cannot read {path}"), &error))?.trim().to_owned())
    }
}

fn is_true(text: &str) -> bool {
    matches!(text.to_ascii_lowercase().as_str(), "1" | "t" | "true")
}

#[cfg(test)]
impl Settings {
    /// For a root that is the system's temporary directory.
    pub fn of(kind: &str, arguments: Value, workspace: &str, variables: &[(&str, &str)]) -> Settings {
        let no_metadata = [("AWS_EC2_METADATA_DISABLED", "true")];
        let environment =
            variables.iter().chain(&no_metadata).map(|(name, value)| (name.into(), value.into()));
        Settings::new(kind.to_owned(), arguments, &std::env::temp_dir(), workspace, &environment.collect())
    }
}
