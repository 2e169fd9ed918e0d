//! Which resources manage which children.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::region_of;
use crate::drift::model::addition::Child;
use crate::drift::rules::Rules;
use crate::drift::rules::child::{ChildRule, Scope, Template};

/// An index of what some resources manage. It keeps only the names and IDs that claims compare.
pub struct Claims<T> {
    /// Each with its region, where it tells one.
    resources: Vec<(T, Option<String>)>,
    positions: HashMap<Key, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    parent_type: String,
    kind: String,
    /// Its position among the kind's claims.
    claim: usize,
    texts: Vec<String>,
}

impl<T: Clone> Claims<T> {
    /// Each resource comes with its type and its attributes.
    pub fn of<'a>(rules: &Rules, resources: impl Iterator<Item = (T, &'a str, &'a Value)>) -> Claims<T> {
        let mut claims = Claims { resources: Vec::new(), positions: HashMap::new() };
        claims.add(rules, resources);
        claims
    }

    pub fn add<'a>(&mut self, rules: &Rules, resources: impl Iterator<Item = (T, &'a str, &'a Value)>) {
        let mut claims_of_type = HashMap::new();
        for (resource, resource_type, attributes) in resources {
            let scope = Scope { own: attributes, parent: &Value::Null };
            let mut keys = Vec::new();
            for (rule, at) in
                claims_of_type.entry(resource_type).or_insert_with(|| claims_by(resource_type, rules))
            {
                let claim = &rule.claim[*at];
                if claim.when.pass(scope) {
                    keys.extend(keys_of(rule, *at, claim.same.keys(), scope));
                }
            }
            if keys.is_empty() {
                continue;
            }
            for key in keys {
                self.positions.entry(key).or_default().push(self.resources.len());
            }
            self.resources.push((resource, region_of(attributes).map(str::to_owned)));
        }
    }

    /// The resources that manage this child, by names, IDs and regions alone. The caller checks the account.
    pub fn on(&self, rules: &Rules, parent_type: &str, parent: &Value, kind: &str, child: &Child) -> Vec<T> {
        let Some(rule) = rules.children(parent_type).into_iter().find(|rule| rule.kind == kind) else {
            return Vec::new();
        };
        let mut own = child.values.as_object().cloned().unwrap_or_default();
        own.insert("key".to_owned(), child.key.as_str().into());
        let own = Value::Object(own);
        let scope = Scope { own: &own, parent };

        let mut positions: BTreeSet<usize> = BTreeSet::new();
        for (at, claim) in rule.claim.iter().enumerate().filter(|(_, claim)| claim.only.pass(scope)) {
            for key in keys_of(rule, at, claim.same.values(), scope) {
                positions.extend(self.positions.get(&key).into_iter().flatten());
            }
        }
        let home = region_of(parent).filter(|_| rule.by_name);
        let is_beside =
            |region: &Option<String>| region.as_deref().zip(home).is_none_or(|(own, home)| own == home);
        let claiming = positions.into_iter().map(|position| &self.resources[position]);
        claiming.filter(|(_, region)| is_beside(region)).map(|(resource, _)| resource.clone()).collect()
    }
}

fn claims_by<'r>(resource_type: &str, rules: &'r Rules) -> Vec<(&'r ChildRule, usize)> {
    let mut found = Vec::new();
    for rule in rules.children_beside(resource_type) {
        for (at, claim) in rule.claim.iter().enumerate() {
            if claim.resource_types.iter().any(|own| own == resource_type) {
                found.push((rule, at));
            }
        }
    }
    found
}

/// One key for each choice among the templates' texts.
fn keys_of<'t>(
    rule: &ChildRule,
    claim: usize,
    templates: impl Iterator<Item = &'t Template>,
    scope: Scope<'_>,
) -> Vec<Key> {
    let mut rows = vec![Vec::new()];
    for template in templates {
        let texts = template.texts(scope);
        let longer = |row: &Vec<String>, text: &String| [row.as_slice(), &[text.trim().to_owned()]].concat();
        rows = rows.iter().flat_map(|row| texts.iter().map(move |text| longer(row, text))).collect();
    }
    rows.retain(|row| row.iter().any(|text| !text.is_empty()));
    let key = |texts| Key { parent_type: rule.parent[0].clone(), kind: rule.kind.clone(), claim, texts };
    rows.into_iter().map(key).collect()
}
