mod by_hand;
mod recorded;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::drift::estate::cloud::{Providers, locate};
use crate::drift::judge::tests::RULES;
use crate::drift::secrets::DigestKey;
use crate::graph::state::State;

const ACCOUNT: &str = "123456789012";

/// One run over one account.
struct Run {
    rules: Rules,
    key: DigestKey,
    states: Vec<State>,
    managed: Managed,
    place: Place,
}

impl Run {
    fn new() -> Run {
        Run::under(RULES.clone())
    }

    fn with_rules(text: &str) -> Run {
        Run::under(Rules::new(vec![("own.toml".into(), toml::from_str(text).unwrap())]).unwrap())
    }

    fn under(rules: Rules) -> Run {
        let place =
            Place { provider: "aws".into(), account: ACCOUNT.into(), region: Some("us-east-1".into()) };
        Run { rules, key: DigestKey::new("key"), states: Vec::new(), managed: Managed::default(), place }
    }

    fn watching(mut self, state: &str) -> Run {
        let state = State::parse(state).unwrap();
        let locations = locate(&state, &Providers::default(), &Knowledge::new(&self.rules, &self.key));
        self.managed.add_state(&state, &locations, &self.rules);
        self.states.push(state);
        self
    }

    /// With a state that has this one resource.
    fn managing(self, resource_type: &str, attributes: Value) -> Run {
        self.watching(&state_with("managed", resource_type, json!({ "attributes": attributes })))
    }

    /// The standings in the order given, from objects judged in the order that the rules ask for.
    fn judge(&self, objects: &[Listed]) -> Vec<Standing> {
        let mut knowledge = Knowledge::new(&self.rules, &self.key);
        self.states.iter().for_each(|state| knowledge.learn_state(state));
        let mut queue: Vec<_> = objects.iter().enumerate().collect();
        queue.sort_by_cached_key(|(_, listed)| how_to_list(&listed.resource_type, &self.rules).order);
        let (mut seen, mut standings) = (Seen::default(), BTreeMap::new());
        for (position, listed) in queue {
            let is_global = how_to_list(&listed.resource_type, &self.rules).is_global;
            let place =
                Place { region: self.place.region.clone().filter(|_| !is_global), ..self.place.clone() };
            standings.insert(position, standing(listed, &place, &self.managed, &mut seen, &knowledge));
        }
        standings.into_values().collect()
    }

    fn says(&self, objects: &[Listed]) -> String {
        Vec::from_iter(self.judge(objects).iter().map(word)).join(" ")
    }

    fn sighting(&self, listed: Listed) -> Sighting {
        match self.judge(&[listed]).remove(0) {
            Standing::Unmanaged(sighting) => *sighting,
            Standing::Managed => panic!("it is managed"),
        }
    }
}

fn state_with(mode: &str, resource_type: &str, instance: Value) -> String {
    let resource = json!({ "mode": mode, "type": resource_type, "name": "it", "instances": [instance] });
    json!({ "version": 4, "resources": [resource] }).to_string()
}

/// An object whose identity is those of its attributes that `identity` names.
fn object(resource_type: &str, identity: &str, attributes: Value) -> Listed {
    let identity: Map<_, _> =
        identity.split(' ').map(|name| (name.to_owned(), attributes[name].clone())).collect();
    let name = identity.values().find_map(Value::as_str).unwrap().to_owned();
    Listed { resource_type: resource_type.into(), identity, name, attributes }
}

fn word(standing: &Standing) -> String {
    match standing {
        Standing::Managed => "managed".into(),
        Standing::Unmanaged(sighting) => match sighting.severity {
            None => "hidden".into(),
            Some(severity) => {
                format!("{severity:?}{}", if sighting.exposes { "!" } else { "" }).to_lowercase()
            }
        },
    }
}
