//! One stack whose state can manage objects, and which stacks those are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::accounts::{Account, Reach, account_of, reaches_in};
use super::kubernetes::home_of;
use crate::config::stack::Stack;
use crate::config::unmanaged::Scope;
use crate::drift::estate::cloud::Location;
use crate::drift::secrets::Secrets;
use crate::engine::EngineError;
use crate::engine::root::TextDigest;
use crate::graph::address::Address;
use crate::graph::locks::Access;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::catalog::names::name_by_folder;
use crate::ops::context::Context;
use crate::ops::deploy_watch::{DeployWatch, LockDoubt};
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::survey::survey;
use crate::ops::stack::OpenStack;
use crate::store::caches::Cache;

/// Providers, each with an account where that is known.
pub(super) type Whereabouts = BTreeSet<(String, Option<String>)>;

/// For when the state cannot be read.
const WHEREABOUTS: Cache<Whereabouts> = Cache::named("accounts");
const BETWEEN_LOOKS_AT_A_LOCK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Its accounts are listed.
    Covered,
    /// A configured stack that was not asked for.
    Configured,
    /// Another workspace of a folder. It may have no state.
    Workspace,
    /// A folder that was scanned before. It may have no state, or never have had one.
    Folder,
}

pub(super) struct Watched {
    pub stack: Stack,
    pub role: Role,
    /// None if it may be anywhere.
    pub whereabouts: Option<Whereabouts>,
    /// Why nothing may be claimed for its accounts.
    pub obstacle: Option<String>,
    pub reaches: Vec<Reach>,
    /// Of its managed resources, if it is covered.
    pub types: BTreeSet<String>,
    /// Of its state. Other names can lead to the same one.
    pub identity: Option<String>,
    pub digest: Option<TextDigest>,
    /// Its lock cannot show a running deploy.
    pub is_blind: bool,
}

/// A stack with its state just read.
pub(super) struct Visit<'a> {
    pub stack: OpenStack<'a>,
    pub state: State,
    pub locations: BTreeMap<Address, Location>,
    digest: TextDigest,
}

/// What reading a stack has shown.
pub(super) struct Reading {
    pub state: State,
    pub locations: BTreeMap<Address, Location>,
    pub secrets: Secrets,
    pub other_workspaces: Vec<Stack>,
}

impl Reading {
    fn of(Visit { stack, state, locations, .. }: Visit<'_>, other_workspaces: Vec<Stack>) -> Reading {
        Reading { state, locations, secrets: stack.knowledge.secrets.clone(), other_workspaces }
    }
}

impl Watched {
    pub fn new(stack: Stack, role: Role) -> Watched {
        let (whereabouts, obstacle, reaches, types, identity, digest) = Default::default();
        Watched { stack, role, whereabouts, obstacle, reaches, types, identity, digest, is_blind: false }
    }

    pub fn may_be_in(&self, account: &Account) -> bool {
        let is_it = |(provider, id): &(String, Option<String>)| {
            home_of(provider) == account.provider && id.as_ref().is_none_or(|id| *id == account.id)
        };
        self.whereabouts.as_ref().is_none_or(|whereabouts| whereabouts.iter().any(is_it))
    }

    /// None if it has no state, or that could not be read.
    pub async fn read(&mut self, context: &Context, scope: &Scope) -> Result<Option<Reading>, OpError> {
        let (config, name) = (self.stack.clone(), self.stack.name.clone());
        let outcome = match Box::pin(OpenStack::open(context, &config)).await {
            Ok(stack) => self.look(stack, scope).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(reading) => {
                context
                    .store
                    .cache(&name, WHEREABOUTS, &self.whereabouts.clone().unwrap_or_default())
                    .await?;
                Ok(reading)
            }
            Err(error) => {
                let scanned = context.store.accounts_of(&name).await?.map(Whereabouts::from_iter);
                let read = context.store.cached(&name, WHEREABOUTS).await?;
                self.whereabouts = last_known(read, scanned);
                // Naming a wrong folder once must not block every later run.
                if self.role == Role::Folder {
                    self.whereabouts.get_or_insert_default();
                }
                self.obstacle = Some(format!("the stack {name} could not be read: {error}"));
                Ok(None)
            }
        }
    }

    /// Waits for a running deploy until `deadline`. None unless the state has changed.
    pub async fn read_again(&mut self, context: &Context, deadline: Instant) -> Option<Reading> {
        let config = self.stack.clone();
        let read = async {
            let stack = Box::pin(OpenStack::open(context, &config)).await?;
            // In this order, a deploy that ends between the two is caught by the second.
            wait_for_deploys(&stack, deadline).await?;
            self.visit(stack).await
        };
        match read.await {
            Ok(visit) => {
                let mut visit = visit.filter(|visit| self.digest.as_ref() != Some(&visit.digest))?;
                self.place(&mut visit);
                Some(Reading::of(visit, Vec::new()))
            }
            Err(OpError::Busy(why)) => {
                // Until its first deploy has stored something, nothing tells where that one is going.
                let is_cloud = |(provider, _): &(String, _)| context.config.rules.cloud(provider).is_some();
                self.whereabouts.take_if(|whereabouts| !whereabouts.iter().any(is_cloud));
                self.obstacle = Some(format!("in the stack {}, {why}", config.name));
                None
            }
            Err(error) => {
                self.obstacle = Some(format!("the stack {} could not be read: {error}", config.name));
                None
            }
        }
    }

