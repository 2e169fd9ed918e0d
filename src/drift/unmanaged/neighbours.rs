//! The objects that a rule may look for `beside` another.

use super::index::{Index, Key, Label};
use crate::drift::model::unmanaged::Place;
use crate::drift::rules::inventory::{Beside, Object, PlacedRule};

#[derive(Default)]
pub struct Neighbours(Index);

impl Neighbours {
    /// Keeps what one rule will ask of this object.
    pub fn add(&mut self, placed: PlacedRule<'_>, beside: &Beside, object: &Object<'_>, label: &Label) {
        let Some(list) = &beside.each else { return self.add_whole(placed, beside, object, label) };
        for alone in object.split_at(list) {
            self.add_whole(placed, beside, &Object { attributes: &alone, ..*object }, label);
        }
    }

    fn add_whole(&mut self, placed: PlacedRule<'_>, beside: &Beside, object: &Object<'_>, label: &Label) {
        if !object.has_all(&beside.when) {
            return;
        }
        let mut keys = Vec::new();
        for (field, (_, templates)) in beside.matching.iter().chain(beside.match_if_set.iter()).enumerate() {
            let values = templates.iter().flat_map(|template| object.fill(template));
            keys.extend(values.map(|value| key(placed, field, &value)));
        }
        let region = label.region.clone().filter(|_| !beside.any_region);
        self.0.add(Label { region, ..label.clone() }, keys);
    }

    /// The note of the neighbour that the rule looks for.
    pub fn find(
        &self,
        placed: PlacedRule<'_>,
        beside: &Beside,
        object: &Object<'_>,
        place: &Place,
    ) -> Option<&str> {
        let mut choices = Vec::new();
        for (field, (path, _)) in beside.matching.iter().chain(beside.match_if_set.iter()).enumerate() {
            let values = object.texts(path).into_iter().filter(|value| !value.is_empty());
            let keys: Vec<Key> = values.map(|value| key(placed, field, &value)).collect();
            if !keys.is_empty() || field < beside.matching.len() {
                choices.push(keys);
            }
        }
        self.0.find(&choices, place)
    }
}

fn key(placed: PlacedRule<'_>, field: usize, value: &str) -> Key {
    Key::of((placed.id(), field, value.to_lowercase()))
}
