//! Finds the objects that have some values, and keeps none of those values.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::drift::model::unmanaged::Place;

/// The digest of a value, together with what it is the value of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key([u32; 3]);

/// Sixteen bytes for each value, and four for each object.
#[derive(Default)]
pub struct Index {
    /// Each key, with the number of an object that has it.
    keys: BTreeSet<(Key, u32)>,
    /// For each object, its place in `labels`. Many objects share one.
    objects: Vec<u32>,
    labels: Vec<Label>,
    label_numbers: HashMap<Label, u32>,
}

/// Where an object is, and what is to be said of it. What is not known matches any place.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub account: Option<String>,
    pub region: Option<String>,
    pub note: String,
}

impl Key {
    pub fn of(value: impl Hash) -> Key {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let first = hasher.finish();
        hasher.write_u8(0);
        Key([first as u32, (first >> 32) as u32, hasher.finish() as u32])
    }
}

impl Label {
    pub fn at(place: &Place, note: &str) -> Label {
        Label { account: Some(place.account.clone()), region: place.region.clone(), note: note.to_owned() }
    }

    pub fn is_at(&self, place: &Place) -> bool {
        self.account.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(&place.account))
            && self.region.as_ref().zip(place.region.as_ref()).is_none_or(|(own, other)| own == other)
    }
}

impl Index {
    pub fn add(&mut self, label: Label, keys: impl IntoIterator<Item = Key>) {
        let object = self.objects.len() as u32;
        self.keys.extend(keys.into_iter().map(|key| (key, object)));
        let number = self.label_numbers.entry(label).or_insert_with_key(|label| {
            self.labels.push(label.clone());
            self.labels.len() as u32 - 1
        });
        self.objects.push(*number);
    }

    /// The note of an object at `place` that has a key out of each of the `choices`.
    ///
    /// Each choice in turn skips to its next object, so that a value which thousands share costs no more than
    /// the rarest value does.
    pub fn find(&self, choices: &[Vec<Key>], place: &Place) -> Option<&str> {
        if choices.is_empty() {
            return None;
        }
        let mut candidate = 0;
        loop {
            let before = candidate;
            for keys in choices {
                candidate = keys.iter().filter_map(|key| self.next_with(*key, candidate)).min()?;
            }
            if candidate == before {
                let label = &self.labels[self.objects[candidate as usize] as usize];
                if label.is_at(place) {
                    return Some(&label.note);
                }
                candidate += 1;
            }
        }
    }

    fn next_with(&self, key: Key, from: u32) -> Option<u32> {
        self.keys.range((key, from)..=(key, u32::MAX)).next().map(|(_, object)| *object)
    }
}
