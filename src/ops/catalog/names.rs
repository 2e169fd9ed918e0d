//! Which stack, or which finding, a command means.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::listing::discover;
use crate::config::stack::{Discovery, Stack};
use crate::drift::model::evidence::TrackedFinding;
use crate::engine::hcl::has_configuration;
use crate::engine::root::selected_workspace;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::names::StackRecord;
use crate::text::listed;

/// How a later command finds a stack that was scanned by its folder.
#[derive(Serialize, Deserialize)]
struct Location {
    path: PathBuf,
    workspace: Option<String>,
    engine: Option<String>,
}

impl Context {
    /// The stacks in this folder, or if it is no root itself, in the roots under it.
    async fn stacks_in_folder(&self, folder: &Path) -> Result<Vec<Stack>, OpError> {
        let real =
            |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let top = real(folder);
        let local = self.config.stacks.iter().filter(|entry| entry.git.is_none());
        let entries_here: Vec<&Stack> = local.clone().filter(|entry| real(&entry.path) == top).collect();
        if !entries_here.is_empty() {
            return Ok(self.stacks_of(entries_here, None).await);
        }
        let found = match discover(top.clone(), Discovery::default()).await {
            Err(error) if top.is_dir() && !has_configuration(&top) => return Err(error),
            outcome => outcome.unwrap_or_default(),
        };
        // A folder with no root in it is scanned too, so that the report says what it lacks.
        let roots = match found.first() {
            Some(first) if !first.as_os_str().is_empty() => found.iter().map(|root| top.join(root)).collect(),
            _ => vec![top],
        };
        let is_near = |entry: &&Stack| {
            let path = real(&entry.path);
            roots.iter().any(|root| *root == path || (entry.discovery.is_some() && root.starts_with(&path)))
        };
        let configured = self.stacks_of(local.filter(is_near).collect(), None).await;
        let mut stacks = Vec::new();
        for root in roots {
            let before = stacks.len();
            stacks.extend(configured.iter().filter(|stack| real(&stack.path) == root).cloned());
            if stacks.len() == before {
                stacks.push(self.stack_in_folder(root).await?);
            }
        }
        Ok(stacks)
    }

    /// A stack named after its folder. The same folder and workspace are the same stack every time.
    async fn stack_in_folder(&self, path: PathBuf) -> Result<Stack, OpError> {
        let workspace = selected_workspace(&path, &std::env::vars_os().collect());
        let name = name_by_folder(&path, &workspace);
        let location = Location { path, workspace: Some(workspace), engine: self.engine.clone() };
        // A folder whose name is not text can be scanned, though not found again by its findings.
        if let (true, Ok(text)) = (location.path.is_dir(), serde_json::to_string(&location)) {
            let mut transaction = self.store.begin(&name).await?;
            transaction.set_location(&text).await?;
            transaction.commit().await?;
        }
        Ok(location.into_stack(name))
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
            (None, Some(name), _) => match self.configured_stacks(Some(name)).await {
                configured if configured.is_empty() => return Ok(vec![self.scanned_before(name).await?]),
                configured => return Ok(configured),
            },
            (None, None, Some(_)) => self.configured_stacks(None).await,
            (None, None, None) => self.stacks_in_folder(Path::new(".")).await?,
        };
        let names = listed(stacks.iter().map(|stack| &stack.name));
        stacks.retain(|stack| name.is_none_or(|name| stack.is_meant_by(name)));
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

    /// The stack in which to answer the findings that are kept under `name`.
    pub async fn stack_named(&self, name: &str) -> Result<Stack, OpError> {
        if !self.reach.covers(name) {
            return Err(self.unknown_stack(name).await);
        }
        let mut configured = self.configured_stacks(Some(name)).await;
        configured.retain(|stack| self.reach.covers(&stack.name));
        let exact = configured.iter().position(|stack| stack.name == name);
        match (exact, configured.iter().find_map(|stack| stack.problem.clone())) {
            (Some(position), _) => Ok(configured.swap_remove(position)),
            (None, Some(problem)) => Err(OpError::BadConfig(problem)),
            (None, None) if configured.is_empty() => self.last_scanned_as(name).await,
            (None, None) => Err(OpError::NotFound(format!(
                "{name} stands for other stacks; name one of: {}",
                listed(configured.iter().map(|stack| &stack.name))
            ))),
        }
    }

    async fn configured_stacks(&self, wanted: Option<&str>) -> Vec<Stack> {
        self.stacks_of(self.config.stacks.iter().collect(), wanted).await
    }

    pub(in crate::ops) async fn stacks_scanned_by_folder(&self) -> Result<Vec<Stack>, OpError> {
        Ok(self.store.stacks().await?.iter().filter_map(stack_of).collect())
    }

