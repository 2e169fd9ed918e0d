//! Names that have holds or findings, and whose state is not known: one that was held before its first scan,
//! one whose state is committed with its code, or one that was last scanned before states had identities.

use std::collections::BTreeMap;

use super::primary::NameKind;
use super::{Identified, Naming, identity};
use crate::drift::model::hold::Hold;
use crate::drift::secrets::Secrets;
use crate::engine::terragrunt::is_unit;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::catalog::names::{name_by_folder, stack_of};
use crate::ops::stack::opening::Access;
use crate::store::caches::Cache;
use crate::store::names::{IN_OWN_COPY, StackRecord};

/// Release 0.1.0 left this: the holds that a configured stack had copied from its folder's name.
const HOLDS_COPIED: Cache<Vec<Hold>> = Cache::named("holds taken over");

impl Naming<'_> {
    /// Identifies those that lead to this state. Gives those that may, whose holds must count all the same.
    pub(super) async fn recognize_other_names(
        &self,
        read: &Identified<'_>,
        is_new_here: bool,
    ) -> Result<Vec<String>, OpError> {
        let store = &self.context.store;
        let (mut doubtful, mut out_of_reach) = (Vec::new(), Vec::new());
        for other in store.unidentified(&read.state.lineage).await? {
            if other.name == self.stack.name {
                continue;
            }
            let (kind, holds) = (self.context.kind_of(&other), store.holds(Some(&other.name)).await?);
            let covers = |hold: &Hold| read.state.managed().any(|(address, _)| hold.address.matches(address));
            let is_held = holds.iter().any(covers);
            if other.state.is_some() {
                // Its state is committed, so any checkout has a copy of it. Only a rename makes it this one.
                let is_renamed = kind == NameKind::Retired && read.location.ends_with(IN_OWN_COPY);
                if (is_held || (is_renamed && is_new_here)) && self.has_the_objects_of(&other, read).await? {
                    match is_renamed {
                        true => store.identify(&other, &read.identity).await?,
                        false => doubtful.push(other.name),
                    }
                }
                continue;
            }
            // A configured stack is identified by its own next scan, which is soon enough for its findings.
            let is_worth_opening = match kind {
                NameKind::Configured => is_held || (is_new_here && !self.stack.is_configured()),
                _ => is_new_here,
            };
            if !is_worth_opening {
                continue;
            }
            match self.location_behind(&other, kind, read).await {
                Some(location) if location == read.location => {
                    self.drop_copied_holds(&other.name, &holds).await?;
                    store.identify(&other, &read.identity).await?;
                }
                Some(_) if other.lineage.is_empty() => {}
                Some(location) => store.identify(&other, &identity(&location, &other.lineage)).await?,
                None if !self.has_the_objects_of(&other, read).await? => {}
                None => match kind {
                    NameKind::Configured => doubtful.push(other.name),
                    NameKind::ConfiguredElsewhere => out_of_reach.push(other),
                    NameKind::Folder | NameKind::Retired => store.identify(&other, &read.identity).await?,
                },
            }
        }
        // Two configured stacks with the same objects may be copies, and nothing here tells which this is.
        match &out_of_reach[..] {
            [only] => store.identify(only, &read.identity).await?,
            _ => doubtful.extend(out_of_reach.into_iter().map(|other| other.name)),
        }
        Ok(doubtful)
    }

    /// Where that name's state is stored. None if its folder or its settings are not to be had.
    async fn location_behind(
        &self,
        other: &StackRecord,
        kind: NameKind,
        read: &Identified<'_>,
    ) -> Option<String> {
        let own_folder = self.stack.path.canonicalize().ok().filter(|_| self.stack.git.is_none());
        if !other.lineage.is_empty()
            && own_folder.is_some_and(|folder| name_by_folder(&folder, &self.root.workspace) == other.name)
        {
            return Some(read.location.clone());
        }
        let stack = match kind {
            NameKind::Configured => self.context.pinned(&self.context.listed_stack(&other.name)?).await,
            // Opening a unit runs its hooks, and nobody has asked for that folder.
            NameKind::Folder => stack_of(other).filter(|stack| !is_unit(&stack.path))?,
            NameKind::ConfiguredElsewhere | NameKind::Retired => return None,
        };
        let root = self.context.open_root(&stack, Access::Read, &mut Secrets::default()).await.ok()?;
        Some(self.context.location_of(&stack, &root))
    }

    /// Whether most of what was last stored under that name is in this state: unchanged, or with the same
    /// ID and lineage. A lineage alone proves nothing, since a copy keeps it and a migration may not.
    pub(super) async fn has_the_objects_of(
        &self,
        other: &StackRecord,
        read: &Identified<'_>,
    ) -> Result<bool, OpError> {
        let store = &self.context.store;
        let stored = store.digests(&other.name).await?;
        let baselines = match other.lineage == read.state.lineage {
            true => store.memory(&other.name).await?.baselines,
            false => BTreeMap::new(),
        };
        let has_same_id = |address: &Address| {
            let (earlier, now) =
                (baselines.get(address)?.object()?, &read.state.instances.get(address)?.attributes);
            let is_same =
                |name: &str| earlier[name] == now[name] || earlier[name] == self.context.key.seal(&now[name]);
            Some(!now["id"].is_null() && is_same("id") && is_same("arn"))
        };
        let is_here = |(address, digest): &(&Address, &String)| {
            read.digests.get(*address) == Some(*digest) || has_same_id(address) == Some(true)
        };
        Ok(stored.iter().filter(is_here).count() * 2 > stored.len())
    }

    /// The copy may have been released since, and the original must not bring it back.
    async fn drop_copied_holds(&self, other: &str, holds: &[Hold]) -> Result<(), OpError> {
        let store = &self.context.store;
        let copied: Vec<Hold> = store.cached(&self.stack.name, HOLDS_COPIED).await?.unwrap_or_default();
        for hold in holds.iter().filter(|hold| copied.contains(hold)) {
            self.context.release(other, &hold.address).await?;
        }
        Ok(())
    }
}
