//! Who else uses a file: other workspaces, other stacks, and other roots of the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use secrecy::ExposeSecret;

use super::repository_of;
use crate::config::stack::{Discovery, Stack};
use crate::engine::EngineError;
use crate::engine::hcl::{self, Dialect, FileEdit, Sources};
use crate::ops::OpError;
use crate::ops::blocking::compute;
use crate::ops::catalog::listing::discover;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::listed;

const DEFAULT_WORKSPACE: &str = "default";

/// Another root module, or the same one with another state.
struct User {
    name: String,
    folder: PathBuf,
    /// The top of the clone that it lies in, if that may be another copy of this repository.
    copy: Option<PathBuf>,
}

pub(super) async fn refuse_shared(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    files: &[FileEdit],
    advice: &str,
) -> Result<(), Unscrubbed> {
    let top = repository_of(stack.root.path()).to_owned();
    let top = stack.context.checkout(stack.config).await?.map_or(top, |checkout| checkout.folder);
    let top = top.canonicalize().unwrap_or(top);
    let stacks = other_stacks(stack, snapshot).await?;
    let mut users = Vec::new();
    for other in &stacks {
        users.extend(as_user(stack, other, &top).await);
    }
    let watched: BTreeSet<PathBuf> =
        users.iter().filter_map(|user| user.folder.canonicalize().ok()).collect();
    for root in roots_near(stack, &top).await? {
        if root != stack.root.path() && !watched.contains(&root) {
            let name = format!("the root {}", root.strip_prefix(&top).unwrap_or(&root).display());
            users.push(User { name, folder: root, copy: None });
        }
    }
    let mut names = compute(|| {
        let mut read = BTreeMap::new();
        users.retain(|user| {
            let own = read.entry(user.folder.clone()).or_insert_with(|| files_of(&user.folder));
            files.iter().any(|edit| user.has(edit, own, &top))
        });
        users.into_iter().map(|user| user.name).collect::<Vec<_>>()
    });
    let is_named = |workspace: &String| {
        let of_entry = stacks
            .iter()
            .filter(|other| other.entry == stack.config.entry && other.path == stack.config.path);
        of_entry.filter_map(|other| other.workspace.as_ref()).any(|own| own == workspace)
    };
    match other_workspaces(stack).await {
        Ok(others) => names
            .extend(others.iter().filter(|name| !is_named(name)).map(|name| format!("the workspace {name}"))),
        Err(error) if names.is_empty() => {
            return Err(OpError::Refused(format!(
                "cannot tell whether other workspaces use this code, so change it by hand: {}",
                stack.scrub(error)
            ))
            .into());
        }
        Err(_) => {}
    }
    if names.is_empty() {
        return Ok(());
    }
    let edited =
        files.iter().map(|edit| edit.file.strip_prefix(&top).unwrap_or(&edit.file).display().to_string());
    Err(OpError::Refused(format!(
        "an edit to {} would also change {}; {advice}",
        listed(edited.collect::<Vec<_>>().iter()),
        listed(names.iter())
    ))
    .into())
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
async fn as_user(stack: &OpenStack<'_>, other: &Stack, top: &Path) -> Option<User> {
    let url = |other: &Stack| {
        let url = other.git.as_ref()?.url.read(&stack.context.config.base).ok()?;
        Some(url.expose_secret().trim_end_matches('/').trim_end_matches(".git").to_owned())
    };
    let (folder, copy) = match (&other.git, &stack.config.git) {
        (None, None) => (other.path.clone(), None),
        (None, Some(_)) => (other.path.clone(), Some(repository_of(&other.path).to_owned())),
        (Some(_), Some(_)) if url(other) == url(stack.config) => (top.join(&other.path), None),
        (Some(_), _) => {
            let clone = stack.context.checkout(other).await.ok()??.folder;
            (clone.join(&other.path), Some(clone))
        }
    };
    Some(User { name: format!("the stack {}", other.name), folder, copy })
}

/// The roots of the repository, watched or not, and those that a search for stacks would find today.
async fn roots_near(stack: &OpenStack<'_>, top: &Path) -> Result<BTreeSet<PathBuf>, Unscrubbed> {
    let entries = stack.context.config.stacks.iter().filter(|entry| entry.git.is_none());
    let searched =
        entries.filter(|entry| entry.discovery.is_some()).filter_map(|entry| entry.path.canonicalize().ok());
    let mut roots = BTreeSet::new();
    for folder in searched.filter(|folder| !folder.starts_with(top)).chain([top.to_owned()]) {
        let found = discover(folder.clone(), Discovery::default()).await?;
        roots.extend(found.iter().filter_map(|root| folder.join(root).canonicalize().ok()));
    }
    Ok(roots)
}

/// Every backend lists `default`, so that one counts only if something is deployed in it.
async fn other_workspaces(stack: &mut OpenStack<'_>) -> Result<Vec<String>, Unscrubbed> {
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
    /// In another clone, a file is the same one if it has the same place and the same text.
    fn has(&self, edit: &FileEdit, own: &BTreeSet<PathBuf>, top: &Path) -> bool {
        if edit.is_new {
            let folder = edit.file.parent().unwrap_or(top);
            let twin = self
                .copy
                .as_ref()
                .and_then(|copy| copy.join(folder.strip_prefix(top).ok()?).canonicalize().ok());
            return own.contains(folder)
                || twin.is_some_and(|twin| own.contains(&twin) && shares_a_file(folder, &twin));
        }
        let twin = || {
            let twin = self.copy.as_ref()?.join(edit.file.strip_prefix(top).ok()?).canonicalize().ok()?;
            (own.contains(&twin) && fs::read(&twin).ok()? == edit.before.as_bytes()).then_some(())
        };
        own.contains(&edit.file) || twin().is_some()
    }
}

/// Whether two folders have a file of code with the same name and text.
fn shares_a_file(folder: &Path, twin: &Path) -> bool {
    let own = files_of(folder).into_iter().filter(|file| file.parent() == Some(folder) && file.is_file());
    let is_in_twin =
        |file: PathBuf| fs::read(twin.join(file.file_name().unwrap_or_default())).ok() == fs::read(file).ok();
    own.into_iter().any(is_in_twin)
}

/// The configuration files of a root or a Terragrunt unit, and their folders. Code that cannot be read cannot be
/// deployed either.
fn files_of(folder: &Path) -> BTreeSet<PathBuf> {
    let mut folders = vec![folder.to_owned()];
    if let Some(source) = hcl::unit_source(folder) {
        // A source that starts with a function starts from the unit, or from some folder above it.
        let tail = Path::new(source.rsplit('}').next().unwrap_or_default());
        let steps: PathBuf = tail.components().filter(|step| *step != Component::RootDir).collect();
        match source.contains('}') {
            true => folders.extend(
                folder.ancestors().map(|above| above.join(&steps)).find(|dir| hcl::has_configuration(dir)),
            ),
            false => folders.push(folder.join(&source)),
        }
    }
    let readings = folders.iter().flat_map(|folder| {
        [Dialect::OpenTofu, Dialect::Terraform]
            .map(|dialect| Sources::from_disk(folder, &folder.join(".terraform"), dialect))
    });
    readings.flatten().flat_map(|sources| sources.files().into_iter().chain(sources.folders())).collect()
}
