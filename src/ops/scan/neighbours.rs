//! Other watched stacks, whose resources can explain an echo in this one.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde_json::Value;

use crate::config::stack::Stack;
use crate::drift::judge::parentless_siblings;
use crate::drift::secrets::Secrets;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::session::Session;
use crate::ops::session::opening::Access;

/// Resources by stack.
type Elsewhere = BTreeMap<String, Vec<(Address, Value)>>;

impl Session<'_> {
    /// Possible siblings of `parent_types` in other stacks. Those stacks may have been deployed since
    /// their last scan, so before a new alarm is raised, their states are read `afresh`.
    pub(super) async fn neighbours(
        &self,
        parent_types: &BTreeSet<String>,
        afresh: bool,
    ) -> Result<Vec<(String, Value)>, OpError> {
        let rules = self.knowledge.rules;
        let sibling_types = parent_types.iter().flat_map(|parent| rules.sibling_types(parent));
        let types: BTreeSet<&str> = sibling_types.chain(parent_types.iter().map(String::as_str)).collect();
        let mut elsewhere = Elsewhere::new();
        for resource_type in &types {
            for (stack, address, values) in
                self.context.store.resources_elsewhere(&self.stack.name, resource_type).await?
            {
                elsewhere.entry(stack).or_default().push((address, values));
            }
        }
        if afresh {
            let all = self.context.listed_stacks();
            let others = all.iter().filter(|other| other.name != self.stack.name);
            let reads: Vec<_> = others.map(|other| self.read_neighbour(other, &types)).collect();
            elsewhere.extend(join_all(reads).await.into_iter().flatten());
        }
        Ok(elsewhere.values().flat_map(|resources| parentless_siblings(resources, rules)).collect())
    }

    /// A stack that cannot be read is reported by its own scan.
    async fn read_neighbour(
        &self,
        other: &Stack,
        types: &BTreeSet<&str>,
    ) -> Option<(String, Vec<(Address, Value)>)> {
        let mut root = self.context.open_root(other, Access::Read, &mut Secrets::default()).await.ok()?;
        let instances = root.read_state().await.ok()?.instances.into_iter();
        let wanted = instances
            .filter(|(address, _)| address.is_managed() && types.contains(address.resource_type.as_str()));
        Some((other.name.clone(), wanted.map(|(address, instance)| (address, instance.attributes)).collect()))
    }
}
