//! What the watched states know of each other: where their objects are, and what they select on.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cloud::{Location, Providers, locate};
use super::selectors::occurrences::Label;
use super::selectors::{CodeSelectors, Selector, selectors_in};
use crate::drift::additions::claiming_types;
use crate::drift::audit::keys_of;
use crate::drift::rules::Rules;
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

/// What one state says that bears on others. It holds no secret.
#[derive(Clone, Default)]
pub struct Survey {
    /// Of each managed resource.
    pub locations: BTreeMap<Address, Location>,
    pub selectors: Vec<Selector>,
}

/// Another watched stack, as far as it bears on the drift at hand.
#[derive(Clone, Default)]
pub struct Neighbour {
    pub resources: BTreeMap<Address, (Location, Value)>,
    pub selectors: Vec<Selector>,
    /// By its drifted resources, as its last scan saw them.
    pub selected_by_hand: Vec<Selector>,
    /// Where the wanted labels stand in its state or scripts. It is known only if the state was just read.
    pub occurrences: BTreeMap<Label, String>,
    /// A deploy was under way that may have made a child which the state still lacks. It is asked only before a new addition.
    pub is_deploying: bool,
}

/// By the stack's name.
pub type Neighbours = BTreeMap<String, Neighbour>;

/// The resources of other stacks that can bear on some drift.
pub struct Wanted<'a> {
    /// Of possible siblings, and of what may manage a child.
    pub types: BTreeSet<&'a str>,
    /// Of the objects that drifted.
    pub ids: BTreeSet<&'a str>,
    /// What is about to be reverted.
    pub labels: BTreeSet<Label>,
}

/// Each managed resource with the digest of each key by which audit events name it.
pub fn key_digests(state: &State, knowledge: &Knowledge<'_>) -> BTreeSet<(Address, String)> {
    let mut digests = BTreeSet::new();
    for (address, instance) in state.managed() {
        for key in keys_of(address, &instance.attributes, knowledge.rules) {
            digests.insert((address.clone(), key_digest(&key, knowledge.key)));
        }
    }
    digests
}

/// A key is never stored as it is: a name or an ID can be a secret.
pub fn key_digest(key: &str, digest_key: &DigestKey) -> String {
    digest_key.digest(&format!("audit key {key}"))
}

impl<'a> Wanted<'a> {
    pub fn by(drifted: &BTreeSet<Address>, survey: &'a Survey, rules: &'a Rules) -> Wanted<'a> {
        let types: BTreeSet<&str> = drifted.iter().map(|address| address.resource_type.as_str()).collect();
        Wanted {
            types: (types.iter().flat_map(|parent| rules.sibling_types(parent)))
                .chain(types.iter().flat_map(|parent| claiming_types(parent, rules)))
                .collect(),
            ids: drifted
                .iter()
                .filter_map(|address| survey.locations.get(address)?.cloud.id.as_deref())
                .collect(),
            labels: BTreeSet::new(),
        }
    }
}

impl Neighbour {
    pub fn of(mut state: State, survey: Survey, wanted: &Wanted<'_>) -> Neighbour {
        let located = survey.locations.into_iter().filter(|(address, location)| {
            wanted.types.contains(address.resource_type.as_str())
                || location.cloud.id.as_deref().is_some_and(|id| wanted.ids.contains(id))
        });
        let resources = located.filter_map(|(address, location)| {
            let values = state.instances.remove(&address)?.attributes;
            Some((address, (location, values)))
        });
        Neighbour { resources: resources.collect(), selectors: survey.selectors, ..Neighbour::default() }
    }
}

impl Survey {
    /// The objects that have another address than in `earlier`, which gives each address's ID: from, and to.
    pub fn moves_since(&self, earlier: &BTreeMap<Address, String>) -> Vec<(Address, Address)> {
        let id_at = |address: &Address| self.locations.get(address)?.cloud.id.as_ref();
        let left = earlier.iter().filter(|(address, id)| id_at(address) != Some(id));
        let left: BTreeMap<&String, Vec<&Address>> =
            left.fold(BTreeMap::new(), |mut by_id, (address, id)| {
                by_id.entry(id).or_default().push(address);
                by_id
            });
        let came = self.locations.keys().filter(|address| earlier.get(address) != id_at(address));
        let moves = came.filter_map(|to| {
            let is_same_type = |from: &&&Address| {
                from.resource_type.trim_end_matches("_v1") == to.resource_type.trim_end_matches("_v1")
            };
            Some(((*left.get(id_at(to)?)?.iter().find(is_same_type)?).clone(), to.clone()))
        });
        moves.collect()
    }

    /// `knowledge` has learnt the state's secrets.
    pub fn of(
        state: &State,
        providers: &Providers,
        code: &CodeSelectors,
        knowledge: &Knowledge<'_>,
    ) -> Survey {
        let objects = state.instances.iter().map(|(address, instance)| (address, &instance.attributes));
        let mut selectors = selectors_in(objects, knowledge);
        selectors.extend(code.selectors(state, knowledge));
        Survey { locations: locate(state, providers, knowledge), selectors }
    }
}
