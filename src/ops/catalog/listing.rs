//! From the configuration's entries to the stacks that there are today.
//!
//! A stack leaves the list only when a listing that worked lacks it. Where one fails, the stacks of
//! the last stay, and one more joins them whose every scan fails with the cause.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use secrecy::ExposeSecret;

use crate::config::stack::{Discovery, Stack};
use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::engine::files::scratch::create_private_folder;
use crate::engine::sources::discovery::roots_under;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::{Unscrubbed, safe_text};
use crate::ops::stack::opening::{Access, file_name_for};

const LISTINGS_AT_ONCE: usize = 4;
/// The folder of the data directory that keeps the last listings.
const LISTINGS: &str = "listings";
/// The two kinds of listing, each as what joins its items to a stack's name.
const ROOTS: &str = "/";
const WORKSPACES: &str = "@";

impl Context {
    /// For a daemon: each scan of one of these fetches its commit anew. It can take seconds.
    pub async fn current_stacks(&self) -> Vec<Stack> {
        let only = self.config.only.as_deref();
        let entries = self.config.stacks.iter().filter(|entry| only.is_none_or(|name| entry.may_hold(name)));
        let expansions = entries.map(|entry| self.expand_unpinned(entry, only)).collect::<Vec<_>>();
        with_own_names(join_all(expansions).await.concat())
    }

    /// What [`Context::current_stacks`] last gave, less its failures. It runs nothing.
    pub fn last_stacks(&self) -> Vec<Stack> {
        let mut stacks = with_own_names(self.listed_stacks());
        stacks.retain(|stack| self.config.only.as_deref().is_none_or(|name| stack.is_meant_by(name)));
        stacks
    }

    async fn expand_unpinned(&self, entry: &Stack, wanted: Option<&str>) -> Vec<Stack> {
        if !entry.expands() {
            return vec![entry.clone()];
        }
        let mut stacks = self.expand(entry, wanted).await;
        stacks.iter_mut().filter_map(|stack| stack.git.as_mut()).for_each(|git| git.pin = None);
        stacks
    }

    /// For one command: the stacks of these entries that `wanted` means, each entry's at one commit.
    pub(in crate::ops) async fn stacks_of(&self, entries: Vec<&Stack>, wanted: Option<&str>) -> Vec<Stack> {
        let entries = entries.into_iter().filter(|entry| wanted.is_none_or(|name| entry.may_hold(name)));
        let expansions = entries.map(|entry| self.expand(entry, wanted)).collect::<Vec<_>>();
        with_own_names(join_all(expansions).await.concat())
    }

    /// Every entry's stacks as they were last listed.
    pub(in crate::ops) fn listed_stacks(&self) -> Vec<Stack> {
        let roots = self.config.stacks.iter().flat_map(|entry| match entry.discovery {
            Some(_) => self.discovered(entry, &self.last_listing(&entry.name, ROOTS)),
            None => vec![entry.clone()],
        });
        roots.flat_map(|root| in_workspaces(&root, &self.last_listing(&root.name, WORKSPACES))).collect()
    }

    async fn expand(&self, entry: &Stack, wanted: Option<&str>) -> Vec<Stack> {
        let entry = self.pinned(entry).await;
        let (mut roots, mut stacks) = (vec![entry.clone()], Vec::new());
        if let Some(discovery) = &entry.discovery {
            let (folders, problem) =
                self.remember(&entry.name, ROOTS, self.find_roots(&entry, discovery).await);
            roots = self.discovered(&entry, &folders);
            if let Some(problem) = problem {
                roots.retain(|root| root.name != entry.name);
                stacks.push(failing(&entry, entry.name.clone(), problem));
            }
        }
        roots.retain(|root| wanted.is_none_or(|name| root.may_hold(name)));
        let listings: Vec<_> = roots.iter().map(|root| self.workspaces_of(root)).collect();
        stacks.extend(stream::iter(listings).buffered(LISTINGS_AT_ONCE).concat().await);
        if stacks.is_empty() && !roots.is_empty() && wanted.is_none_or(|name| name == entry.name) {
            let problem = "no workspace matches `workspaces`; correct it, or apply the code first";
            stacks.push(failing(&entry, format!("{}@*", entry.name), problem.to_owned()));
        }
        if entry.expands() && wanted.is_none() {
            self.end_listing_alerts(&entry, &roots, &stacks).await;
        }
        stacks.retain(|stack| stack.problem.is_some() || wanted.is_none_or(|name| stack.is_meant_by(name)));
        stacks
    }

