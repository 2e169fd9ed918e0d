//! `[[stack]]` and `[defaults]`, which take the same keys.
//!
//! A stack's own value replaces the default. Tables are merged by key, and lists of files are joined.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Component, Path, PathBuf};

use chrono_tz::Tz;
use serde::Deserialize;
use toml::Spanned;

use super::inputs::{BackendConfig, EnvTable, NonEmpty, Variables};
use super::patterns::{Discovery, FolderGlobs, Workspaces};
use super::{FOLDER, GitSource, Stack, WORKSPACE, engine_in};
use crate::config::schedule::Schedule;
use crate::config::secret::Secret;
use crate::config::source::{ConfigError, Source};
use crate::config::spelling::{Span, Zone, is_one_line};
use crate::graph::partition::DeclaredSubgraph;
use crate::graph::pattern::AddressPattern;
use crate::text::OneOrMany;

const DEFAULT_SCHEDULE: &str = "0 * * * *";

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StackFile {
    name: Option<Spanned<String>>,
    path: Option<Spanned<PathBuf>>,
    discover: Option<Spanned<bool>>,
    include: Option<Spanned<FolderGlobs>>,
    exclude: Option<Spanned<FolderGlobs>>,
    subgraph: Vec<SubgraphFile>,

    git: Option<Secret>,
    #[serde(rename = "ref")]
    reference: Option<Spanned<Reference>>,
    engine: Option<String>,
    terragrunt: Option<String>,
    workspace: Option<Spanned<String>>,
    workspaces: Option<Workspaces>,
    var_files: OneOrMany<NonEmpty>,
    variables: Variables,
    backend_config: BackendConfig,
    env: EnvTable,
    revert_env: EnvTable,
    parallelism: Option<NonZeroU16>,
    schedule: Option<Schedule>,
    pub(in crate::config) timezone: Option<Zone>,
    timeout: Option<Span>,
    labels: BTreeMap<String, String>,
    allow_unlocked_backend: Option<bool>,
    stale_lock_after: Option<Span>,
    settle_time: Option<Span>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct SubgraphFile {
    name: Spanned<String>,
    #[serde(rename = "match")]
    patterns: Vec<AddressPattern>,
    schedule: Option<Schedule>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Reference(String);

pub fn validate(
    entries: Vec<Spanned<StackFile>>,
    defaults: &StackFile,
    source: &Source,
    base: &Path,
) -> Result<Vec<Stack>, ConfigError> {
    let of_one_stack = [
        ("name", defaults.name.as_ref().map(Spanned::span)),
        ("path", defaults.path.as_ref().map(Spanned::span)),
        ("discover", defaults.discover.as_ref().map(Spanned::span)),
        ("include", defaults.include.as_ref().map(Spanned::span)),
        ("exclude", defaults.exclude.as_ref().map(Spanned::span)),
        ("subgraph", defaults.subgraph.first().map(|subgraph| subgraph.name.span())),
    ];
    if let Some((key, at)) = of_one_stack.into_iter().find_map(|(key, at)| Some((key, at?))) {
        return Err(source.error(at, format!("`{key}` cannot be a default; move it to a [[stack]]")));
    }
    let names = entries.iter().filter_map(|entry| entry.get_ref().name.as_ref());
    source.refuse_repeats("stack", names.map(|name| (name, name.span())))?;
    entries.into_iter().map(|entry| validate_entry(entry, defaults.clone(), source, base)).collect()
}

fn validate_entry(
    entry: Spanned<StackFile>,
    defaults: StackFile,
    source: &Source,
    base: &Path,
) -> Result<Stack, ConfigError> {
    let at = entry.span();
    let own = entry.into_inner();
    let missing = |key: &str| source.error(at.clone(), format!("add the missing key `{key}`"));
    let name = own.name.ok_or_else(|| missing("name"))?;
    refuse_unusable_names(&name, &own.subgraph, source)?;

    let url = own.git.or(defaults.git);
    if let (None, Some(reference)) = (&url, &own.reference) {
        return Err(source.error(reference.span(), "`ref` needs `git`, the repository's URL"));
    }
    let reference = own.reference.or(defaults.reference);
    let reference = reference.map_or("HEAD".to_owned(), |reference| reference.into_inner().0);
    let git = url.map(|url| GitSource { url, reference, pin: None });
    let path = match (own.path, &git) {
        (None, None) => return Err(missing("path")),
        (None, Some(_)) => PathBuf::new(),
        (Some(path), None) => base.join(path.get_ref()),
        (Some(path), Some(_)) => inside_repository(path.get_ref()).ok_or_else(|| {
            source.error(
                path.span(),
                "`path`: with `git`, name a folder inside the repository, such as \"envs/prod\"",
            )
        })?,
    };

    let has_globs = own.include.is_some() || own.exclude.is_some();
    let discovers = own.discover.map_or(has_globs, Spanned::into_inner);
    let globs = |globs: Option<Spanned<FolderGlobs>>| globs.map(Spanned::into_inner);
    let discovery = discovers.then(|| Discovery::new(globs(own.include), globs(own.exclude)));
    let (workspace, workspaces) = match (own.workspace, own.workspaces) {
        (None, None) => (defaults.workspace, defaults.workspaces),
        chosen => chosen,
    };
    if let (Some(workspace), Some(_)) = (&workspace, &workspaces) {
        return Err(source.error(workspace.span(), "set `workspace` or `workspaces`, not both"));
    }

    let plain = Stack::in_folder(name.into_inner(), path);
    let program = |written: String| engine_in(written.trim(), base);
    let span = |own: Option<Span>, default: Option<Span>| own.or(default).map(|span| span.0);
    let zone = own.timezone.or(defaults.timezone).map_or(Tz::UTC, |zone| zone.0);
    let schedule = own.schedule.or(defaults.schedule).or_else(|| DEFAULT_SCHEDULE.parse().ok());
    let mut stack = Stack {
        git,
        discovery,
        workspaces,
        workspace: workspace.map(Spanned::into_inner),
        engine: own.engine.or(defaults.engine).map(program),
        terragrunt: own.terragrunt.or(defaults.terragrunt).map_or(plain.terragrunt.clone(), program),
        var_files: joined(defaults.var_files.0, own.var_files.0).into_iter().map(|file| file.0).collect(),
        variables: joined(defaults.variables.0, own.variables.0),
        backend_config: joined(defaults.backend_config.0, own.backend_config.0),
        env: joined(defaults.env.0, own.env.0),
        revert_env: joined(defaults.revert_env.0, own.revert_env.0),
        labels: joined(defaults.labels, own.labels),
        parallelism: own.parallelism.or(defaults.parallelism),
        schedule: schedule.map(|schedule| schedule.in_zone(zone)),
        timeout: span(own.timeout, defaults.timeout).unwrap_or(plain.timeout),
        allow_unlocked_backend: own.allow_unlocked_backend.or(defaults.allow_unlocked_backend) == Some(true),
        stale_lock_after: span(own.stale_lock_after, defaults.stale_lock_after)
            .unwrap_or(plain.stale_lock_after),
        settle_time: span(own.settle_time, defaults.settle_time).unwrap_or(plain.settle_time),
        ..plain
    };
    declare_subgraphs(&mut stack, own.subgraph, zone, source)?;
    Ok(with_known_placeholders_filled(stack, base))
}

fn declare_subgraphs(
    stack: &mut Stack,
    subgraphs: Vec<SubgraphFile>,
    zone: Tz,
    source: &Source,
) -> Result<(), ConfigError> {
    for SubgraphFile { name, patterns, schedule } in subgraphs {
        if patterns.is_empty() {
            let fix = "`match` is empty; list addresses or patterns, such as \"aws_instance.*\"";
            return Err(source.error(name.span(), fix));
        }
        let name = name.into_inner();
        if let Some(schedule) = schedule {
            stack.subgraph_schedules.insert(name.clone(), schedule.in_zone(zone));
        }
        stack.subgraphs.push(DeclaredSubgraph { name, patterns });
    }
    Ok(())
}

/// The others are filled in when the entry expands.
fn with_known_placeholders_filled(mut stack: Stack, base: &Path) -> Stack {
    if stack.workspaces.is_none() {
        let workspace = stack.workspace.clone().unwrap_or_else(|| "default".to_owned());
        stack = stack.filled(WORKSPACE, &workspace);
    }
    if stack.discovery.is_none() {
        let folder = stack.path.strip_prefix(base).unwrap_or(&stack.path).display().to_string();
        stack = stack.filled(FOLDER, if folder.is_empty() { "." } else { &folder });
    }
    stack
}

fn refuse_unusable_names(
    stack: &Spanned<String>,
    subgraphs: &[SubgraphFile],
    source: &Source,
) -> Result<(), ConfigError> {
    // A hosted state's rows are stored under `/state/NAME`, where a scan would overwrite them.
    if stack.get_ref().starts_with('/') {
        return Err(
            source.error(stack.span(), "`name`: a stack's name cannot start with /; remove the slash")
        );
    }
    let names = subgraphs.iter().map(|subgraph| &subgraph.name);
    source.refuse_repeats("subgraph of this stack", names.clone().map(|name| (name, name.span())))?;
    match names.chain([stack]).find(|name| !is_one_line(name.get_ref())) {
        Some(name) => Err(source.error(name.span(), "`name`: write a name on one line, such as \"prod\"")),
        None => Ok(()),
    }
}

fn inside_repository(path: &Path) -> Option<PathBuf> {
    let steps = path.components().filter(|step| *step != Component::CurDir);
    steps.map(|step| matches!(step, Component::Normal(_)).then_some(step)).collect()
}

fn joined<Item, All: IntoIterator<Item = Item> + Extend<Item>>(mut defaults: All, own: All) -> All {
    defaults.extend(own);
    defaults
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Reference, String> {
        let name = text.trim();
        let is_forbidden = |letter: char| letter.is_control() || " ~^:?*[\\".contains(letter);
        if name.is_empty() || name.starts_with(['-', '+']) || name.contains(is_forbidden) {
            return Err(format!(
                "{text:?} is not a branch, a tag or a full commit ID; write it like \"main\""
            ));
        }
        Ok(Reference(name.to_owned()))
    }
}
