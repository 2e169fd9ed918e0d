//! Who else manages a drifted object, or one key of it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::Case;
use crate::drift::compare::Delta;
use crate::drift::estate::cloud::{Location, provider_of};
use crate::drift::model::evidence::Evidence;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::rules::rating::tag_key;
use crate::drift::secrets::holds_seal;

impl Case<'_> {
    pub fn location(&self) -> Option<&Location> {
        self.stack.input.survey.locations.get(self.stored_at)
    }

    /// Whether a name means the same to the resource at this position of `stack.managed`, if that is known.
    pub fn is_beside(&self, position: usize) -> Option<bool> {
        self.location()?.is_same_place(self.stack.managed[position].location?)
    }

    /// The difference is at a key that another resource manages, and that this one's code leaves alone.
    pub fn is_anothers_key(&self, delta: &Delta) -> bool {
        let is_certain =
            |(position, by_name): &(usize, bool)| !by_name || self.is_beside(*position) == Some(true);
        let code = self.deploy.as_ref().map_or(&self.state, |plan| &plan.after);
        self.owners_of_key(delta).iter().any(is_certain) && self.comparer.value_at(code, delta).is_null()
    }

    /// The other resources that manage this object, or may manage a key that drifted.
    pub fn other_owners(&self, drift: &[Evidence]) -> Vec<String> {
        let of_keys = drift.iter().flat_map(|evidence| self.owners_of_key(&evidence.delta));
        let of_keys =
            of_keys.filter(|(position, by_name)| !by_name || self.is_beside(*position) != Some(false));
        let id = self.location().and_then(|location| location.cloud.id.as_deref());
        let namesakes = id.and_then(|id| self.stack.by_id.get(id)).into_iter().flatten().copied();
        let of_object = namesakes.filter(|position| self.is_same_object(*position, drift));
        let owners = of_keys.map(|(position, _)| position).chain(of_object).map(|at| &self.stack.managed[at]);
        let others = owners.filter(|owner| owner.stack.is_some() || owner.address != self.stored_at);
        Vec::from_iter(others.map(|owner| owner.address.in_stack(owner.stack)).collect::<BTreeSet<_>>())
    }

    fn owners_of_key(&self, delta: &Delta) -> Vec<(usize, bool)> {
        let key = match (delta.element, delta.path.0.last()) {
            (true, _) => ["key", "name"].into_iter().find_map(|field| delta.subject()[field].as_str()),
            (false, Some(Step::Key(key))) => Some(key.as_str()),
            (false, _) => None,
        };
        let parent = (self.address.resource_type.as_str(), &*self.real);
        let owners =
            key.map(|key| self.view.rules.owners_of_key(parent, &delta.path, key, &self.stack.siblings));
        owners.unwrap_or_default()
    }

    /// For a resource with the same ID, which can be a mere name, as a permission's is within its function.
    fn is_same_object(&self, position: usize, drift: &[Evidence]) -> bool {
        let other = &self.stack.managed[position];
        // A connection and its accepter are two types for one object, with one set of tags.
        let shares_tags = || {
            let is_shared = |evidence: &Evidence| {
                tag_key(&evidence.delta).is_some()
                    && other.values.get(evidence.delta.path.attribute()).is_some()
            };
            provider_of(other.address) == provider_of(self.address) && drift.iter().all(is_shared)
        };
        let cloud = self.stack.input.knowledge.rules.cloud(provider_of(self.address));
        let (own_type, other_type) = (&self.address.resource_type, &other.address.resource_type);
        let is_same_type =
            own_type == other_type || cloud.is_some_and(|cloud| cloud.are_synonyms(own_type, other_type));
        match (self.is_beside(position), cloud.and_then(|cloud| cloud.are_one(&self.real, other.values))) {
            (Some(false), _) | (_, Some(false)) | (None, None) => false,
            (_, Some(true)) => is_same_type || shares_tags(),
            (Some(true), None) => is_same_type && self.agrees_with(other.values, drift),
        }
    }

    /// In their ARN, or else in every text that both have, the drift aside.
    fn agrees_with(&self, other: &Value, drift: &[Evidence]) -> bool {
        let agrees = |name: &str| {
            let (own, theirs) = text_at(&self.real, name).zip(text_at(other, name))?;
            Some(own == theirs || holds_seal(&theirs.into()) || self.view.hides(&AttributePath::of(name)))
        };
        let is_left_out = |name: &str| {
            drift.iter().any(|evidence| evidence.delta.path.attribute() == name)
                || self.view.rules.noise(&AttributePath::of(name)).is_some()
        };
        let mut names = self.real.as_object().into_iter().flatten().map(|(name, _)| name);
        agrees("arn").unwrap_or_else(|| names.all(|name| is_left_out(name) || agrees(name) != Some(false)))
    }
}

fn text_at<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str().filter(|text| !text.is_empty())
}
