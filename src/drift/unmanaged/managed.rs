//! What the watched states manage, and what the cloud's own services say that they made.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::index::{Index, Key, Label};
use super::kind::Kind;
use super::neighbours::Neighbours;
use crate::drift::estate::cloud::Location;
use crate::drift::model::unmanaged::Place;
use crate::drift::model::values::without_types;
use crate::drift::rules::Rules;
use crate::drift::rules::inventory::{Object, is_like};
use crate::graph::address::Address;
use crate::graph::state::State;

/// It keeps digests, and no value of any state.
#[derive(Default)]
pub struct Managed {
    /// By every plain top-level value, since only a list tells which of them make up an identity.
    resources: Index,
    pub(super) neighbours: Neighbours,
    owned: Index,
    /// Globs over types, each with where and why their owners are not known.
    unasked: Vec<(String, Label)>,
}

impl Managed {
    /// A tainted or a deposed object is still the state's to destroy, so it is managed too.
    pub fn add_state(&mut self, state: &State, locations: &BTreeMap<Address, Location>, rules: &Rules) {
        let mut by_type = BTreeMap::new();
        let deposed = state.deposed.iter().map(|(address, instance)| (address, instance));
        for (address, instance) in state.managed().chain(deposed) {
            let name = address.resource_type.as_str();
            let (kind, linked) =
                by_type.entry(name).or_insert_with(|| (Kind::of(name, rules), rules.inventory_beside(name)));
            let cloud = locations.get(address).map(|location| location.cloud.clone()).unwrap_or_default();
            // A deposed object may be what its successor has left behind in another region.
            let own = kind.cloud.map(|rule| rule.read_attributes(&instance.attributes)).unwrap_or_default();
            let label = Label {
                account: own.account.or(cloud.account),
                region: own.region.or(cloud.region),
                note: String::new(),
            };

            let values = [&instance.attributes, &instance.identity].into_iter().filter_map(Value::as_object);
            let keys = values.flatten().filter_map(|(name, value)| kind.key(name, value));
            self.resources.add(label.clone(), keys.chain([kind.any()]));
            if !linked.is_empty() {
                let attributes = without_types(&instance.attributes);
                let object = Object { is_caseless: kind.is_caseless, ..Object::of(&attributes) };
                for (placed, beside) in linked.iter().filter(|(_, beside)| !beside.exposed) {
                    self.neighbours.add(*placed, beside, &object, &label);
                }
            }
        }
    }

    /// `kind` is the service's name for the type, such as `AWS::S3::Bucket`. Names repeat from type to type.
    pub fn add_owned(&mut self, place: &Place, kind: &str, id: &str, reason: &str) {
        let noun = kind.rsplit(':').next().unwrap_or_default().to_lowercase();
        self.owned.add(Label::at(place, reason), [owned_key(kind, id), owned_key(&noun, id)]);
    }

    /// A service that makes objects of these types did not say which.
    pub fn add_unasked(&mut self, place: &Place, types: &[String], why: &str) {
        self.unasked.extend(types.iter().map(|glob| (glob.clone(), Label::at(place, why))));
    }

    /// Why no object of this type can be called unmanaged there. It may quote the cloud, so scrub it.
    pub fn unchecked(&self, resource_type: &str, place: &Place) -> Option<&str> {
        let found =
            self.unasked.iter().find(|(glob, label)| is_like(glob, resource_type) && label.is_at(place));
        found.map(|(_, label)| label.note.as_str())
    }

    /// Whether a resource of the object's own type manages it.
    pub(super) fn has(
        &self,
        kind: &Kind<'_>,
        identity: &Map<String, Value>,
        attributes: &Value,
        place: &Place,
    ) -> bool {
        let choice = |name: &str, value: &Value| Vec::from_iter(kind.key(name, value));
        let within =
            kind.listings.iter().flat_map(|listing| &listing.within).map(|name| (name, &attributes[name]));
        let telling = kind.telling(identity).into_iter().chain(within.filter(|(_, value)| !value.is_null()));
        let by_identity: Vec<_> = telling.map(|(name, value)| choice(name, value)).collect();
        let by_unique = kind.unique_attributes().flat_map(|name| choice(name, &attributes[name])).collect();
        let mut ways = vec![by_identity, vec![by_unique]];
        // A setting of a whole account or region has no identity but its place.
        if !identity.is_empty() && ways[0].is_empty() {
            ways.push(vec![vec![kind.any()]]);
        }
        ways.iter().any(|choices| self.resources.find(choices, place).is_some())
    }

    /// Which service made it.
    pub(super) fn owner(
        &self,
        kind: &Kind<'_>,
        identity: &Map<String, Value>,
        attributes: &Value,
        place: &Place,
    ) -> Option<&str> {
        let ids = kind.other_ids(identity, attributes);
        let mut keys = Vec::new();
        for name in kind.other_names() {
            keys.extend(ids.iter().map(|id| owned_key(&name, id)));
        }
        self.owned.find(&[keys], place)
    }
}

/// A URL's host depends on the endpoint that was asked, so only its path counts.
fn owned_key(kind: &str, id: &str) -> Key {
    let path =
        id.strip_prefix("https://").or(id.strip_prefix("http://")).and_then(|rest| rest.split_once('/'));
    Key::of((kind, path.map_or(id, |(_, path)| path)))
}
