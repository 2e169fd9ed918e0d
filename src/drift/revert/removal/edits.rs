//! An edit to an element reads as one that came, and one that went, which is in no finding. Both have the same
//! import ID, or else the same command.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{addition_by, as_added};
use crate::drift::compare::{Comparer, Delta, Subject, with_whole};
use crate::drift::model::values::is_empty;
use crate::drift::rules::RemovalRule;
use crate::drift::rules::child::Scope;
use crate::drift::view::ResourceView;

/// What a parent had at one place, before anything came there.
pub struct EarlierForms<'a> {
    rules: Vec<&'a RemovalRule>,
    comparer: Comparer<'a>,
    /// Where all of the attribute is one object: whether any of it has moved that was there.
    whole_was_edited: Option<bool>,
    by_name: HashMap<String, HashSet<Subject>>,
}

impl<'a> EarlierForms<'a> {
    /// At the place of `delta`. `former` and `real` are the parent, and `rules` the entries for the attribute.
    pub fn of(
        delta: &Delta,
        rules: Vec<&'a RemovalRule>,
        former: &Value,
        real: &Value,
        view: &'a ResourceView<'a>,
    ) -> EarlierForms<'a> {
        let (attribute, comparer) = (delta.path.attribute(), Comparer::new(view));
        let whole_was_edited = rules.iter().find(|rule| rule.whole).map(|rule| {
            let moves = comparer.compare(former, real).deltas;
            moves.iter().any(|own| rule.covers(own.path.attribute()) && !is_empty(&own.before))
        });
        let mut by_name: HashMap<String, HashSet<Subject>> = HashMap::new();
        if whole_was_edited.is_none() && delta.element {
            with_whole(former, delta, |list| {
                let elements = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
                for older in elements.iter().flat_map(|element| view.rules.atoms(attribute, element)) {
                    if let Some(name) = name_of(&rules, attribute, &older, real) {
                        by_name
                            .entry(name)
                            .or_default()
                            .insert(comparer.subject(&Delta { after: older, ..delta.clone() }));
                    }
                }
            });
        }
        EarlierForms { rules, comparer, whole_was_edited, by_name }
    }

    /// Whether what came is an edit of one of them.
    pub fn have_one_of(&self, delta: &Delta, real: &Value) -> bool {
        self.whole_was_edited.unwrap_or_else(|| {
            let name = (delta.element && !self.by_name.is_empty())
                .then(|| name_of(&self.rules, delta.path.attribute(), &delta.after, real));
            let namesakes = name.flatten().and_then(|name| self.by_name.get(&name));
            namesakes.is_some_and(|all| all.len() > 1 || !all.contains(&self.comparer.subject(delta)))
        })
    }
}

fn name_of(rules: &[&RemovalRule], attribute: &str, element: &Value, parent: &Value) -> Option<String> {
    let scope = Scope { own: &as_added(attribute, element), parent };
    let rule = rules.iter().find(|rule| rule.when.pass(scope))?;
    addition_by(rule, scope).map(|addition| addition.import_id).or_else(|| rule.command(scope))
}
