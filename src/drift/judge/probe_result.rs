//! What the probes saw: state against real, gathered from one plan or several.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::drift::compare::Comparer;
use crate::drift::model::addition::Children;
use crate::drift::model::packed::Packed;
use crate::drift::model::values::KeyPaths;
use crate::drift::plan::configuration::Configuration;
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::view::Knowledge;
use crate::graph::address::Address;

#[derive(Default)]
pub struct ProbeResult {
    /// By the address in the state. It holds what was refreshed, and nothing else.
    pub seen: BTreeMap<Address, ProbedResource>,
    /// What the data sources read, where a probe read them; else what the state has.
    pub data: BTreeMap<Address, Value>,
    pub configuration: Configuration,
    /// By their parent's address in the state, where they were listed.
    pub children: BTreeMap<Address, Vec<Children>>,
}

pub struct ProbedResource {
    /// The address in the code: another one while a move is not deployed.
    pub address: Address,
    /// Null when the object is gone.
    pub real: Value,
    pub sensitive: KeyPaths,
    /// Set for a missing file that a deploy would have written on another machine.
    pub elsewhere: Option<Elsewhere>,
    /// For a missing object with a lifetime: a time before which it did not exist, if one is known.
    pub made_after: Option<DateTime<Utc>>,
    /// Absent when the state equals real.
    stored: Option<Packed>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Elsewhere {
    /// driftd made the checkout itself.
    Certainly,
    UnlessSeenHere,
}

impl ProbedResource {
    /// The state's object, in the provider's present schema.
    pub fn state(&self) -> Cow<'_, Value> {
        self.stored.as_ref().map_or(Cow::Borrowed(&self.real), Packed::open)
    }

    pub fn differs(&self) -> bool {
        self.stored.is_some()
    }
}

impl ProbeResult {
    /// Whether a resource really differs from one probe to the other, noise aside.
    pub fn differs_from(&self, other: &ProbeResult, stored_at: &Address, knowledge: &Knowledge<'_>) -> bool {
        self.seen.get(stored_at).zip(other.seen.get(stored_at)).is_none_or(|(own, other)| {
            let view = knowledge.view(&own.address, &own.sensitive, &[]);
            // Whether a key reads as the resource's own depends on the provider's defaults in that plan.
            let [own, other] = [own, other].map(|seen| view.fold(&seen.real, None));
            !Comparer::new(&view).compare(&own, &other).deltas.is_empty()
        })
    }

    /// Takes in a plan that refreshed `targeted`, and returns those of them that it says nothing about.
    /// A plan lists untargeted resources too, unrefreshed, and they must not pass for clean.
    pub fn add(&mut self, mut plan: Plan, targeted: &BTreeSet<Address>) -> Vec<Address> {
        let moved_to: BTreeMap<Address, Address> =
            plan.moves().map(|(from, to)| (from.clone(), to.clone())).collect();
        let moved_from: BTreeMap<&Address, &Address> = moved_to.iter().map(|(from, to)| (to, from)).collect();
        for (address, change) in plan.drift {
            let mut sensitive = change.movement.sensitive;
            if let Some(object) = plan.objects.get(&address) {
                sensitive.include(&object.sensitive);
            }
            let real = if change.movement.action == PlannedAction::Delete {
                Value::Null
            } else {
                change.movement.after
            };
            let stored = Some(change.movement.before).filter(|stored| *stored != real).map(Packed::of);
            let stored_at = moved_from.get(&address).copied().unwrap_or(&address).clone();
            self.seen.insert(
                stored_at,
                ProbedResource { address, real, sensitive, elsewhere: None, made_after: None, stored },
            );
        }
        let mut unseen = Vec::new();
        for stored_at in targeted {
            let address = moved_to.get(stored_at).unwrap_or(stored_at).clone();
            // Terraform's normal plan does not refresh what it is about to forget.
            let is_forgotten = plan
                .changes
                .get(&address)
                .is_some_and(|change| change.movement.action == PlannedAction::Forget);
            match plan.objects.remove(&address) {
                _ if self.seen.contains_key(stored_at) => {}
                Some(object) if !is_forgotten => {
                    let seen = ProbedResource {
                        address,
                        real: object.values,
                        sensitive: object.sensitive,
                        elsewhere: None,
                        made_after: None,
                        stored: None,
                    };
                    self.seen.insert(stored_at.clone(), seen);
                }
                _ => unseen.push(stored_at.clone()),
            }
        }
        let data = plan.objects.into_iter().filter(|(address, _)| !address.is_managed());
        self.data.extend(data.map(|(address, object)| (address, object.values)));
        self.configuration = plan.configuration;
        unseen
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::{KEY, RULES};
    use crate::drift::plan::Object;

    #[test]
    fn a_tag_has_not_moved_for_reading_as_a_default_in_only_one_probe() {
        let address: Address = "aws_sqs_queue.jobs".parse().unwrap();
        let probe = |own: Value, source: &str| {
            let values = json!({ "tags": own, "tags_all": { "Source": source } });
            let object = Object { values, ..Object::default() };
            let mut probed = ProbeResult::default();
            probed.add(
                Plan { objects: [(address.clone(), object)].into(), ..Plan::default() },
                &[address.clone()].into(),
            );
            probed
        };
        let differs =
            |other| probe(json!({}), "/ci").differs_from(&other, &address, &Knowledge::new(&RULES, &KEY));
        assert!(!differs(probe(json!({ "Source": "/ci" }), "/ci")));
        assert!(differs(probe(json!({ "Source": "edited" }), "edited")));
    }
}
