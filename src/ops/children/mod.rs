//! Listing what hangs on managed objects and shows in no plan. Trouble makes a list unchecked, and never fails.

mod denials;
mod ways;

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use serde_json::Value;

use self::ways::{Lister, Outcome};
use super::stack::OpenStack;
use crate::drift::additions::Claims;
use crate::drift::model::addition::Children;
use crate::drift::rules::child::ChildRule;
use crate::engine::listing::Session;
use crate::graph::address::Address;
use crate::graph::state::State;

/// The session paces the calls. This only keeps it busy while answers are on their way.
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct ListedChildren {
    /// One entry for each kind that the parent has.
    pub of: BTreeMap<Address, Vec<Children>>,
    pub calls: BTreeMap<Address, u64>,
}

/// One kind of one parent.
struct Wanted<'a> {
    address: &'a Address,
    parent: &'a Value,
    rule: &'a ChildRule,
}

/// The children of an object that no state has. `address` gives its type.
pub async fn children_of_object(
    stack: &OpenStack<'_>,
    session: &Session,
    address: &Address,
    parent: &Value,
) -> Vec<Children> {
    let rules = &stack.context.config.rules;
    let lister = Lister::new(session.clone(), rules, Claims::of(rules, std::iter::empty()));
    let mut all = Vec::new();
    for rule in rules.children(&address.resource_type) {
        let Outcome { found, error, .. } = lister.list(&Wanted { address, parent, rule }).await;
        let unchecked = error.map(|error| stack.safe_text(&error));
        all.push(Children { kind: rule.kind.clone(), found, unchecked });
    }
    all
}

/// `parents` are addresses in the state, with their real objects.
pub async fn list_children(
    stack: &mut OpenStack<'_>,
    state: &State,
    parents: &[(&Address, &Value)],
) -> ListedChildren {
    let rules = &stack.context.config.rules;
    let mut by_provider: BTreeMap<&str, Vec<Wanted<'_>>> = BTreeMap::new();
    for &(address, parent) in parents {
        let Some(instance) = state.instances.get(address) else { continue };
        for rule in rules.children(&address.resource_type) {
            by_provider.entry(&instance.provider).or_default().push(Wanted { address, parent, rule });
        }
    }

    let mut listed = ListedChildren::default();
    for (provider, wanted) in by_provider {
        let outcomes: Vec<Outcome> = match stack.session(state, provider).await {
            Ok(session) => {
                let beside = state.managed().filter(|(_, instance)| instance.provider == provider);
                let beside = beside.map(|(address, it)| ((), address.resource_type.as_str(), &it.attributes));
                let lister = Lister::new(session, rules, Claims::of(rules, beside));
                let lists: Vec<_> = wanted.iter().map(|one| lister.list(one)).collect();
                stream::iter(lists).buffered(AT_ONCE).collect().await
            }
            Err(error) => wanted.iter().map(|_| Outcome::failed(error.clone())).collect(),
        };
        for (Wanted { address, rule, .. }, Outcome { found, error, calls }) in
            wanted.into_iter().zip(outcomes)
        {
            let unchecked = error.map(|error| stack.safe_text(&error));
            listed.of.entry(address.clone()).or_default().push(Children {
                kind: rule.kind.clone(),
                found,
                unchecked,
            });
            *listed.calls.entry(address.clone()).or_default() += calls;
        }
    }
    listed
}