    /// The stack that stood for a failed listing is never scanned again, so no scan would end its alerts.
    async fn end_listing_alerts(&self, entry: &Stack, roots: &[Stack], stacks: &[Stack]) {
        let listed = roots.iter().chain([entry]).filter(|root| root.workspaces.is_some());
        let mut names: BTreeSet<String> = listed.map(|root| format!("{}@*", root.name)).collect();
        names.extend(entry.discovery.iter().map(|_| entry.name.clone()));
        for name in names.iter().filter(|name| stacks.iter().all(|stack| stack.name != **name)) {
            if let Err(error) = self.resolve_scan_troubles(name).await {
                tracing::warn!("{name}: cannot end its alerts: {error}");
            }
        }
    }

    async fn find_roots(&self, entry: &Stack, discovery: &Discovery) -> Result<Vec<String>, OpError> {
        if let Some(problem) = &entry.problem {
            return Err(OpError::BadConfig(problem.clone()));
        }
        let checkout = self.checkout(entry).await.map_err(|error| error.scrubbed(&Secrets::default()))?;
        let top = checkout.as_ref().map_or(entry.path.clone(), |checkout| checkout.folder.join(&entry.path));
        let roots = discover(top, discovery.clone()).await?;
        if roots.is_empty() {
            return Err(OpError::BadConfig(format!(
                "no root module was found under {}; check `path`, `include` and `exclude`",
                if entry.path.as_os_str().is_empty() { Path::new("the repository") } else { &entry.path }
                    .display()
            )));
        }
        Ok(roots.iter().map(|root| root.to_string_lossy().into_owned()).collect())
    }

    /// A folder that has an entry of its own is left to that entry.
    fn discovered(&self, entry: &Stack, folders: &[String]) -> Vec<Stack> {
        let place = |stack: &Stack| match &stack.git {
            Some(git) => (
                git.url.read(&self.config.base).ok().map(|url| url.expose_secret().to_owned()),
                stack.path.clone(),
            ),
            None => (None, stack.path.canonicalize().unwrap_or_else(|_| stack.path.clone())),
        };
        let named = self.config.stacks.iter().filter(|other| other.discovery.is_none());
        let taken: BTreeSet<_> = named.map(place).collect();
        let roots = folders.iter().map(|folder| entry.discovered(Path::new(folder)));
        roots.filter(|root| taken.is_empty() || !taken.contains(&place(root))).collect()
    }

    async fn workspaces_of(&self, root: &Stack) -> Vec<Stack> {
        if !root.workspaces.as_ref().is_some_and(|workspaces| workspaces.has_globs()) {
            return in_workspaces(root, &[]);
        }
        let (existing, problem) = self.remember(&root.name, WORKSPACES, self.list_workspaces(root).await);
        let failure = problem.map(|cause| {
            failing(root, format!("{}@*", root.name), format!("cannot list the workspaces: {cause}"))
        });
        in_workspaces(root, &existing).into_iter().chain(failure).collect()
    }

