//! All the watched states together: what they manage, and for which accounts that is known.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::accounts::Account;
use super::check_stop;
use super::watched::{Reading, Role, Watched, Whereabouts};
use crate::config::stack::Stack;
use crate::config::unmanaged::Scope;
use crate::drift::additions::Claims;
use crate::drift::secrets::Secrets;
use crate::drift::unmanaged::Managed;
use crate::ops::OpError;
use crate::ops::blocking::compute;
use crate::ops::context::Context;

const PATIENCE_FOR_DEPLOYS: Duration = Duration::from_secs(20);
/// For so long after its last scan, a stack of a configuration that was not given still counts as watched.
const WATCHED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Estate<'a> {
    pub context: &'a Context,
    pub watched: Vec<Watched>,
    pub known: Known,
}

/// It only grows, so what a deploy destroys meanwhile is still known to have been managed.
pub(super) struct Known {
    pub managed: Managed,
    /// Each with its account, where that is known.
    pub claims: Claims<Option<String>>,
    /// Of every state, since an object that one stack lists can hold another's.
    pub secrets: Secrets,
}

impl<'a> Estate<'a> {
    pub async fn read(context: &'a Context, covered: &[Stack], scope: &Scope) -> Result<Estate<'a>, OpError> {
        let claims = Claims::of(&context.config.rules, std::iter::empty());
        let known = Known { managed: Managed::default(), claims, secrets: Secrets::default() };
        let mut estate = Estate { context, watched: Vec::new(), known };

        let mut stacks = Vec::from_iter(covered.iter().map(|stack| (stack.clone(), Role::Covered)));
        let is_uncovered =
            |entry: &&Stack| entry.expands() || covered.iter().all(|stack| stack.name != entry.name);
        let configured =
            context.stacks_of(context.config.stacks.iter().filter(is_uncovered).collect(), None).await;
        stacks.extend(configured.into_iter().map(|stack| (stack, Role::Configured)));
        if covered.iter().any(|stack| !stack.is_configured()) {
            let folders =
                context.stacks_scanned_by_folder().await?.into_iter().filter(|stack| stack.path.is_dir());
            stacks.extend(folders.map(|stack| (stack, Role::Folder)));
        }
        let workspaces = estate.add(stacks, scope).await?;
        estate.add(workspaces.into_iter().map(|stack| (stack, Role::Workspace)).collect(), scope).await?;
        if context.config.file.is_none() {
            estate.add_stacks_of_a_configuration().await?;
        }
        check_stop(context)?;
        Ok(estate)
    }

    /// Those that the covered stacks reach.
    pub fn accounts(&self) -> Vec<Account> {
        let reaches = self.watched.iter().flat_map(|watched| &watched.reaches);
        Vec::from_iter(reaches.filter_map(|reach| reach.reached()).collect::<BTreeSet<_>>())
    }

    /// Why nothing may be claimed for this account.
    pub fn obstacles(&self, account: &Account) -> impl Iterator<Item = &String> {
        let there = self.watched.iter().filter(|watched| watched.may_be_in(account));
        there.filter_map(|watched| watched.obstacle.as_ref())
    }

    /// Gives those of `accounts` that a state which has changed may be in. Where a lock cannot be seen, a
    /// deploy gets time to store its state before any object is taken for new.
    pub async fn read_again(
        &mut self,
        accounts: &[Account],
        has_news: bool,
    ) -> Result<Vec<Account>, OpError> {
        let context = self.context;
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        let is_near = |watched: &&Watched| accounts.iter().any(|account| watched.may_be_in(account));
        let blind = self.watched.iter().filter(is_near).filter(|watched| has_news && watched.is_blind);
        if let Some(time) = blind.map(|watched| watched.stack.settle_time).max() {
            context.runner.stop.run_until_cancelled(tokio::time::sleep(time)).await;
        }
        let deadline = Instant::now() + PATIENCE_FOR_DEPLOYS;
        let readable = self.watched.iter_mut().filter(|watched| watched.obstacle.is_none());
        let mut reads = stream::iter(readable)
            .map(async |watched| (watched.read_again(context, deadline).await, &*watched))
            .buffered(context.config.daemon.max_engines.get().into());
        let mut moved = BTreeSet::new();
        while let Some((reading, watched)) = reads.next().await {
            if let Some(reading) = reading {
                self.known.add(context, &reading);
                moved.extend(accounts.iter().filter(|account| watched.may_be_in(account)).cloned());
            }
        }
        check_stop(context)?;
        Ok(Vec::from_iter(moved))
    }

    /// Reads those that it does not have yet. Gives their other workspaces.
    async fn add(&mut self, mut stacks: Vec<(Stack, Role)>, scope: &Scope) -> Result<Vec<Stack>, OpError> {
        let context = self.context;
        let mut names: BTreeSet<String> =
            self.watched.iter().map(|watched| watched.stack.name.clone()).collect();
        stacks.retain(|(stack, _)| names.insert(stack.name.clone()));
        let read = async |(stack, role): (Stack, Role)| {
            // At one commit for the whole run.
            let mut watched = Watched::new(context.pinned(&stack).await, role);
            (watched.read(context, scope).await, watched)
        };
        let mut reads =
            stream::iter(stacks).map(read).buffered(context.config.daemon.max_engines.get().into());
        let mut workspaces = Vec::new();
        while let Some((reading, mut watched)) = reads.next().await {
            if let Some(reading) = reading? {
                self.known.add(context, &reading);
                workspaces.extend(reading.other_workspaces);
            }
            if watched.identity.is_some()
                && self.watched.iter().any(|other| other.identity == watched.identity)
            {
                watched.reaches.clear();
            }
            self.watched.push(watched);
        }
        Ok(workspaces)
    }

    /// They share this database, and cannot be read without their configuration.
    async fn add_stacks_of_a_configuration(&mut self) -> Result<(), OpError> {
        let store = &self.context.store;
        let horizon = store.now().await? - WATCHED_FOR;
        for record in store.stacks().await? {
            let was_read = self.watched.iter().any(|watched| watched.identity == record.state);
            let is_watched = record.location.is_empty() && record.scanned_at.is_some_and(|at| at > horizon);
            if is_watched && record.state.is_some() && !was_read {
                let name = record.name;
                let whereabouts = Whereabouts::from_iter(store.accounts_of(&name).await?.unwrap_or_default());
                let why =
                    format!("the stack {name} comes from a configuration; pass that file with --config");
                let unread = Watched::new(Stack::in_folder(name, Default::default()), Role::Configured);
                self.watched.push(Watched { whereabouts: Some(whereabouts), obstacle: Some(why), ..unread });
            }
        }
        Ok(())
    }
}

impl Known {
    fn add(&mut self, context: &Context, Reading { state, locations, secrets, .. }: &Reading) {
        self.secrets.include(secrets);
        let rules = &context.config.rules;
        let resources = state.managed().map(|(address, instance)| {
            let account = locations.get(address).and_then(|location| location.cloud.account.clone());
            (account, address.resource_type.as_str(), &instance.attributes)
        });
        compute(|| {
            self.managed.add_state(state, locations, rules);
            self.claims.add(rules, resources);
        });
    }
}
