//! Which of a user's entries can match nothing. A typo in one is otherwise silent.

use std::collections::{BTreeMap, BTreeSet};

use super::narrowing::StackPattern;
use super::pattern::{AttributePattern, Part};
use super::{List, RuleFile};
use crate::drift::model::hold::Hold;
use crate::drift::model::path::Step;
use crate::drift::plan::schema::{Schema, Schemas};
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;
use crate::text::listed;

/// How alike two names must be, from 0 to 1, for one to be offered for the other.
const LIKE_ENOUGH: f64 = 0.8;

/// What one entry of a user's file sets out to match. An empty list is everything.
#[derive(Debug, Clone)]
pub struct Reach {
    /// Such as `[[rule]] number 2 in driftd.toml`.
    entry: String,
    stacks: Vec<StackPattern>,
    resources: Vec<AddressPattern>,
    attributes: Vec<AttributePattern>,
}

/// What a stack has. A type without a schema may have any attribute.
#[derive(Default)]
pub struct Inventory {
    pub stack: String,
    pub addresses: Vec<Address>,
    pub schemas: Schemas,
}

/// Why a pattern fits no place in a type.
enum Misfit {
    NoAttribute { nearest: Option<String> },
    PositionInSet,
}

impl Reach {
    pub(super) fn all_in(source: &str, file: &RuleFile) -> Vec<Reach> {
        fn items<T: Clone>(list: Option<&List<T>>) -> Vec<T> {
            list.map(|list| list.to_vec()).unwrap_or_default()
        }
        let mut all = Vec::new();
        let mut add = |table: &str, position: usize, stacks, resources, attributes| {
            all.push(Reach {
                entry: format!("[[{table}]] number {} in {source}", position + 1),
                stacks: items(stacks),
                resources: items(resources),
                attributes: items(attributes),
            });
        };
        for (at, rule) in file.rule.iter().enumerate() {
            add("rule", at, rule.stack.as_ref(), rule.resource.as_ref(), rule.attribute.as_ref());
        }
        for (at, noise) in file.noise.iter().enumerate() {
            add("noise", at, None, noise.resource.as_ref(), Some(&noise.attribute));
        }
        for (at, secret) in file.secret.iter().enumerate() {
            add("secret", at, None, secret.resource.as_ref(), secret.attribute.as_ref());
        }
        for (at, owner) in file.owner.iter().enumerate() {
            add("owner", at, None, owner.resource.as_ref(), Some(&owner.attribute));
        }
        for (table, vouchers) in [("voucher", &file.voucher), ("no_upload", &file.no_upload)] {
            for (at, voucher) in vouchers.iter().enumerate() {
                add(table, at, None, Some(&voucher.resource), Some(&voucher.attribute));
            }
        }
        all
    }

    pub fn concerns(&self, stack: &str) -> bool {
        self.stacks.is_empty() || self.stacks.iter().any(|pattern| pattern.matches(stack))
    }

    /// Why it, or one of its patterns, matches nothing in these stacks.
    pub fn problem(&self, inventories: &[&Inventory]) -> Option<String> {
        let inventories: Vec<&Inventory> =
            inventories.iter().copied().filter(|inventory| self.concerns(&inventory.stack)).collect();
        let why = if inventories.is_empty() {
            format!("no watched stack is called {}", listed(&self.stacks))
        } else {
            self.resource_problem(&inventories).or_else(|| self.attribute_problem(&inventories))?
        };
        Some(format!("{} names what is not there: {why}", self.entry))
    }

    /// In a list, a pattern with a wildcard may well be meant for resources to come.
    fn resource_problem(&self, inventories: &[&Inventory]) -> Option<String> {
        let addresses = || inventories.iter().flat_map(|inventory| &inventory.addresses);
        let unmatched: Vec<&AddressPattern> =
            self.resources.iter().filter(|pattern| !addresses().any(|one| pattern.matches(one))).collect();
        let is_dead = unmatched.len() == self.resources.len();
        let pattern = unmatched.into_iter().find(|pattern| is_dead || pattern.is_literal())?;
        let among =
            if self.stacks.is_empty() { "any watched stack".to_owned() } else { listed(&self.stacks) };
        Some(format!(
            "no resource in {among} matches {pattern}{}",
            advice(nearest_address(pattern, addresses()))
        ))
    }