    async fn list_workspaces(&self, stack: &Stack) -> Result<Vec<String>, OpError> {
        let mut secrets = Secrets::default();
        let mut root = self.open_root(&stack.for_listing(), Access::Read, &mut secrets).await?;
        let mut names =
            root.workspaces().await.map_err(|error| Unscrubbed::from(error).scrubbed(&secrets))?;
        // Every backend has `default`, used or not. Once it was in use, losing its state is an error.
        let was_in_use = self.last_listing(&stack.name, WORKSPACES).iter().any(|name| name == "default");
        if !was_in_use && stack.workspaces.as_ref().is_some_and(|wanted| wanted.takes("default")) {
            let is_in_use = match root.read_state().await {
                Ok(state) => state.managed().next().is_some(),
                Err(EngineError::NoState { .. }) => false,
                Err(error) => return Err(Unscrubbed::from(error).scrubbed(&secrets)),
            };
            names.retain(|name| is_in_use || name != "default");
        } else if !was_in_use {
            names.retain(|name| name != "default");
        }
        Ok(names)
    }

    /// Keeps a listing that worked. For one that failed, gives the last, and the cause.
    fn remember(
        &self,
        name: &str,
        kind: &str,
        listing: Result<Vec<String>, OpError>,
    ) -> (Vec<String>, Option<String>) {
        let last = self.last_listing(name, kind);
        let items = match listing {
            Ok(items) => items,
            Err(error) => return (last, Some(safe_text(&error, &Secrets::default()))),
        };
        let (file, folder) = (self.listing_file(name, kind), self.data_dir.join(LISTINGS));
        let keep = || {
            create_private_folder(&folder)?;
            let draft = tempfile::NamedTempFile::new_in(&folder)?;
            serde_json::to_writer(draft.as_file(), &items)?;
            draft.persist(&file).map(drop).map_err(|failure| failure.error)
        };
        if let Some(Err(cause)) = (items != last).then(keep) {
            tracing::warn!("{}", EngineError::io("write", &file)(cause));
        }
        (items, None)
    }

    fn last_listing(&self, name: &str, kind: &str) -> Vec<String> {
        serde_json::from_slice(&fs::read(self.listing_file(name, kind)).unwrap_or_default())
            .unwrap_or_default()
    }

    fn listing_file(&self, name: &str, kind: &str) -> PathBuf {
        self.data_dir.join(LISTINGS).join(file_name_for(&format!("{name}{kind}")))
    }
}

/// The roots under `top` that `discovery` takes, relative to it.
pub async fn discover(top: PathBuf, discovery: Discovery) -> Result<Vec<PathBuf>, OpError> {
    let search = move || {
        let roots = roots_under(&top, |name| discovery.asks_for(name)).map_err(OpError::of_files)?;
        Ok(roots.into_iter().filter(|root| discovery.takes(root)).collect())
    };
    tokio::task::spawn_blocking(search).await.map_err(|error| OpError::Failed(error.to_string()))?
}

fn in_workspaces(root: &Stack, existing: &[String]) -> Vec<Stack> {
    match &root.workspaces {
        Some(workspaces) => workspaces.among(existing).iter().map(|name| root.in_workspace(name)).collect(),
        None => vec![root.clone()],
    }
}

fn failing(entry: &Stack, name: String, problem: String) -> Stack {
    Stack { name, problem: Some(problem), discovery: None, workspaces: None, ..entry.clone() }
}

/// Two stacks under one name would take each other's resources for drift. An entry's own name comes first.
pub(super) fn with_own_names(mut stacks: Vec<Stack>) -> Vec<Stack> {
    let is_an_entry = |stack: &Stack| stack.name == stack.entry;
    let mut taken: BTreeSet<String> =
        stacks.iter().filter(|stack| is_an_entry(stack)).map(|stack| stack.name.clone()).collect();
    for stack in stacks.iter_mut().filter(|stack| !is_an_entry(stack)) {
        if !taken.insert(stack.name.clone()) {
            let problem =
                format!("another stack is called {}; rename its [[stack]], or exclude this one", stack.name);
            *stack = failing(stack, format!("{} (from {})", stack.name, stack.entry), problem);
        }
    }
    stacks
}
