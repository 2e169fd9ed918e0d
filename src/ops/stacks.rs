//! Which stack, or which finding, a command means.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::OpError;
use super::context::Context;
use crate::config::stack::Stack;
use crate::drift::evidence::Tracked;
use crate::engine::root::selected_workspace;

/// How a later command finds a stack that was scanned by its folder.
#[derive(Serialize, Deserialize)]
struct Location {
    path: PathBuf,
    workspace: Option<String>,
    engine: Option<String>,
}

impl Context {
    /// The configured stack in this folder, or else one named after it. The same folder and workspace
    /// are the same stack every time.
    pub async fn stacks_in_folder(&self, folder: &Path) -> Result<Vec<Stack>, OpError> {
        let path = folder
            .canonicalize()
            .or_else(|_| std::path::absolute(folder))
            .unwrap_or_else(|_| folder.to_owned());
        let is_here = |stack: &&Stack| stack.path.canonicalize().is_ok_and(|own| own == path);
        let configured: Vec<Stack> = self.config.stacks.iter().filter(is_here).cloned().collect();
        if !configured.is_empty() {
            return Ok(configured);
        }
        let workspace = selected_workspace(&path, &std::env::vars_os().collect());
        let digest = hex::encode(Sha256::digest(path.as_os_str().as_bytes()));
        let suffix = if workspace == "default" { String::new() } else { format!("@{workspace}") };
        let name = format!("{}-{}{suffix}", path.file_name().unwrap_or_default().display(), &digest[..6]);
        let location = Location { path, workspace: Some(workspace), engine: self.engine.clone() };
        // A folder whose name is not text can be scanned, though not found again by its findings.
        if let (true, Ok(text)) = (location.path.is_dir(), serde_json::to_string(&location)) {
            let mut transaction = self.store.begin(&name).await?;
            transaction.set_location(&text).await?;
            transaction.commit().await?;
        }
        Ok(vec![location.into_stack(name)])
    }

    /// The stacks of a command that takes a folder: those in it, or the named one, or all that are
    /// configured, or those in the current folder.
    pub async fn stacks_meant(
        &self,
        folder: Option<&Path>,
        name: Option<&str>,
    ) -> Result<Vec<Stack>, OpError> {
        let mut stacks = match (folder, name, &self.config.file) {
            (Some(folder), ..) => self.stacks_in_folder(folder).await?,
            (None, Some(name), _) => vec![self.stack_named(name).await?],
            (None, None, Some(_)) => self.config.stacks.clone(),
            (None, None, None) => self.stacks_in_folder(Path::new(".")).await?,
        };
        let names = listed(stacks.iter().map(|stack| &stack.name));
        stacks.retain(|stack| name.is_none_or(|name| stack.name == name));
        match (stacks.is_empty(), name) {
            (true, Some(name)) => {
                Err(OpError::NotFound(format!("that folder has no stack called {name}; it has: {names}")))
            }
            (true, None) => {
                Err(OpError::NotFound("the configuration has no [[stack]]; add one, or name a folder".into()))
            }
            _ => Ok(stacks),
        }
    }

    pub async fn stack_named(&self, name: &str) -> Result<Stack, OpError> {
        if let Some(stack) = self.config.stacks.iter().find(|stack| stack.name == name) {
            return Ok(stack.clone());
        }
        let record = self.store.stacks().await?.into_iter().find(|record| record.name == name);
        match record.map(|record| serde_json::from_str::<Location>(&record.location)) {
            Some(Ok(location)) => Ok(location.into_stack(name.to_owned())),
            Some(Err(_)) => Err(OpError::NotFound(format!(
                "the stack {name} comes from a configuration; pass that file with --config"
            ))),
            None => Err(self.unknown_stack(name).await),
        }
    }

    /// The name of the stack that `--stack` means, which may be left out where there is only one.
    pub async fn only_stack(&self, name: Option<&str>) -> Result<Option<String>, OpError> {
        let configured: Vec<String> = self.config.stacks.iter().map(|stack| stack.name.clone()).collect();
        let known = self.known_stacks().await?;
        match (name, if configured.is_empty() { &known[..] } else { &configured[..] }) {
            (Some(name), _) if known.iter().any(|known| known == name) => Ok(Some(name.to_owned())),
            (Some(name), _) => Err(self.unknown_stack(name).await),
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some(only.clone())),
            (None, several) => {
                Err(OpError::Refused(format!("say which stack with --stack: {}", listed(several.iter()))))
            }
        }
    }

    /// The open finding whose ID starts with `prefix`.
    pub async fn open_finding(&self, prefix: &str) -> Result<Tracked, OpError> {
        let prefix = prefix.trim().to_lowercase();
        let found =
            if prefix.is_empty() { Vec::new() } else { self.store.findings_by_prefix(&prefix).await? };
        let (mut open, closed): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, because)| because.is_none());
        match (open.len(), closed.first()) {
            (1, _) => Ok(open.remove(0).0),
            (0, Some((tracked, Some(because)))) => {
                Err(OpError::NotFound(format!("finding {} is closed: {because}", tracked.finding.id)))
            }
            (0, _) => Err(OpError::NotFound(format!(
                "no finding has the ID {prefix:?}; `driftd findings` lists them, given the --config and --data-dir of the scan"
            ))),
            _ => Err(OpError::Refused(format!(
                "{prefix:?} could be any of: {}",
                listed(open.iter().map(|(tracked, _)| &tracked.finding.id))
            ))),
        }
    }

    async fn known_stacks(&self) -> Result<Vec<String>, OpError> {
        let stored = self.store.stacks().await?.into_iter().map(|record| record.name);
        let names = self.config.stacks.iter().map(|stack| stack.name.clone()).chain(stored);
        Ok(std::collections::BTreeSet::from_iter(names).into_iter().collect())
    }

    async fn unknown_stack(&self, name: &str) -> OpError {
        match self.known_stacks().await {
            Ok(known) if known.is_empty() => OpError::NotFound(format!(
                "there is no stack called {name}, nor any other; check --config and --data-dir"
            )),
            Ok(known) => OpError::NotFound(format!(
                "there is no stack called {name}; there are: {}",
                listed(known.iter())
            )),
            Err(error) => error,
        }
    }
}

impl Location {
    fn into_stack(self, name: String) -> Stack {
        Stack { workspace: self.workspace, engine: self.engine, ..Stack::in_folder(name, self.path) }
    }
}

/// The first few names, for a message.
pub(super) fn listed(names: impl Iterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<String> = names.map(|name| name.to_string()).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}
