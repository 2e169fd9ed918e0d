//! From what a way gave to children, which are the same whichever way it was.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::external_dns;
use crate::drift::model::addition::{Addition, Child};
use crate::drift::model::values::is_unset;
use crate::drift::rules::child::{ChildRule, Registry, Scope, Template, Way, found_at};

/// The items in one answer, under the attribute names of the children's resource type.
pub fn items_in(rule: &ChildRule, way: &Way, parent: &Value, answer: &Value) -> Vec<Value> {
    let mut items = Vec::new();
    for item in found_at(answer, &way.items) {
        let mut item = if item.is_object() { item } else { json!({ "item": item }) };
        if let Some(fields) = &way.fields {
            item = filled(fields, Scope { own: &item, parent });
        }
        if !rule.skip.as_ref().is_some_and(|tests| tests.pass(Scope { own: &item, parent })) {
            items.push(item);
        }
    }
    items
}

/// `None` for an item without a key.
pub fn child_of(rule: &ChildRule, parent: &Value, item: &Value) -> Option<Child> {
    let scope = Scope { own: item, parent };
    let key = Some(rule.key.text(scope).trim().to_owned()).filter(|key| !key.is_empty())?;
    Some(Child {
        key,
        values: filled(&rule.values, scope),
        addition: Addition {
            resource_type: rule.resource_type.clone(),
            import_id: rule.import_id.text(scope),
        },
        made_by: rule.made.iter().find(|maker| maker.made(scope)).map(|maker| maker.by.clone()),
    })
}

/// All the children of one parent and kind, each once and in order, with what they tell of each other.
pub fn children_of(rule: &ChildRule, mut children: Vec<Child>) -> Vec<Child> {
    children.sort_by(|one, other| one.key.cmp(&other.key));
    children.dedup_by(|one, other| one.key == other.key);
    if rule.registry == Some(Registry::ExternalDns) {
        for position in external_dns::owned(&children) {
            children[position].made_by.get_or_insert_with(|| "external-dns".to_owned());
        }
    }
    children
}

/// By its `region`, or else by its ARN.
pub fn region_of(object: &Value) -> Option<&str> {
    let in_arn = || object["arn"].as_str()?.split(':').nth(3);
    object["region"].as_str().filter(|it| !it.is_empty()).or_else(in_arn).filter(|it| !it.is_empty())
}

/// Without the fields that have no value, which one way gives as null and another as `false`, as 0 or not at all.
fn filled(fields: &BTreeMap<String, Template>, scope: Scope<'_>) -> Value {
    let values = fields.iter().map(|(name, template)| (name.clone(), template.value(scope)));
    Value::Object(values.filter(|(_, value)| !is_unset(value) && *value != 0).collect())
}
