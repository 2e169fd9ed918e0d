//! From a stack to the repository and the branch that its code comes from, and signing in there.

use std::path::{Path, PathBuf};

use secrecy::ExposeSecret;

use super::OpError;
use super::context::Context;
use crate::config::forge::Project;
use crate::config::stack::Stack;
use crate::engine::EngineError;
use crate::engine::forge::branches::{Branches, Tip};
use crate::engine::forge::checkout::upstream_of;
use crate::engine::forge::pulls::Pulls;
use crate::engine::forge::{ForgeError, sign_in};
use crate::text::listed;

/// Where a stack's code comes from.
pub(super) struct Origin {
    pub project: Project,
    reference: String,
    /// For a folder of the user's: the top of the checkout, and the way from there to the stack.
    checkout: Option<(PathBuf, PathBuf)>,
}

pub(super) struct Connection {
    pub pulls: Pulls,
    pub branches: Branches,
}

impl From<ForgeError> for OpError {
    fn from(error: ForgeError) -> OpError {
        match error {
            ForgeError::Unavailable(_) | ForgeError::Local(EngineError::Stopped) => {
                OpError::Busy(error.to_string())
            }
            _ => OpError::Failed(error.to_string()),
        }
    }
}

impl Context {
    /// It asks no server.
    pub(super) async fn origin_of(&self, stack: &Stack) -> Result<Origin, OpError> {
        let project_at = |remote: &str| self.config.project_at(remote).map_err(OpError::BadConfig);
        if let Some(git) = &stack.git {
            let url = git
                .url
                .read(&self.config.base)
                .map_err(|error| OpError::BadConfig(format!("`git`: {error}")))?;
            let project = project_at(url.expose_secret())?;
            return Ok(Origin { project, reference: git.reference.clone(), checkout: None });
        }
        let environment = self.environment_with(&stack.env)?;
        let upstream =
            upstream_of(&self.runner, &environment, &stack.path).await.map_err(OpError::of_files)?;
        let upstream = upstream.ok_or_else(|| {
            let name = &stack.name;
            OpError::BadConfig(format!("the code of {name} is in no git checkout with a remote; use --patch"))
        })?;
        let folder = stack.path.canonicalize().unwrap_or_default();
        let folder = folder.strip_prefix(&upstream.top).unwrap_or(Path::new("")).to_owned();
        let project = project_at(&upstream.remote)?;
        Ok(Origin { project, reference: upstream.reference, checkout: Some((upstream.top, folder)) })
    }

    pub(super) async fn connect(&self, stack: &Stack, project: &Project) -> Result<Connection, OpError> {
        let token = sign_in(project, &self.config.base).await?;
        let environment = self.environment_with(&stack.env)?;
        let branches = Branches::new(&self.runner, &environment, project, &token).await;
        Ok(Connection { branches: branches.map_err(OpError::of_files)?, pulls: Pulls::new(project, token)? })
    }

    /// For `driftd check`. Only a push could show that the token may write.
    pub(super) async fn try_forge(&self, stack: &Stack) -> Result<String, OpError> {
        let origin = self.origin_of(stack).await?;
        let connection = self.connect(stack, &origin.project).await?;
        connection.pulls.check().await?;
        let branch = origin.tip(&connection).await?.branch;
        Ok(format!("the forge's token reads {}; pull requests go to {branch}", origin.project.url()))
    }
}

impl Origin {
    pub async fn tip(&self, connection: &Connection) -> Result<Tip, OpError> {
        connection.branches.tip_of(&self.reference).await?.ok_or_else(|| {
            let (reference, path) = (&self.reference, &self.project.path);
            OpError::BadConfig(format!("{reference} is no branch of {path}, so no pull request can go there"))
        })
    }

    /// Refuses a checkout whose code is not that of the fetched `tip`: a proof made in it would prove nothing there.
    pub async fn refuse_other_code(&self, connection: &Connection, tip: &Tip) -> Result<(), OpError> {
        let Some((top, folder)) = &self.checkout else { return Ok(()) };
        let mut differences = connection.branches.differences(tip, top).await.map_err(OpError::of_files)?;
        differences.retain(|difference| difference.bears_on(folder));
        if differences.is_empty() {
            return Ok(());
        }
        Err(OpError::Refused(format!(
            "the checkout differs from the remote's branch {} in {}, so the proof would be of other code; pull, \
             push or stash first",
            tip.branch,
            listed(differences.iter().map(|difference| &difference.path))
        )))
    }

    /// Whether the next scan reads these files as the remote's branch `base` has them. A clone is fetched for each.
    pub async fn is_current_in(
        &self,
        connection: &Connection,
        base: &str,
        files: &[String],
    ) -> Result<bool, OpError> {
        let Some((top, _)) = &self.checkout else { return Ok(true) };
        let Some(tip) = connection.branches.tip_of(&format!("refs/heads/{base}")).await? else {
            return Ok(true);
        };
        let tip = connection.branches.fetch(&tip).await?;
        let differences = connection.branches.differences(&tip, top).await.map_err(OpError::of_files)?;
        Ok(differences.iter().all(|difference| !files.contains(&difference.path)))
    }
}