    /// What a name means that the configuration lacks: a folder, or the stack that it was renamed to.
    async fn scanned_before(&self, name: &str) -> Result<Stack, OpError> {
        let Some(record) = self.store.stacks().await?.into_iter().find(|record| record.name == name) else {
            return Err(self.unknown_stack(name).await);
        };
        if let Some(stack) = stack_of(&record) {
            return Ok(stack);
        }
        if let Some(primary) = &record.primary {
            return Box::pin(self.stack_named(primary)).await;
        }
        Err(OpError::NotFound(match self.config.file {
            Some(_) => format!(
                "this configuration no longer has the stack {name}; `driftd accept` closes its findings"
            ),
            None => format!("the stack {name} comes from a configuration; pass that file with --config"),
        }))
    }

    /// Of a state that this configuration does not have, the folder in which it was last scanned.
    async fn last_scanned_as(&self, name: &str) -> Result<Stack, OpError> {
        let mut names = self.store.stacks().await?;
        names.retain(|record| record.name == name || record.primary.as_deref() == Some(name));
        let latest = names.iter().max_by_key(|record| record.scanned_at).and_then(stack_of);
        match latest.filter(|stack| stack.path.is_dir()) {
            Some(stack) => Ok(stack),
            None => self.scanned_before(name).await,
        }
    }

    /// The name of the stack that `--stack` means, which may be left out where there is only one.
    pub async fn only_stack(&self, name: Option<&str>) -> Result<Option<String>, OpError> {
        let configured: Vec<String> = self.listed_stacks().into_iter().map(|stack| stack.name).collect();
        let (known, stored) = (self.known_stacks().await?, self.store.stacks().await?);
        let states = stored.into_iter().filter(|record| record.primary.is_none() && !is_set_aside(record));
        let mut choices =
            if configured.is_empty() { states.map(|record| record.name).collect() } else { configured };
        choices.retain(|name| self.reach.covers(name));
        match (name, &choices[..]) {
            (Some(name), _) if known.iter().any(|known| known == name) => Ok(Some(name.to_owned())),
            (Some(name), _) => Err(self.unknown_stack(name).await),
            (None, []) => Ok(None),
            (None, [only]) => Ok(Some(only.clone())),
            (None, several) => {
                Err(OpError::BadInput(format!("say which stack with --stack: {}", listed(several.iter()))))
            }
        }
    }

    /// The open finding whose ID starts with `prefix`.
    pub async fn open_finding(&self, prefix: &str) -> Result<TrackedFinding, OpError> {
        let prefix = prefix.trim().to_lowercase();
        let found = if prefix.is_empty() {
            Vec::new()
        } else {
            self.store.findings_by_prefix(&prefix, &self.reach).await?
        };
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
            _ => Err(OpError::BadInput(format!(
                "{prefix:?} could be any of: {}",
                listed(open.iter().map(|(tracked, _)| &tracked.finding.id))
            ))),
        }
    }

    async fn known_stacks(&self) -> Result<Vec<String>, OpError> {
        let stored = self.store.stacks().await?.into_iter().map(|record| record.name);
        let names = self.listed_stacks().into_iter().map(|stack| stack.name).chain(stored);
        Ok(BTreeSet::from_iter(names.filter(|name| self.reach.covers(name))).into_iter().collect())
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

/// What a stack is called that no configuration names. `path` has no links in it.
pub(in crate::ops) fn name_by_folder(path: &Path, workspace: &str) -> String {
    let digest = hex::encode(Sha256::digest(path.as_os_str().as_bytes()));
    let suffix = if workspace == "default" { String::new() } else { format!("@{workspace}") };
    format!("{}-{}{suffix}", path.file_name().unwrap_or_default().display(), &digest[..6])
}

/// None unless it was scanned by its folder.
pub(in crate::ops) fn stack_of(record: &StackRecord) -> Option<Stack> {
    Some(serde_json::from_str::<Location>(&record.location).ok()?.into_stack(record.name.clone()))
}

impl Location {
    fn into_stack(self, name: String) -> Stack {
        Stack { workspace: self.workspace, engine: self.engine, ..Stack::in_folder(name, self.path) }
    }
}

/// The name that keeps a state's findings after `name` has gone on to another state.
pub fn set_aside_name(name: &str, state: &str) -> String {
    format!("{name}{}", suffix(state))
}

pub fn is_set_aside(record: &StackRecord) -> bool {
    name_before_set_aside(record) != record.name
}

pub(super) fn name_before_set_aside(record: &StackRecord) -> &str {
    record.state.as_ref().and_then(|state| record.name.strip_suffix(&suffix(state))).unwrap_or(&record.name)
}

fn suffix(state: &str) -> String {
    format!("~{state:.6}")
}
