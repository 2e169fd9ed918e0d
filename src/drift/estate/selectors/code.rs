//! What the code selects on and no state shows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::{ANY_PROVIDER, Selector, selected_by, selected_in_text};
use crate::drift::estate::cloud::provider_of;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

#[derive(Default)]
pub struct CodeSelectors {
    pub lookups: Vec<Lookup>,
    pub tag_reads: Vec<TagRead>,
    /// The place and the text of each expression that could spell out a key. They may hold secrets.
    pub expressions: Vec<(String, String)>,
    pub scripts: Vec<Script>,
    /// A file of variables that could hold any key.
    pub unreadable: Option<String>,
}

/// A `data` block that finds its object by tags or labels. The state has all of that object's, so only the
/// code tells which of them select.
pub struct Lookup {
    pub resource_type: String,
    pub name: String,
    pub argument: String,
    /// None where only the engine can tell, and then every key counts.
    pub keys: Option<Vec<String>>,
}

/// An expression that reads an object's tags, labels or description. None stands for any type, or any key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TagRead {
    pub place: String,
    pub of_type: Option<String>,
    pub key: Option<String>,
}

/// What one block runs or sends, and no state has. It may hold secrets.
pub struct Script {
    pub place: String,
    /// All that goes into it.
    pub texts: Vec<Arc<str>>,
    /// If it speaks of tags, the texts in which any word may be a key.
    pub about_tags: Vec<Arc<str>>,
}

impl CodeSelectors {
    pub fn selectors(&self, state: &State, knowledge: &Knowledge<'_>) -> Vec<Selector> {
        let mut selectors = self.of_lookups(state, knowledge);
        for TagRead { place, of_type, key } in &self.tag_reads {
            let (scope, key) = (of_type.as_deref().unwrap_or(ANY_PROVIDER), key.as_deref().unwrap_or("*"));
            selectors.push(Selector::new(place, scope, key, false, knowledge.key));
        }
        // A file counts once, whichever script names it first.
        let (mut seen, mut read, mut mentioning) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for Script { place, texts, about_tags } in &self.scripts {
            let mut selected = Vec::new();
            for text in texts.iter().filter(|text| read.insert(*text)) {
                selected.extend(selected_in_text(text, knowledge));
            }
            for text in about_tags.iter().filter(|text| mentioning.insert(*text)) {
                selected.extend(selected_by(
                    &Address::of_no_type(),
                    &json!({ "tag_script": **text }),
                    knowledge,
                ));
            }
            for (scope, is_caseless, key) in selected.into_iter().filter(|one| seen.insert(one.clone())) {
                selectors.push(Selector::new(place, scope, &key, is_caseless, knowledge.key));
            }
        }
        selectors
    }

    fn of_lookups(&self, state: &State, knowledge: &Knowledge<'_>) -> Vec<Selector> {
        let mut by_block: BTreeMap<(&str, &str), Vec<&Lookup>> = BTreeMap::new();
        for lookup in &self.lookups {
            by_block.entry((&lookup.resource_type, &lookup.name)).or_default().push(lookup);
        }
        let mut selectors = Vec::new();
        for (address, instance) in state.instances.iter().filter(|(address, _)| !address.is_managed()) {
            for lookup in by_block.get(&(&address.resource_type, &address.name)).into_iter().flatten() {
                let found =
                    instance.attributes[&lookup.argument].as_object().into_iter().flat_map(|map| map.keys());
                for key in lookup.keys.clone().unwrap_or_else(|| found.cloned().collect()) {
                    selectors.push(Selector::new(address, provider_of(address), &key, false, knowledge.key));
                }
            }
        }
        selectors
    }
}
