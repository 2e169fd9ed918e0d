//! What all the cases of one pass look things up in. It is indexed once, so that judging one resource
//! never goes through all the others.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Memory, Observation, upgrade};
use crate::drift::path::AttributePath;
use crate::drift::rules::Siblings;
use crate::graph::address::Address;

pub(super) struct Shared<'a> {
    pub observation: &'a Observation<'a>,
    pub memory: &'a Memory,
    pub moved_everywhere: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// As the state has them, as they really are, and in other stacks.
    pub siblings: Siblings<'a>,
    /// The vacated baselines, as the siblings that they were.
    pub departed: Siblings<'a>,
    /// The vacated baselines by type, and by their ID as JSON. That may be sealed.
    pub vacated: BTreeMap<(&'a str, String), &'a Value>,
    /// For each block, the blocks that name it in `replace_triggered_by`, with the attributes that they name.
    pub triggers: BTreeMap<&'a Address, BTreeMap<&'a Address, Vec<&'a AttributePath>>>,
}

/// The baselines at addresses that the state no longer has, each with its type.
pub(super) fn vacated<'a>(observation: &Observation<'_>, memory: &'a Memory) -> Vec<(&'a str, Value)> {
    (memory.baselines.iter())
        .filter(|(address, _)| !observation.state.instances.contains_key(address))
        .filter_map(|(address, baseline)| Some((address.resource_type.as_str(), baseline.object()?)))
        .collect()
}

impl<'a> Shared<'a> {
    pub fn new(
        observation: &'a Observation<'a>,
        memory: &'a Memory,
        vacated: &'a [(&'a str, Value)],
    ) -> Shared<'a> {
        let rules = observation.knowledge.rules;
        let mut shared = Shared {
            observation,
            memory,
            moved_everywhere: upgrade::moved_everywhere(observation.sight),
            siblings: Siblings::new(rules, known_objects(observation)),
            departed: Siblings::new(rules, vacated.iter().map(|(of_type, object)| (*of_type, object))),
            vacated: BTreeMap::new(),
            triggers: BTreeMap::new(),
        };
        for (of_type, object) in vacated {
            shared.vacated.entry((*of_type, object["id"].to_string())).or_insert(object);
        }
        for (block, declaration) in &observation.code.declarations {
            for trigger in &declaration.replace_triggered_by {
                let triggered = shared.triggers.entry(&trigger.resource).or_default();
                triggered.entry(block).or_default().push(&trigger.attribute);
            }
        }
        shared
    }
}

fn known_objects<'a>(observation: &Observation<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let Observation { state, sight, neighbours, .. } = *observation;
    let own = state.managed().flat_map(move |(address, instance)| {
        let real = sight.seen.get(address).filter(|seen| seen.differs()).map(|seen| &seen.real);
        [&instance.attributes]
            .into_iter()
            .chain(real)
            .map(move |object| (address.resource_type.as_str(), object))
    });
    own.chain(neighbours.iter().map(|(of_type, object)| (of_type.as_str(), object)))
}