    /// One of several paths is a mistake only if the types that it could be meant for are all at hand.
    fn attribute_problem(&self, inventories: &[&Inventory]) -> Option<String> {
        let mut schemas: BTreeMap<(&str, &str), &Schema> = BTreeMap::new();
        let mut matched: BTreeSet<usize> = BTreeSet::new();
        for inventory in inventories.iter().filter(|_| !self.attributes.is_empty()) {
            for address in &inventory.addresses {
                let matching = (0..self.resources.len()).filter(|at| self.resources[*at].matches(address));
                let matching: Vec<usize> = matching.collect();
                if self.resources.is_empty() || !matching.is_empty() {
                    let schema = inventory.schemas.get(&address.resource_type)?;
                    schemas.insert((&address.resource_type, &inventory.stack), schema);
                    matched.extend(matching);
                }
            }
        }
        let types: BTreeSet<&str> = schemas.keys().map(|(name, _)| *name).collect();
        let misfits: Vec<(&AttributePattern, Misfit)> = (self.attributes.iter())
            .filter_map(|pattern| Some((pattern, misfit_in_all(pattern.parts(), schemas.values().copied())?)))
            .collect();
        let names_its_type = |pattern: &AddressPattern| {
            let text = pattern.to_string();
            types.iter().any(|name| text.contains(&format!("{name}.")))
        };
        let has_all_types = !matched.is_empty()
            && matched.len() == self.resources.len()
            && self.resources.iter().all(names_its_type);
        if misfits.len() < self.attributes.len() && !has_all_types {
            return None;
        }
        Some(match misfits.into_iter().next()? {
            (pattern, Misfit::PositionInSet) => {
                format!("{pattern} gives a position in a set, which has none; leave the index out")
            }
            (pattern, Misfit::NoAttribute { nearest }) => match types.first() {
                Some(only) if types.len() == 1 => format!("{only} has no {pattern}{}", advice(nearest)),
                _ => format!("none of its resources has {pattern}{}", advice(nearest)),
            },
        })
    }
}

/// Why a hold covers nothing of its stack, if it does not.
pub fn hold_problem<'a>(hold: &Hold, addresses: impl Iterator<Item = &'a Address> + Clone) -> Option<String> {
    let (Hold { address, actor, .. }, mut all) = (hold, addresses.clone());
    (!all.any(|one| address.matches(one))).then(|| {
        let advice = advice(nearest_address(address, addresses));
        format!("the hold on {address} by {actor} matches no resource, so it protects nothing{advice}")
    })
}

/// None if it fits one of them.
fn misfit_in_all<'a>(parts: &[Part], schemas: impl Iterator<Item = &'a Schema>) -> Option<Misfit> {
    let misfits: Vec<Misfit> = schemas.map(|schema| misfit(parts, schema)).collect::<Option<_>>()?;
    let tells_more = |misfit: &Misfit| !matches!(misfit, Misfit::NoAttribute { nearest: None });
    Some(misfits.into_iter().find(tells_more).unwrap_or(Misfit::NoAttribute { nearest: None }))
}

fn misfit(parts: &[Part], schema: &Schema) -> Option<Misfit> {
    let (part, later) = parts.split_first()?;
    match (schema, part) {
        // It may be text that holds a JSON document.
        (Schema::Any, _) | (_, Part::AnyDepth) => None,
        (Schema::Set(_), Part::Index(1..)) => Some(Misfit::PositionInSet),
        (Schema::List(inner) | Schema::Set(inner), Part::Index(_)) => misfit(later, inner),
        (Schema::List(inner) | Schema::Set(inner), _) => misfit(parts, inner),
        (Schema::Map(_) | Schema::Object(_), Part::Index(_)) => Some(Misfit::NoAttribute { nearest: None }),
        (Schema::Map(inner), _) => misfit(later, inner),
        (Schema::Object(fields), Part::Key(key)) if !fields.contains_key(key) => {
            Some(Misfit::NoAttribute { nearest: nearest(key, fields.keys().cloned()) })
        }
        (Schema::Object(_), Part::Key(key)) => misfit(later, schema.child(&Step::Key(key.clone()))),
        (Schema::Object(fields), Part::Glob(glob)) => misfit_in_all(
            later,
            fields.iter().filter(|(name, _)| glob.matches(name)).map(|(_, it)| &it.schema),
        ),
    }
}

