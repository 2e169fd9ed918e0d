//! A setting that may be secret: a string, `{ env = "NAME" }` or `{ file = "path" }`.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::Deserialize;

/// Where a secret comes from. It never prints its value.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"write a string, { env = "NAME" } or { file = "path" }"#
)]
pub enum Secret {
    Literal(SecretString),
    Env { env: String },
    File { file: PathBuf },
}

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("the environment variable {0} is not set, or is empty")]
    Unset(String),
    #[error("cannot read the secret file {path}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
}

impl Secret {
    /// Reads the value. A relative file is found from `base`, the configuration's folder.
    pub fn read(&self, base: &Path) -> Result<SecretString, SecretError> {
        match self {
            Secret::Literal(value) => Ok(value.clone()),
            Secret::Env { env } => match std::env::var(env) {
                Ok(value) if !value.trim().is_empty() => Ok(value.trim().into()),
                _ => Err(SecretError::Unset(env.clone())),
            },
            Secret::File { file } => {
                let path = base.join(file);
                match std::fs::read_to_string(&path) {
                    Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim().into()),
                    Err(cause) => Err(SecretError::Unreadable { path, cause }),
                }
            }
        }
    }

    /// The environment variable that holds it, which no engine may inherit.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Secret::Env { env } => Some(env),
            _ => None,
        }
    }
}
