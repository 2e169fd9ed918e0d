//! A setting that may be secret: a string, `{ env = "NAME" }`, `{ file = "path" }`, or systemd's
//! `{ credential = "name" }`.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::Deserialize;

/// Where a secret comes from. It never prints its value.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"write a string, { env = "NAME" } or { file = "path" }, or under systemd { credential = "name" }"#
)]
pub enum Secret {
    Literal(SecretString),
    Env { env: String },
    File { file: PathBuf },
    Credential { credential: String },
}

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("the environment variable {0} is not set, or is empty")]
    Unset(String),
    #[error("systemd passed no credentials; add LoadCredential={0}:FILE to the unit, or use `file` or `env`")]
    NoCredentials(String),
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
            Secret::Credential { credential } => match std::env::var_os("CREDENTIALS_DIRECTORY") {
                Some(folder) => Secret::File { file: credential.into() }.read(Path::new(&folder)),
                None => Err(SecretError::NoCredentials(credential.clone())),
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