/// The same name in a module, or else a name or a type that is spelt much the same.
fn nearest_address<'a>(
    pattern: &AddressPattern,
    addresses: impl Iterator<Item = &'a Address>,
) -> Option<String> {
    let text = pattern.to_string();
    if !pattern.is_literal() {
        return nearest(&text, addresses.map(|address| format!("{}.*", address.resource_type)));
    }
    let names: Vec<String> = addresses.map(|address| address.resource().to_string()).collect();
    let in_a_module = names.iter().find(|name| name.ends_with(&format!(".{text}"))).cloned();
    in_a_module.or_else(|| nearest(&text, names.into_iter()))
}

fn nearest(written: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let names = BTreeSet::from_iter(names).into_iter();
    let rated = names.map(|name| (strsim::normalized_damerau_levenshtein(written, &name), name));
    let best = rated.max_by(|one, other| one.0.total_cmp(&other.0));
    best.filter(|(likeness, _)| *likeness >= LIKE_ENOUGH).map(|(_, name)| name)
}

fn advice(nearest: Option<String>) -> String {
    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inventory(stack: &str, addresses: &[&str]) -> Inventory {
        let group = json!({
            "attributes": { "description": { "type": "string" }, "tags": { "type": ["map", "string"] } },
            "block_types": { "ingress": {
                "nesting_mode": "set", "block": { "attributes": { "from_port": { "type": "number" } } } } },
        });
        let queue = json!({ "attributes": { "policy": { "type": "string" } } });
        let schemas = [("cloud_group", group), ("cloud_queue", queue)];
        Inventory {
            stack: stack.into(),
            addresses: addresses.iter().map(|address| address.parse().unwrap()).collect(),
            schemas: schemas.map(|(name, block)| (name.to_owned(), Schema::of_block(&block))).into(),
        }
    }

    fn problem(keys: &str) -> Option<String> {
        let file = toml::from_str(&format!("[[rule]]\nseverity = 'low'\n{keys}")).unwrap();
        let stacks =
            [inventory("net", &["module.m.cloud_group.web"]), inventory("app", &["cloud_queue.jobs[0]"])];
        let problem = Reach::all_in("own.toml", &file)[0].problem(&[&stacks[0], &stacks[1]])?;
        Some(problem.replace("[[rule]] number 1 in own.toml names what is not there: ", ""))
    }

    #[test]
    fn what_matches_in_any_stack_or_may_come_to_is_left_alone() {
        for keys in [
            "",
            "resource = 'cloud_queue.jobs'\nattribute = 'policy.Statement'",
            "resource = 'cloud_group.*'\nattribute = ['ingress.from_port', 'tags.Any', '**.x', 'desc*']",
            "resource = ['cloud_queue.*', 'cloud_topic.*']\nattribute = ['policy', 'of_topics']",
            "attribute = ['tags', 'labels']",
            "stack = 'a*'\nresource = 'cloud_queue.*'",
        ] {
            assert_eq!(problem(keys), None, "{keys}");
        }
    }

    #[test]
    fn what_can_match_nothing_is_named_with_the_likely_fix() {
        for (keys, said) in [
            (
                "resource = 'cloud_qeue.*'",
                "no resource in any watched stack matches cloud_qeue.*; did you mean cloud_queue.*?",
            ),
            (
                "resource = ['cloud_queue.jobs', 'cloud_group.web']",
                "no resource in any watched stack matches cloud_group.web; did you mean module.m.cloud_group.web?",
            ),
            ("stack = 'net'\nresource = 'cloud_queue.*'", "no resource in net matches cloud_queue.*"),
            ("stack = 'prod'", "no watched stack is called prod"),
            (
                "resource = 'cloud_group.*'\nattribute = ['tags', 'ingress.form_port']",
                "cloud_group has no ingress.form_port; did you mean from_port?",
            ),
            ("attribute = 'labels'", "none of its resources has labels"),
            (
                "attribute = 'ingress[1].from_port'",
                "ingress[1].from_port gives a position in a set, which has none; leave the index out",
            ),
        ] {
            assert_eq!(problem(keys).as_deref(), Some(said));
        }
    }
}
