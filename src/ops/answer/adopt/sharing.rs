//! Who else may use a file: other workspaces, other stacks, and other roots of the repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use secrecy::ExposeSecret;

use super::repository_of;
use crate::config::stack::{Discovery, Stack};
use crate::engine::EngineError;
use crate::engine::hcl::{self, Dialect, FileEdit, Sources};
use crate::engine::names::DEFAULT_WORKSPACE;
use crate::ops::blocking::compute;
use crate::ops::catalog::listing::discover;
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
    files: OnceLock<BTreeSet<PathBuf>>,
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
    let own = stack.root.unit_folder().unwrap_or(stack.root.path()).to_owned();
    let watched: BTreeSet<PathBuf> =
        users.iter().filter_map(|user| user.folder.canonicalize().ok()).collect();
    for root in roots_near(stack, top).await? {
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
    let var_files = other.var_files.iter().filter_map(|file| folder.join(file).canonicalize().ok()).collect();
    Some(User { copy, var_files, ..User::at(format!("the stack {}", other.name), folder, Ok(other)) })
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
    fn at(name: String, folder: PathBuf, stack: Result<Stack, String>) -> User {
        let folder = folder.canonicalize().unwrap_or(folder);
        User { name, stack, folder, copy: None, var_files: Vec::new(), files: OnceLock::new() }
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
        let files = self.files.get_or_init(|| compute(|| files_of(&self.folder)));
        files.contains(path) || self.var_files.iter().any(|file| file == path) || self.unit_may_read(path)
    }

    /// A unit finds files in the folders above it, and names the others.
    fn unit_may_read(&self, file: &Path) -> bool {
        let Some(unit) =
            hcl::UNIT_FILES.iter().find_map(|name| fs::read_to_string(self.folder.join(name)).ok())
        else {
            return false;
        };
        let is_data = file.is_file() && file.extension().is_none_or(|kind| kind != "tf" && kind != "tofu");
        let (Some(folder), Some(name)) = (file.parent().filter(|_| is_data), file.file_name()) else {
            return false;
        };
        let name = match hcl::UNIT_FILES.iter().any(|own| name == *own) {
            true => Path::new(folder.file_name().unwrap_or_default()).join(name),
            false => name.into(),
        };
        self.folder.starts_with(folder) || unit.contains(&*name.to_string_lossy())
    }
}

/// Whether two folders have a file of code with the same name and text.
fn shares_a_file(folder: &Path, twin: &Path) -> bool {
    let own = files_of(folder).into_iter().filter(|file| file.parent() == Some(folder) && file.is_file());
    let is_in_twin =
        |file: PathBuf| fs::read(twin.join(file.file_name().unwrap_or_default())).ok() == fs::read(file).ok();
    own.into_iter().any(is_in_twin)
}

/// The configuration files of a root or a Terragrunt unit, their folders, and the var files that the engine reads
/// unasked. Code that cannot be read cannot be deployed either.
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
    let code = readings.flatten().flat_map(|sources| sources.files().into_iter().chain(sources.folders()));
    let is_read_unasked = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let name = name.strip_suffix(".json").unwrap_or(&name);
        name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
    };
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    code.chain(entries.filter(is_read_unasked).filter_map(|entry| entry.path().canonicalize().ok())).collect()
}
