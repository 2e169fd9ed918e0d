//! GitHub, GitLab and Gitea: pull requests through their APIs, and the branches behind them through git.

mod app;
pub mod branches;
pub mod checkout;
mod git;
mod http;
pub mod pulls;

use std::path::Path;

use secrecy::{ExposeSecret, SecretString};

use super::EngineError;
use crate::config::forge::{Login, Project};

/// It holds no token.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// It is down, slow or busy, and may have done what it was asked all the same.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Local(#[from] EngineError),
}

/// The token for this repository. A secret's file is found from `base`.
pub async fn sign_in(project: &Project, base: &Path) -> Result<SecretString, ForgeError> {
    let unreadable = |error| ForgeError::Refused(format!("the forge {}: {error}", project.forge.url));
    let token = match &project.forge.login {
        Login::Token(token) => token.read(base).map_err(unreadable)?,
        Login::App { id, private_key } => {
            app::installation_token(project, id, &private_key.read(base).map_err(unreadable)?).await?
        }
    };
    let text = token.expose_secret().trim();
    if text.is_empty() || !text.chars().all(|letter| letter.is_ascii_graphic()) {
        let forge = &project.forge.url;
        return Err(ForgeError::Refused(format!("the token for {forge} is empty, or has a stray character")));
    }
    Ok(text.into())
}
