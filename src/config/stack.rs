//! A stack: one root module, one workspace, one state.
//!
//! A `[[stack]]` entry is a [`Stack`] too. One that [expands](Stack::expands) is the pattern for
//! several, and is never scanned itself.

mod file;
mod inputs;
mod patterns;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use self::file::{StackFile, validate};
pub(super) use self::inputs::EnvTable;
pub use self::inputs::{BackendSetting, Input};
pub use self::patterns::{Discovery, Workspaces};
use super::schedule::Schedule;
use super::secret::Secret;
use crate::graph::partition::DeclaredSubgraph;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const DEFAULT_STALE_LOCK_AFTER: Duration = Duration::from_secs(2 * 3600);
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(30);
const WORKSPACE: &str = "{workspace}";
const FOLDER: &str = "{folder}";

#[derive(Debug, Clone)]
pub struct Stack {
    pub name: String,
    /// The name of the `[[stack]]` that it comes from.
    pub entry: String,
    /// With `git`, relative to the top of the repository.
    pub path: PathBuf,
    pub git: Option<GitSource>,
    /// Set on an entry that stands for every root under its path.
    pub discovery: Option<Discovery>,
    /// Set on an entry that stands for several workspaces.
    pub workspaces: Option<Workspaces>,
    /// Why it could not be fetched or listed. Whatever opens it fails with this.
    pub problem: Option<String>,
    /// A command or a path. None for the engine that wrote the state.
    pub engine: Option<String>,
    /// A command or a path, for a folder that is a Terragrunt unit.
    pub terragrunt: String,
    /// None for the one that is selected in the folder.
    pub workspace: Option<String>,
    /// Relative to the stack's folder.
    pub var_files: Vec<String>,
    pub variables: BTreeMap<String, Input>,
    pub backend_config: Vec<BackendSetting>,
    pub env: BTreeMap<String, Input>,
    /// Laid over `env` for whatever writes.
    pub revert_env: BTreeMap<String, Input>,
    pub parallelism: Option<NonZeroU16>,
    /// None for a folder that is scanned without being configured.
    pub schedule: Option<Schedule>,
    pub subgraphs: Vec<DeclaredSubgraph>,
    pub subgraph_schedules: BTreeMap<String, Schedule>,
    /// For each run of the engine.
    pub timeout: Duration,
    pub labels: BTreeMap<String, String>,
    /// Revert automatically even though the backend has no lock.
    pub allow_unlocked_backend: bool,
    /// The age at which a backend's lock is taken to be left behind.
    pub stale_lock_after: Duration,
    /// How long new drift waits for a second look, where the lock cannot be seen.
    pub settle_time: Duration,
}

#[derive(Debug, Clone)]
pub struct GitSource {
    pub url: Secret,
    /// A branch, a tag or a commit.
    pub reference: String,
    /// Set by a fetch. From then on this value of the stack means that commit.
    pub pin: Option<Pin>,
}

#[derive(Debug, Clone)]
pub struct Pin {
    pub commit: String,
    /// Why the fetch failed, if the commit is only the last that was fetched.
    pub failure: Option<String>,
}

impl Stack {
    /// A stack that no configuration describes.
    pub fn in_folder(name: String, path: PathBuf) -> Stack {
        Stack {
            entry: name.clone(),
            name,
            path,
            git: None,
            discovery: None,
            workspaces: None,
            problem: None,
            engine: None,
            terragrunt: "terragrunt".to_owned(),
            workspace: None,
            var_files: Vec::new(),
            variables: BTreeMap::new(),
            backend_config: Vec::new(),
            env: BTreeMap::new(),
            revert_env: BTreeMap::new(),
            parallelism: None,
            schedule: None,
            subgraphs: Vec::new(),
            subgraph_schedules: BTreeMap::new(),
            timeout: DEFAULT_TIMEOUT,
            labels: BTreeMap::new(),
            allow_unlocked_backend: false,
            stale_lock_after: DEFAULT_STALE_LOCK_AFTER,
            settle_time: DEFAULT_SETTLE_TIME,
        }
    }

