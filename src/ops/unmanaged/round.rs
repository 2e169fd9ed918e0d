//! Listing some accounts: each place once, through a provider configuration that reaches it.

use std::collections::{BTreeMap, BTreeSet};

use super::accounts::{Account, Reach, account_of, enabled_regions, own_region};
use super::children::children_in;
use super::estate::{Estate, Known};
use super::kubernetes::{is_second_choice, list_types};
use super::lists::{Lister, Outcome, listable, narrow};
use super::spool::Spool;
use super::watched::{Visit, Watched};
use super::{Search, check_stop};
use crate::config::unmanaged::Region;
use crate::drift::model::unmanaged::{List, Place};
use crate::drift::secrets::Secrets;
use crate::engine::listing::{ListError, Session};
use crate::ops::OpError;
use crate::ops::context::Context;

/// How many configurations are tried in a place where each is denied everything.
const MOST_DENIALS: usize = 3;

pub(super) struct Round<'r, 'a> {
    search: &'r mut Search<'a>,
    watched: &'r [Watched],
    known: &'r mut Known,
    /// If set, no other lists are made.
    only: Option<&'r BTreeSet<List>>,
    /// The stack and the provider in use. Each takes seconds to open and much memory, so one is kept.
    visit: Option<Visit<'r>>,
    session: Option<(Way<'r>, Session)>,
    /// The ways into the account at hand that have failed.
    closed: Vec<(Way<'r>, Closed)>,
    /// Those whose credentials were not found to be another account's.
    trusted: Vec<Way<'r>>,
    spools: BTreeMap<List, Spool>,
}

/// A way into an account.
#[derive(Clone, Copy)]
struct Way<'r> {
    watched: &'r Watched,
    reach: &'r Reach,
}

enum Closed {
    /// The provider has no lists.
    TooOld,
    Failed(String),
}

impl Way<'_> {
    fn failure(&self, why: &str) -> String {
        format!("with the provider {} of the stack {}: {why}", self.reach.name, self.watched.stack.name)
    }
}

impl PartialEq for Way<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.reach, other.reach)
    }
}

impl<'r, 'a> Round<'r, 'a> {
    pub fn new(
        search: &'r mut Search<'a>,
        estate: &'r mut Estate<'_>,
        only: Option<&'r BTreeSet<List>>,
    ) -> Round<'r, 'a> {
        let Estate { watched, known, .. } = estate;
        Round {
            search,
            watched,
            known,
            only,
            visit: None,
            session: None,
            closed: Vec::new(),
            trusted: Vec::new(),
            spools: BTreeMap::new(),
        }
    }

    pub async fn list(mut self, accounts: &[Account]) -> Result<BTreeMap<List, Spool>, OpError> {
        for account in accounts {
            Box::pin(self.list_account(account)).await?;
            check_stop(self.search.context)?;
        }
        self.session = None;
        // Backwards, since the last stack may still be open.
        for watched in self.watched.iter().rev() {
            let is_wanted = self.only.is_none_or(|only| {
                only.iter().any(|list| list.children_of.as_ref() == Some(&watched.stack.name))
            });
            let mut reached = watched.reaches.iter().filter_map(Reach::reached);
            if is_wanted && reached.any(|account| accounts.contains(&account)) {
                Box::pin(self.list_children(watched, accounts)).await?;
                check_stop(self.search.context)?;
            }
        }
        Ok(self.spools)
    }

    async fn list_account(&mut self, account: &Account) -> Result<(), OpError> {
        let all = self
            .watched
            .iter()
            .flat_map(|watched| watched.reaches.iter().map(move |reach| Way { watched, reach }));
        let ways = Vec::from_iter(all.filter(|way| way.reach.reached().as_ref() == Some(account)));
        let regions = if account.has_regions() { self.regions(account, &ways).await } else { Vec::new() };
        let mut is_whole = true;
        // What owns a global object, as a CloudFormation stack owns a role, is in some region.
        for region in regions.iter().map(Some).chain([None]) {
            is_whole &= self.list_place(&account.place(region), &ways).await?;
        }
        let closed = std::mem::take(&mut self.closed);
        if !is_whole {
            let failure = closed.iter().find_map(|(way, closed)| match closed {
                Closed::Failed(why) => Some(way.failure(why)),
                Closed::TooOld => None,
            });
            self.search.notes.could_not_list(account, failure);
        }
        Ok(())
    }

