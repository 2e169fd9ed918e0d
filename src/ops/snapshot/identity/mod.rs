//! One state has one identity, whichever name or folder it is reached by: where it is stored, and its
//! lineage. Its findings, holds and locks are kept under its primary name.
//!
//! `primary` chooses that name, and `recognition` tells whether a name whose state is not known leads here.

mod primary;
mod recognition;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use self::primary::{NameKind, choose};
use crate::config::stack::Stack;
use crate::engine::root::Root;
use crate::engine::terragrunt::is_unit;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::catalog::names::set_aside_name;
use crate::ops::context::Context;
use crate::ops::stack::OpenStack;
use crate::store::Transaction;
use crate::store::names::{IN_OWN_COPY, StackRecord};

/// The name under which a state's findings, holds and locks are kept.
#[derive(Default)]
pub(in crate::ops) struct Primary {
    pub name: String,
    /// Of the state, as [`StackRecord::state`] has it.
    pub identity: String,
    pub id_seed: String,
    /// Every name of the state but the one that it was opened by.
    pub other_names: Vec<String>,
    /// It is a configured stack, and not the one that was opened: its code and rules have the last word.
    pub has_the_say: bool,
    /// Of the stack that it names, where the configuration has that.
    pub labels: BTreeMap<String, String>,
}

/// One name, and the root by which it leads to a state.
pub(super) struct Naming<'a> {
    context: &'a Context,
    stack: &'a Stack,
    root: &'a Root,
}

/// A state that has just been read.
struct Identified<'a> {
    /// As [`StackRecord::state`] has it.
    identity: String,
    location: String,
    state: &'a State,
    digests: &'a BTreeMap<Address, String>,
}

impl Context {
    pub(in crate::ops) fn identity_of(&self, stack: &Stack, root: &Root, state: &State) -> String {
        identity(&self.location_of(stack, root), &state.lineage)
    }

    /// A keyed digest of where the root's state is stored.
    fn location_of(&self, stack: &Stack, root: &Root) -> String {
        let is_with_the_code =
            root.backend.local_state_file().is_some_and(|file| file.starts_with(root.path()));
        match is_with_the_code && (stack.git.is_some() || is_unit(&stack.path)) {
            true => format!("{}{IN_OWN_COPY}", self.key.digest(&stack.name)),
            false => self.key.digest(root.backend.location()),
        }
    }
}

