//! Who else may use a file: other workspaces, other stacks, and other roots of the repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use secrecy::ExposeSecret;

use super::reading::Reading;
use super::repository_of;
use crate::config::stack::Stack;
use crate::engine::EngineError;
use crate::engine::hcl::FileEdit;
use crate::engine::names::DEFAULT_WORKSPACE;
use crate::engine::process::options::inherited_options;
use crate::engine::sources::discovery::possible_roots_under;
use crate::ops::blocking::compute;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// Another root module, or the same one with another state.
pub(super) struct User {
    /// For people.
    pub name: String,
    /// How to plan it, or why driftd cannot.
    pub stack: Result<Stack, String>,
    folder: PathBuf,
    /// The top of the clone that it lies in, if that may be another copy of this repository.
    copy: Option<PathBuf>,
    var_files: Vec<PathBuf>,
    reading: OnceLock<Reading>,
}

/// `top` is that of the stack's repository.
pub(super) async fn users(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    top: &Path,
) -> Result<Vec<User>, Unscrubbed> {
    let stacks = other_stacks(stack, snapshot).await?;
    let mut users = Vec::new();
    for other in &stacks {
        users.extend(as_user(stack, other).await);
    }
    let own = folder_of(stack).to_owned();
    let watched: BTreeSet<PathBuf> =
        users.iter().filter_map(|user| user.folder.canonicalize().ok()).collect();
    let mut roots = roots_near(stack, top)?;
    // Without a repository, or from a submodule, the code can lie outside `top`, and its other users with it.
    let reading = compute(|| Reading::of(&own));
    if !reading.top().starts_with(top) && stack.config.git.is_none() {
        match reading.top().parent().and_then(|_| roots_in(stack, reading.top()).ok()) {
            Some(found) => roots.extend(found),
            None => {
                let why = format!("{} cannot be searched for them", reading.top().display());
                let var_files = reading.files.into_iter().filter(|file| !file.starts_with(top)).collect();
                let (name, reading) = ("any other roots".to_owned(), Reading::default().into());
                users.push(User { var_files, reading, ..User::at(name, own.clone(), Err(why)) });
            }
        }
    }
    for root in roots {
        if root != own && !watched.contains(&root) {
            let name = format!("the root {}", root.strip_prefix(top).unwrap_or(&root).display());
            users.push(User::at(name, root, Err("no stack watches it".to_owned())));
        }
    }

    let of_entry =
        stacks.iter().filter(|other| other.entry == stack.config.entry && other.path == stack.config.path);
    let named: Vec<&String> = of_entry.filter_map(|other| other.workspace.as_ref()).collect();
    match other_workspaces(stack).await {
        Ok(workspaces) => {
            for workspace in workspaces.into_iter().filter(|workspace| !named.contains(&workspace)) {
                let (name, label) =
                    (format!("{}@{workspace}", stack.config.name), format!("the workspace {workspace}"));
                let other = Stack { name, workspace: Some(workspace), ..stack.config.clone() };
                users.push(User::at(label, own.clone(), Ok(other)));
            }
        }
        Err(error) => {
            let why = format!("they cannot be listed: {}", stack.scrub(error));
            users.push(User::at("any other workspaces".to_owned(), own, Err(why)));
        }
    }
    Ok(users)
}

/// Those that are configured, and those that were scanned by their folder. A scan of this very folder
/// stands for this state or for another workspace's, which the backend lists.
pub(super) async fn other_stacks(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
) -> Result<Vec<Stack>, Unscrubbed> {
    let mut stacks = stack.context.listed_stacks();
    let by_folder = stack.context.stacks_scanned_by_folder().await?;
    // Beside a stack with `git`, such a folder is most likely someone's checkout of that same stack.
    let is_other = |other: &Stack| stack.config.git.is_none() && other.path != stack.root.path();
    stacks.extend(by_folder.into_iter().filter(is_other));
    stacks.retain(|other| {
        other.name != stack.config.name && !snapshot.primary.other_names.contains(&other.name)
    });
    Ok(stacks)
}

/// None for a stack of another repository that was never fetched.
async fn as_user(stack: &OpenStack<'_>, other: &Stack) -> Option<User> {
    let source = |other: &Stack| {
        let git = other.git.as_ref()?;
        Some((
            git.url.read(&stack.context.config.base).ok()?.expose_secret().to_owned(),
            git.reference.clone(),
        ))
    };
    let (mut other, is_same_source) = (other.clone(), source(other) == source(stack.config));
    if let Some(git) = other.git.as_mut().filter(|_| is_same_source) {
        git.pin = stack.config.pin().cloned();
    }
    let (folder, copy) = match (&other.git, &stack.config.git) {
        (None, None) => (other.path.clone(), None),
        (None, Some(_)) => (other.path.clone(), Some(repository_of(&other.path).to_owned())),
        (Some(_), _) => {
            let clone = stack.context.checkout(&other).await.ok()??.folder;
            (clone.join(&other.path), Some(clone))
        }
    };
    let environment = stack.context.environment_with(&other.env).unwrap_or_default();
    let inherited = inherited_options(&environment, "plan", &["var-file"]);
    let named = other.var_files.iter().cloned().chain(inherited.into_iter().map(|(_, file)| file));
    let var_files = named.filter_map(|file| folder.join(file).canonicalize().ok()).collect();
    Some(User { copy, var_files, ..User::at(format!("the stack {}", other.name), folder, Ok(other)) })
}