    /// Those of one configuration follow each other.
    async fn regions(&mut self, account: &Account, ways: &[Way<'r>]) -> Vec<String> {
        let asked_for = &self.search.scope.regions;
        let mut regions = Vec::from_iter(ways.iter().flat_map(|way| &way.reach.regions).cloned());
        let wants_all = asked_for.contains(&Region::All);
        if wants_all || regions.is_empty() {
            for way in ways {
                let Some(session) = self.connect(*way, account).await else { continue };
                let asked =
                    if wants_all { enabled_regions(&session).await } else { own_region(&session).await };
                match asked {
                    Ok(more) => regions.extend(more),
                    Err(error) => {
                        let why = format!("cannot tell the regions of {account}: {}", self.safe_text(&error));
                        self.search.notes.fail(why);
                    }
                }
                break;
            }
        }
        regions.extend(asked_for.iter().filter_map(|region| match region {
            Region::Named(name) => Some(name.clone()),
            Region::All => None,
        }));
        let mut distinct = BTreeSet::new();
        regions.retain(|region| distinct.insert(region.clone()));
        regions
    }

    /// False if no configuration could be asked.
    async fn list_place(&mut self, place: &Place, ways: &[Way<'r>]) -> Result<bool, OpError> {
        if self
            .only
            .is_some_and(|only| only.iter().all(|list| list.place != *place || list.children_of.is_some()))
        {
            return Ok(true);
        }
        let account = Account { provider: place.provider.clone(), id: place.account.clone() };
        let mut ways = ways.to_vec();
        ways.sort_by_key(|way| {
            let is_there = place.region.as_ref().is_none_or(|region| way.reach.regions.contains(region));
            (
                !is_there,
                is_second_choice(&way.reach.name),
                self.session.as_ref().is_none_or(|(open, _)| open != way),
            )
        });
        let mut attempts = 0;
        for way in ways {
            let Some(session) = self.connect(way, &account).await else { continue };
            let Some(visit) = &self.visit else { continue };
            let Search { context, scope, seen, notes, inquiry } = &mut *self.search;
            let mut wanted = listable(&session, place, &context.config.rules, notes);
            narrow(&mut wanted, |list| {
                scope.takes(&list.resource_type) && self.only.is_none_or(|only| only.contains(list))
            });
            let lister = Lister { visit, session: &session, configuration: &way.reach.configuration, seen };
            let Outcome { spools, subjects, is_all_denied, refusals, failed } =
                lister.list(place, wanted, &mut self.known.managed).await?;
            notes.refusals.extend(refusals);
            notes.underrated.extend(
                spools
                    .iter()
                    .filter(|(_, spool)| spool.may_underrate)
                    .map(|(list, _)| list.resource_type.clone()),
            );
            notes.missed.extend(failed);
            inquiry.prepare(visit, subjects);
            self.spools.extend(spools);
            attempts += 1;
            if !is_all_denied || attempts == MOST_DENIALS {
                break;
            }
        }
        Ok(attempts > 0)
    }

    async fn list_children(&mut self, watched: &'r Watched, accounts: &[Account]) -> Result<(), OpError> {
        let (context, scope, name) = (self.search.context, self.search.scope, &watched.stack.name);
        let mut earlier = context.store.lists_of_children(name).await?;
        earlier.retain(|list| {
            scope.takes(&list.resource_type) && accounts.iter().any(|account| account.has(list))
        });
        let mut spools = BTreeMap::new();
        let began_at = context.store.now().await?;
        let has_children = |parent: &String| {
            context.config.rules.children(parent).iter().any(|kind| scope.takes(&kind.resource_type))
        };
        let mut with_parents =
            watched.reaches.iter().filter(|reach| reach.types.iter().any(has_children)).peekable();
        if context.config.additions.enabled && with_parents.peek().is_some() {
            for way in with_parents.map(|reach| Way { watched, reach }) {
                let Some(account) = way.reach.reached().filter(|account| accounts.contains(account)) else {
                    continue;
                };
                if !self.trusted.contains(&way)
                    && let Err(why) = Box::pin(self.open_session(way, &account)).await
                {
                    self.search.notes.could_not_list(&account, Some(way.failure(&why)));
                    return Ok(());
                }
            }
            match open(&mut self.visit, watched, context, &self.known.secrets).await {
                Ok(visit) => spools = children_in(visit, &self.known.claims, accounts, scope).await?,
                Err(error) => {
                    self.search.notes.fail(format!("the stack {name} could not be read: {error}"));
                    return Ok(());
                }
            }
        }
        // Their last parent has left the state.
        for list in earlier {
            spools.entry(list).or_insert_with(|| Spool::empty(began_at, None));
        }
        self.spools.extend(spools);
        Ok(())
    }

    /// With a session comes its stack, in `visit`.
    async fn connect(&mut self, way: Way<'r>, account: &Account) -> Option<Session> {
        if self.closed.iter().any(|(closed, _)| *closed == way) {
            return None;
        }
        if let Some((_, session)) = self.session.take().filter(|(open, _)| *open == way) {
            return Some(self.session.insert((way, session)).1.clone());
        }
        let closed = match Box::pin(self.open_session(way, account)).await {
            Ok(session) if list_types(&session, &account.provider).is_empty() => Closed::TooOld,
            Ok(session) => return Some(self.session.insert((way, session)).1.clone()),
            Err(why) => Closed::Failed(why),
        };
        self.closed.push((way, closed));
        None
    }

    async fn open_session(&mut self, way: Way<'r>, account: &Account) -> Result<Session, String> {
        let visit = open(&mut self.visit, way.watched, self.search.context, &self.known.secrets).await;
        let Visit { stack, state, .. } = visit.map_err(|error| error.to_string())?;
        stack.progress(&format!("starting the provider {}", way.reach.name));
        let session = stack.session(state, &way.reach.configuration).await;
        let session = session.map_err(|error| stack.safe_text(&error))?;
        // Credentials come from outside the code, so they may not be those that the stack was deployed with.
        if let Ok(id) = account_of(&session, &account.provider).await
            && id != account.id
        {
            return Err(format!("its credentials are for the account {id}"));
        }
        self.trusted.push(way);
        Ok(session)
    }

    fn safe_text(&self, error: &ListError) -> String {
        self.visit.as_ref().map(|visit| visit.stack.safe_text(error)).unwrap_or_default()
    }
}

async fn open<'s, 'r>(
    slot: &'s mut Option<Visit<'r>>,
    watched: &'r Watched,
    context: &'r Context,
    secrets: &Secrets,
) -> Result<&'s mut Visit<'r>, OpError> {
    let kept = slot.take().filter(|visit| visit.stack.config.name == watched.stack.name);
    Ok(slot.insert(match kept {
        Some(visit) => visit,
        None => {
            let mut visit = watched.revisit(context).await?;
            visit.stack.knowledge.secrets.include(secrets);
            visit
        }
    }))
}
