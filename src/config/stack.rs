//! `[[stack]]`: one root module, one workspace, one state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::schedule::Schedule;
use super::source::{ConfigError, Source};
use super::spelling::Span;
use crate::graph::partition::DeclaredSubgraph;
use crate::graph::pattern::AddressPattern;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const DEFAULT_STALE_LOCK_AFTER: Duration = Duration::from_secs(2 * 3600);
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(30);
const DEFAULT_SCHEDULE: &str = "0 * * * *";

#[derive(Debug, Clone)]
pub struct Stack {
    pub name: String,
    pub path: PathBuf,
    /// A command or a path. None for the engine that wrote the state.
    pub engine: Option<String>,
    /// None for the one that is selected in the folder.
    pub workspace: Option<String>,
    /// None for a folder that is scanned without being configured.
    pub schedule: Option<Schedule>,
    pub subgraphs: Vec<DeclaredSubgraph>,
    pub subgraph_schedules: BTreeMap<String, Schedule>,
    /// For each run of the engine.
    pub timeout: Duration,
    pub labels: BTreeMap<String, String>,
    /// Revert automatically even though the backend has no lock.
    pub allow_unlocked_backend: bool,
    /// How long a backend's lock is waited for, before it is alerted on and scans resume.
    pub stale_lock_after: Duration,
    /// The wait before the second look at new drift, where the lock cannot show a deploy.
    pub settle_time: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StackFile {
    pub name: Spanned<String>,
    path: PathBuf,
    engine: Option<String>,
    workspace: Option<String>,
    schedule: Option<Schedule>,
    #[serde(default)]
    subgraph: Vec<SubgraphFile>,
    timeout: Option<Span>,
    stale_lock_after: Option<Span>,
    settle_time: Option<Span>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    allow_unlocked_backend: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubgraphFile {
    name: Spanned<String>,
    #[serde(rename = "match")]
    patterns: Vec<AddressPattern>,
    schedule: Option<Schedule>,
}

impl Stack {
    /// A stack that no configuration describes.
    pub fn in_folder(name: String, path: PathBuf) -> Stack {
        Stack {
            name,
            path,
            engine: None,
            workspace: None,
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

    pub fn schedule_of(&self, subgraph: &str) -> Option<&Schedule> {
        self.subgraph_schedules.get(subgraph).or(self.schedule.as_ref())
    }
}

impl StackFile {
    pub fn validate(self, source: &Source, base: &Path) -> Result<Stack, ConfigError> {
        let names = self.subgraph.iter().map(|subgraph| &subgraph.name);
        source.refuse_repeats("subgraph of this stack", names.clone().map(|name| (name, name.span())))?;
        let is_unusable = |name: &&Spanned<String>| {
            name.get_ref().trim().is_empty() || name.get_ref().contains(char::is_control)
        };
        if let Some(name) = names.chain([&self.name]).find(is_unusable) {
            return Err(source.error(name.span(), "`name`: write a name on one line, such as \"prod\""));
        }
        let mut stack = Stack {
            engine: self.engine.map(|engine| engine_in(engine.trim(), base)),
            workspace: self.workspace,
            schedule: self.schedule.or_else(|| DEFAULT_SCHEDULE.parse().ok()),
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            stale_lock_after: self.stale_lock_after.map_or(DEFAULT_STALE_LOCK_AFTER, |span| span.0),
            settle_time: self.settle_time.map_or(DEFAULT_SETTLE_TIME, |span| span.0),
            labels: self.labels,
            allow_unlocked_backend: self.allow_unlocked_backend,
            ..Stack::in_folder(self.name.into_inner(), base.join(self.path))
        };
        for SubgraphFile { name, patterns, schedule } in self.subgraph {
            if patterns.is_empty() {
                return Err(source.error(
                    name.span(),
                    "`match` is empty; list addresses or patterns, such as \"aws_instance.*\"",
                ));
            }
            stack.subgraph_schedules.extend(schedule.map(|schedule| (name.get_ref().clone(), schedule)));
            stack.subgraphs.push(DeclaredSubgraph { name: name.into_inner(), patterns });
        }
        Ok(stack)
    }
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