    /// False for a folder that is scanned although no configuration names it, or although one excludes it.
    pub fn is_configured(&self) -> bool {
        self.schedule.is_some()
    }

    pub fn schedule_of(&self, subgraph: &str) -> Option<&Schedule> {
        self.subgraph_schedules.get(subgraph).or(self.schedule.as_ref())
    }

    /// Whether this entry stands for several stacks, which can come and go.
    pub fn expands(&self) -> bool {
        self.discovery.is_some() || self.workspaces.is_some()
    }

    /// Whether `--stack name` means it: by its own name, or by its entry's, or by a folder in between.
    pub fn is_meant_by(&self, name: &str) -> bool {
        name.len() >= self.entry.len() && is_within(&self.name, name)
    }

    /// Whether `--stack name` can mean any stack that this stands for.
    pub fn may_hold(&self, name: &str) -> bool {
        self.is_meant_by(name) || (self.expands() && is_within(name, &self.name))
    }

    pub fn pin(&self) -> Option<&Pin> {
        self.git.as_ref()?.pin.as_ref()
    }

    /// The root that discovery found at `folder`, which is empty for the entry's own path.
    pub fn discovered(&self, folder: &Path) -> Stack {
        let mut stack = Stack { discovery: None, ..self.clone() };
        if folder.as_os_str().is_empty() {
            return stack.filled(FOLDER, ".");
        }
        let text = folder.to_string_lossy().replace(char::is_control, "?");
        stack.name = format!("{}/{text}", self.name);
        stack.path.push(folder);
        stack.filled(FOLDER, &text)
    }

    /// One workspace of this root. As in a scan of a folder, the default one adds nothing to the name.
    pub fn in_workspace(&self, workspace: &str) -> Stack {
        let name = match workspace {
            "default" => self.name.clone(),
            _ => format!("{}@{workspace}", self.name),
        };
        Stack { name, workspaces: None, workspace: Some(workspace.to_owned()), ..self.clone() }
            .filled(WORKSPACE, workspace)
    }

    /// This root as it is opened to list its workspaces, without the files that only they have.
    pub fn for_listing(&self) -> Stack {
        let mut stack = self.clone();
        stack.var_files.retain(|file| !file.contains(WORKSPACE));
        stack.in_workspace("default")
    }

    /// Every setting that may come from a variable of driftd's or from a file.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let tables = [&self.variables, &self.env, &self.revert_env].into_iter().flat_map(BTreeMap::values);
        let of_backend = self.backend_config.iter().filter_map(|setting| match setting {
            BackendSetting::Argument(_, input) => Some(input),
            BackendSetting::File(_) => None,
        });
        tables.chain(of_backend).filter_map(Input::secret).chain(self.git.iter().map(|git| &git.url))
    }

    fn filled(mut self, placeholder: &str, value: &str) -> Stack {
        let fill = |text: &mut String| *text = text.replace(placeholder, value);
        self.var_files.iter_mut().chain(self.labels.values_mut()).for_each(fill);
        for table in [&mut self.variables, &mut self.env, &mut self.revert_env] {
            table.values_mut().for_each(|input| input.edit_texts(&fill));
        }
        for setting in &mut self.backend_config {
            match setting {
                BackendSetting::File(file) => fill(file),
                BackendSetting::Argument(_, input) => input.edit_texts(&fill),
            }
        }
        self
    }
}

fn is_within(name: &str, outer: &str) -> bool {
    name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '@']))
}

/// A path is taken from `base`; the engines' own names are read in any letter case.
pub fn engine_in(written: &str, base: &Path) -> String {
    match written.to_lowercase().as_str() {
        "tofu" | "opentofu" => "tofu".to_owned(),
        "terraform" => "terraform".to_owned(),
        _ if written.contains('/') => base.join(written).display().to_string(),
        _ => written.to_owned(),
    }
}