    async fn look(&mut self, mut stack: OpenStack<'_>, scope: &Scope) -> Result<Option<Reading>, OpError> {
        let has_workspaces = self.role != Role::Workspace && !stack.config.is_configured();
        let other_workspaces = if has_workspaces { other_workspaces(&mut stack).await? } else { Vec::new() };
        let watch = DeployWatch::check_backend_lock(&stack).await;
        self.is_blind = watch.is_ok_and(|watch| matches!(watch.doubt, Some(LockDoubt::Blind(_))));
        self.whereabouts = Some(Whereabouts::new());
        let Some(mut visit) = self.visit(stack).await? else {
            return Ok(Some(Reading {
                state: State::default(),
                locations: BTreeMap::new(),
                secrets: Secrets::default(),
                other_workspaces,
            }));
        };
        let Visit { stack, state, locations, .. } = &mut visit;
        self.identity = Some(stack.context.identity_of(stack.config, &stack.root, state));
        if self.role == Role::Covered {
            self.reaches = reaches_in(state, locations, scope, stack.knowledge.rules);
            self.types.extend(state.managed().map(|(address, _)| address.resource_type.clone()));
        }
        for reach in self.reaches.iter_mut().filter(|reach| reach.account.is_err()) {
            stack.progress(&format!("asking which account {} reaches", reach.name));
            let asked = match stack.session(state, &reach.configuration).await {
                Ok(session) => account_of(&session, &reach.provider).await,
                Err(error) => Err(error),
            };
            reach.account = asked.map_err(|error| stack.safe_text(&error));
        }
        self.place(&mut visit);
        self.digest = Some(visit.digest.clone());
        Ok(Some(Reading::of(visit, other_workspaces)))
    }

    /// None if it has no state, and needs none.
    async fn visit<'a>(&self, mut stack: OpenStack<'a>) -> Result<Option<Visit<'a>>, OpError> {
        let may_lack_state = matches!(self.role, Role::Workspace | Role::Folder);
        stack.progress("reading the state");
        let read = async {
            let (state, digest) = match stack.read_state().await {
                Err(Unscrubbed::Engine(EngineError::NoState { .. })) if may_lack_state => return Ok(None),
                read => read?,
            };
            let locations = survey(stack.config, &stack.root, &state, &stack.knowledge)?.locations;
            Ok::<_, Unscrubbed>(Some((state, locations, digest)))
        };
        let read = Box::pin(read).await.map_err(|error| stack.scrub(error))?;
        Ok(read.map(|(state, locations, digest)| Visit { stack, state, locations, digest }))
    }

    /// To list with its providers.
    pub async fn revisit<'a>(&'a self, context: &'a Context) -> Result<Visit<'a>, OpError> {
        let visit = self.visit(Box::pin(OpenStack::open(context, &self.stack)).await?).await?;
        let mut visit = visit.ok_or_else(|| OpError::Failed("its state is gone".to_owned()))?;
        self.fill_in_accounts(&mut visit);
        Ok(visit)
    }

    fn place(&mut self, visit: &mut Visit<'_>) {
        self.fill_in_accounts(visit);
        let clouds = visit.locations.values().map(|location| &location.cloud);
        let here = clouds.map(|cloud| (cloud.provider.clone(), cloud.account.clone()));
        self.whereabouts.get_or_insert_default().extend(here);
    }

    /// Those that only the providers could tell.
    fn fill_in_accounts(&self, visit: &mut Visit<'_>) {
        for (address, location) in visit.locations.iter_mut().filter(|(_, it)| it.cloud.account.is_none()) {
            let configuration = visit.state.instances.get(address).map(|instance| &instance.provider);
            let reach = self.reaches.iter().find(|reach| Some(&reach.configuration) == configuration);
            location.cloud.account = reach.and_then(|reach| reach.account.clone().ok());
        }
    }
}

/// From the last search and the last scan. A search may have learnt an account that a scan could not tell.
fn last_known(read: Option<Whereabouts>, scanned: Option<Whereabouts>) -> Option<Whereabouts> {
    let Some(mut known) = read.filter(|read| !read.is_empty()) else { return scanned };
    let providers: BTreeSet<String> = known.iter().map(|(provider, _)| provider.clone()).collect();
    let adds = |(provider, id): &(String, Option<String>)| id.is_some() || !providers.contains(provider);
    known.extend(scanned.into_iter().flatten().filter(adds));
    Some(known)
}

/// Fails with [`OpError::Busy`] if one is still running at the deadline.
async fn wait_for_deploys(stack: &OpenStack<'_>, deadline: Instant) -> Result<(), OpError> {
    let check = async || {
        DeployWatch::check_backend_lock(stack).await?;
        match stack.coordination.row_locks().await?.iter().find(|lock| lock.access == Access::Write) {
            Some(lock) => Err(OpError::Busy(format!(
                "a {} is running: {} is writing to the state",
                lock.purpose, lock.holder
            ))),
            None => Ok(()),
        }
    };
    loop {
        match check().await {
            Err(OpError::Busy(_))
                if Instant::now() < deadline && !stack.context.runner.stop.is_cancelled() =>
            {
                stack.progress("waiting for a deploy");
                tokio::time::sleep(BETWEEN_LOOKS_AT_A_LOCK).await;
            }
            outcome => return outcome,
        }
    }
}

async fn other_workspaces(stack: &mut OpenStack<'_>) -> Result<Vec<Stack>, OpError> {
    // It has none.
    if stack.root.backend.kind() == "http" {
        return Ok(Vec::new());
    }
    let names = match stack.root.workspaces().await {
        // Reading the state says so, where that matters.
        Err(EngineError::NoState { .. }) => Vec::new(),
        outcome => outcome.map_err(|error| stack.scrub(error))?,
    };
    let config = stack.config;
    let in_workspace = |workspace: String| Stack {
        name: name_by_folder(&config.path, &workspace),
        workspace: Some(workspace),
        ..config.clone()
    };
    Ok(names.into_iter().filter(|name| *name != stack.root.workspace).map(in_workspace).collect())
}
