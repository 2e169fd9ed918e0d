//! The resources of a state that name an object. A type is indexed only once it is asked for.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;
use crate::graph::address::Address;
use crate::graph::state::State;

/// Where an object has what others call it by.
const NAMES: [&str; 7] =
    ["/id", "/arn", "/name", "/path", "/self_link", "/metadata/0/name", "/object/metadata/name"];

pub(super) struct Referrers<'a>(BTreeMap<&'a str, OfType<'a>>);

#[derive(Default)]
struct OfType<'a> {
    all: Vec<(&'a Address, &'a Value)>,
    by_text: OnceCell<BTreeMap<String, Vec<usize>>>,
}

impl<'a> Referrers<'a> {
    pub fn in_state(state: &'a State) -> Referrers<'a> {
        let mut by_type: BTreeMap<&str, OfType<'_>> = BTreeMap::new();
        for (address, instance) in state.managed() {
            by_type.entry(&address.resource_type).or_default().all.push((address, &instance.attributes));
        }
        Referrers(by_type)
    }

    /// Those of the wanted types that name `object`, each with its values.
    pub fn of(&self, object: &Value, is_wanted: impl Fn(&str) -> bool) -> Vec<(&'a Address, &'a Value)> {
        let mut found = Vec::new();
        for (_, of_type) in self.0.iter().filter(|(name, _)| is_wanted(name)) {
            let by_text = of_type.by_text.get_or_init(|| index(&of_type.all));
            let positions: BTreeSet<&usize> =
                names(object).filter_map(|name| by_text.get(name)).flatten().collect();
            found.extend(positions.into_iter().map(|position| of_type.all[*position]));
        }
        found
    }
}

/// Whether `referrer` names `object`.
pub(super) fn refers_to(referrer: &Value, object: &Value) -> bool {
    let texts = texts(referrer);
    names(object).any(|name| texts.contains(name))
}

fn index(all: &[(&Address, &Value)]) -> BTreeMap<String, Vec<usize>> {
    let mut by_text: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (position, (_, values)) in all.iter().enumerate() {
        texts(values).into_iter().for_each(|text| by_text.entry(text.to_owned()).or_default().push(position));
    }
    by_text
}

fn names(object: &Value) -> impl Iterator<Item = &str> {
    NAMES.iter().filter_map(|pointer| object.pointer(pointer)?.as_str()).filter(|name| !name.is_empty())
}

/// Each text, and its parts, as `table/orders` names the table `orders`.
fn texts(values: &Value) -> BTreeSet<&str> {
    let all = leaves(&AttributePath::default(), values).into_iter().filter_map(|(_, leaf)| leaf.as_str());
    all.flat_map(|text| text.split(['/', ':']).chain([text])).collect()
}