impl<'a> Naming<'a> {
    pub fn of(stack: &'a OpenStack<'_>) -> Naming<'a> {
        Naming { context: stack.context, stack: stack.config, root: &stack.root }
    }

    /// Finds the primary name of a state that has just been read, and brings under it whatever the state has
    /// under other names. Also gives whether anything had to change.
    pub(super) async fn identify(
        &self,
        state: &State,
        digests: &BTreeMap<Address, String>,
    ) -> Result<(Primary, bool), OpError> {
        let (store, own_name) = (&self.context.store, &self.stack.name);
        let location = self.context.location_of(self.stack, self.root);
        let read = Identified { identity: identity(&location, &state.lineage), location, state, digests };
        let known = store.names_of(own_name, &read.identity).await?;
        let own = known.iter().find(|record| record.name == *own_name);
        let earlier = own.and_then(|own| own.state.as_ref());
        let is_new_here = earlier != Some(&read.identity);
        let doubtful = self.recognize_other_names(&read, is_new_here).await?;

        let mut names = store.names_of(own_name, &read.identity).await?;
        let mut primaries = names.iter().filter(|record| record.primary.is_none());
        let is_in_order = !is_new_here
            && doubtful.is_empty()
            && primaries.next() == self.choose_among(&names)
            && primaries.next().is_none();
        if !is_in_order {
            let has_moved = match own.zip(earlier).filter(|(own, _)| is_new_here && own.primary.is_none()) {
                Some((_, earlier)) if earlier.split(':').next() == Some(&read.location) => true,
                Some((own, _)) => self.has_the_objects_of(own, &read).await?,
                None => false,
            };
            let mut transaction = store.begin_naming(own_name).await?;
            self.point_own_name(&mut transaction, &read.identity, has_moved).await?;
            self.unite(&mut transaction, &read.identity).await?;
            for name in &doubtful {
                transaction.copy_holds_from(name).await?;
            }
            names = transaction.names_of(&read.identity).await?;
            transaction.commit().await?;
        }
        let primary = match names.iter().find(|record| record.primary.is_none()) {
            Some(primary) => self.describe(primary, &names),
            None => Primary { name: store.primary_name(own_name).await?, ..Primary::default() },
        };
        Ok((primary, !is_in_order))
    }

    /// Makes this name lead to this state. What the name had of another state is set aside for
    /// that one, unless this is the same state, which `has_moved` here or was written anew.
    async fn point_own_name(
        &self,
        transaction: &mut Transaction,
        identity: &str,
        has_moved: bool,
    ) -> Result<(), OpError> {
        let (name, names) = (&self.stack.name, transaction.names_of(identity).await?);
        let Some(own) = names.iter().find(|record| record.name == *name) else { return Ok(()) };
        let id_seed = match &own.state {
            Some(earlier) if earlier == identity => return Ok(()),
            Some(earlier) if own.primary.is_none() && !has_moved => {
                let aside = set_aside_name(name, earlier);
                tracing::warn!(
                    "{name} now has another state; the findings of the earlier one are kept as {aside}"
                );
                confirm_unlocked(transaction, name).await?;
                transaction.turn_to(&aside).await?;
                transaction.lead_to(earlier, &own.id_seed).await?;
                transaction.take_state_from(name, &self.context.actor).await?;
                transaction.take_graph_from(name).await?;
                transaction.take_alerts_from(name).await?;
                transaction.turn_to(name).await?;
                // A hold that was placed since the last scan may be meant for either.
                transaction.copy_holds_from(&aside).await?;
                new_id_seed()
            }
            _ => id_seed_as_primary(own),
        };
        Ok(transaction.lead_to(identity, &id_seed).await?)
    }

    /// Leaves the state with one primary name, and the transaction on that.
    async fn unite(&self, transaction: &mut Transaction, identity: &str) -> Result<(), OpError> {
        let names = transaction.names_of(identity).await?;
        let Some(chosen) = self.choose_among(&names) else { return Ok(()) };
        transaction.turn_to(&chosen.name).await?;
        transaction.lead_to(identity, &id_seed_as_primary(chosen)).await?;
        let mut formers: Vec<_> =
            names.iter().filter(|one| one.primary.is_none() && one.name != chosen.name).collect();
        // Of two findings of one drift the first goes on, and the channels know a configured stack's.
        formers.sort_by_key(|former| (self.kind_of(former) == NameKind::Folder, Reverse(former.scanned_at)));
        for former in formers {
            transaction.turn_to(&former.name).await?;
            confirm_unlocked(transaction, &former.name).await?;
            transaction.turn_to(&chosen.name).await?;
            transaction.take_state_from(&former.name, &self.context.actor).await?;
            // A second configured stack goes on alerting by its own routes.
            match self.kind_of(former) {
                NameKind::Configured | NameKind::ConfiguredElsewhere => {}
                NameKind::Folder => transaction.take_alerts_from(&former.name).await?,
                NameKind::Retired => {
                    transaction.take_alerts_from(&former.name).await?;
                    transaction.take_graph_from(&former.name).await?;
                }
            }
        }
        Ok(())
    }

    fn choose_among<'r>(&self, names: &'r [StackRecord]) -> Option<&'r StackRecord> {
        choose(names, &self.stack.name, |record| self.kind_of(record))
    }

    fn kind_of(&self, record: &StackRecord) -> NameKind {
        match record.name == self.stack.name {
            true if self.stack.is_configured() => NameKind::Configured,
            true => NameKind::Folder,
            false => self.context.kind_of(record),
        }
    }

    fn describe(&self, primary: &StackRecord, names: &[StackRecord]) -> Primary {
        let is_own = primary.name == self.stack.name;
        let listed = if is_own { None } else { self.context.listed_stack(&primary.name) };
        Primary {
            name: primary.name.clone(),
            identity: primary.state.clone().unwrap_or_default(),
            id_seed: primary.id_seed.clone(),
            other_names: names
                .iter()
                .map(|one| one.name.clone())
                .filter(|name| *name != self.stack.name)
                .collect(),
            has_the_say: !is_own && self.kind_of(primary) != NameKind::Folder,
            labels: listed.map(|stack| stack.labels).unwrap_or_default(),
        }
    }
}

fn identity(location: &str, lineage: &str) -> String {
    format!("{location}:{lineage}")
}

/// The findings that were made under an alias have gone to another name, and keep their IDs.
fn id_seed_as_primary(record: &StackRecord) -> String {
    if record.primary.is_some() { new_id_seed() } else { record.id_seed.clone() }
}

fn new_id_seed() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Rows are not moved from under a run that relies on them.
async fn confirm_unlocked(transaction: &mut Transaction, name: &str) -> Result<(), OpError> {
    match transaction.held_locks(false).await?.first() {
        Some(lock) => {
            Err(OpError::Busy(format!("{name} is locked for a {} by {}", lock.purpose, lock.holder)))
        }
        None => Ok(()),
    }
}