/// The roots of the repository, watched or not, and those that a search for stacks would find today.
fn roots_near(stack: &OpenStack<'_>, top: &Path) -> Result<BTreeSet<PathBuf>, EngineError> {
    let entries = stack.context.config.stacks.iter().filter(|entry| entry.git.is_none());
    let searched =
        entries.filter(|entry| entry.discovery.is_some()).filter_map(|entry| entry.path.canonicalize().ok());
    let mut roots = BTreeSet::new();
    for folder in searched.filter(|folder| !folder.starts_with(top)).chain([top.to_owned()]) {
        roots.extend(roots_in(stack, &folder)?);
    }
    Ok(roots)
}

/// A folder that is wrongly taken for a root costs only a refusal here, so few are passed over.
fn roots_in(stack: &OpenStack<'_>, top: &Path) -> Result<Vec<PathBuf>, EngineError> {
    let found = compute(|| possible_roots_under(top, folder_of(stack)))?;
    let data_dir = &stack.context.data_dir;
    let data_dir = data_dir.canonicalize().unwrap_or_else(|_| data_dir.clone());
    let roots = found.iter().filter_map(|root| top.join(root).canonicalize().ok());
    Ok(roots.filter(|root| top.starts_with(&data_dir) || !root.starts_with(&data_dir)).collect())
}

/// Every backend lists `default`, so that one counts only if something is deployed in it.
pub(super) async fn other_workspaces(stack: &mut OpenStack<'_>) -> Result<Vec<String>, Unscrubbed> {
    if stack.root.backend.kind() == "http" {
        return Ok(Vec::new());
    }
    let mut names = stack.root.workspaces().await?;
    names.retain(|name| *name != stack.root.workspace);
    if let Some(position) = names.iter().position(|name| name == DEFAULT_WORKSPACE) {
        match stack.root.read_state_in(DEFAULT_WORKSPACE).await {
            Ok(state) if state.managed().next().is_some() => {}
            Ok(_) | Err(EngineError::NoState { .. }) => drop(names.remove(position)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(names)
}

impl User {
    fn at(name: String, folder: PathBuf, stack: Result<Stack, String>) -> User {
        let folder = folder.canonicalize().unwrap_or(folder);
        User { name, stack, folder, copy: None, var_files: Vec::new(), reading: OnceLock::new() }
    }

    /// The edit as it reaches this user, if it does. In another clone, a file is the same one if it has the same
    /// place and the same text.
    pub fn share(&self, edit: &FileEdit, top: &Path) -> Option<FileEdit> {
        let twin_of =
            |path: &Path| self.copy.as_ref()?.join(path.strip_prefix(top).ok()?).canonicalize().ok();
        if edit.is_new {
            let folder = edit.file.parent()?;
            let is_twin = |twin: PathBuf| self.reads(&twin) && shares_a_file(folder, &twin);
            return (self.reads(folder) || twin_of(folder).is_some_and(is_twin)).then(|| edit.clone());
        }
        let twin =
            twin_of(&edit.file).filter(|twin| fs::read(twin).is_ok_and(|it| it == edit.before.as_bytes()));
        let file = [edit.file.clone()].into_iter().chain(twin).find(|file| self.reads(file))?;
        Some(FileEdit { file, ..edit.clone() })
    }

    fn reads(&self, path: &Path) -> bool {
        let reading = self.reading.get_or_init(|| compute(|| Reading::of(&self.folder)));
        let is_near = self.copy.as_ref().is_none_or(|copy| path.starts_with(copy));
        self.var_files.iter().any(|file| file == path)
            || reading.may_read(path, is_near && self.stack.is_ok())
    }

    /// The workspaces of its root that other users stand for. None if they stand for all, as for the stack's `own`.
    pub fn covered_workspaces<'u>(&self, all: &'u [User], own: &OpenStack<'_>) -> Option<Vec<&'u str>> {
        let others = all.iter().filter(|other| other.folder == self.folder && other.name != self.name);
        let stacks = others.filter_map(|other| other.stack.as_ref().ok());
        (self.folder != folder_of(own))
            .then(|| stacks.map(|stack| stack.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE)).collect())
    }
}

fn folder_of<'s>(stack: &'s OpenStack<'_>) -> &'s Path {
    stack.root.unit_folder().unwrap_or(stack.root.path())
}

/// Whether two folders have a file of code with the same name and text.
fn shares_a_file(folder: &Path, twin: &Path) -> bool {
    let own =
        Reading::of(folder).files.into_iter().filter(|file| file.parent() == Some(folder) && file.is_file());
    let is_in_twin =
        |file: PathBuf| fs::read(twin.join(file.file_name().unwrap_or_default())).ok() == fs::read(file).ok();
    own.into_iter().any(is_in_twin)
}
