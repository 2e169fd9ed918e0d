//! Whether a managed sibling accounts for what its parent shows.
//!
//! A sibling is rewritten as the element that it would put in its parent, and the two are compared.

use serde_json::Value;

use super::element::{Fields, Texts, field, is_among, texts, texts_at_any};
use super::format::{EchoRule, SetRule};
use super::pattern::AttributePattern;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{is_empty, is_unset};

impl EchoRule {
    pub(super) fn has_parent(&self, parent_type: &str) -> bool {
        self.parent.iter().any(|own| {
            own.strip_suffix('*').map_or(own == parent_type, |start| parent_type.starts_with(start))
        })
    }

    /// Whether the same link can hold in another account, for another object.
    pub(super) fn links_by_name(&self) -> bool {
        let is_id = |path: &String| path == "id" || path == "arn" || path.ends_with("_id");
        self.by_name.unwrap_or_else(|| !self.link.values().any(|paths| paths.iter().all(is_id)))
    }

    /// Whether the path lies in an attribute of which this echo's siblings manage single keys.
    pub(super) fn shares_keys_at(&self, path: &AttributePath) -> bool {
        let covers = |own: &String| own.parse::<AttributePattern>().is_ok_and(|own| own.covers(path));
        self.key.is_some() && self.attribute.iter().any(covers)
    }

    /// Whether a linked `sibling` manages this key of a parent. Keys have a letter case.
    pub(super) fn owns_key(&self, parent_type: &str, sibling: &Value, key: &str) -> bool {
        let is_of_kind =
            |path: &String| texts(sibling, path).iter().any(|kind| names_type(kind, parent_type));
        self.kind.as_ref().is_none_or(is_of_kind)
            && self.key.as_ref().is_some_and(|path| has_key(sibling, path, key))
    }

    pub(super) fn has_fields(&self) -> bool {
        !(self.same.is_empty() && self.fields.is_empty())
    }

    /// Both sides of a link may be unset (a binding without a condition), but not those of every link.
    pub(super) fn links(&self, parent: &Value, sibling_type: &str, sibling: &Value) -> bool {
        if !self.sibling.iter().any(|own| own == sibling_type) {
            return false;
        }
        let mut shares_a_value = false;
        for (sibling_path, parent_paths) in &self.link {
            let theirs = texts(sibling, sibling_path);
            let ours = texts_at_any(parent, parent_paths);
            if !theirs.is_disjoint(&ours) {
                shares_a_value = true;
            } else if !(theirs.is_empty() && ours.is_empty()) {
                return false;
            }
        }
        shares_a_value && self.when.iter().all(|(path, wanted)| is_among(&texts(sibling, path), wanted))
    }

    /// Whether a linked `sibling` put `shown` there: one element, or the whole of a plain attribute.
    pub(super) fn accounts_for(
        &self,
        shown: Option<&Value>,
        parent: &Value,
        sibling: &Value,
        set: Option<&SetRule>,
    ) -> bool {
        if let Some(paths) = &self.value {
            let shown = shown.map(|value| texts(value, "")).unwrap_or_default();
            return !shown.is_empty() && shown.is_subset(&self.read(sibling, paths));
        }
        !self.has_fields()
            || shown.is_some_and(|element| element.is_object() && self.makes(element, parent, sibling, set))
    }

    pub(super) fn rests_at(&self, value: &Value) -> bool {
        self.rest.as_ref().is_some_and(|rest| has_shape(value, rest))
    }

    fn makes(&self, element: &Value, parent: &Value, sibling: &Value, set: Option<&SetRule>) -> bool {
        let sources = set.map(|set| set.sources.as_slice()).unwrap_or_default();
        // A source that the sibling cannot set counts as unset there, so that it explains none.
        let mut made: Fields = sources.iter().map(|name| (name.as_str(), Texts::new())).collect();
        made.extend(
            self.same.iter().map(|name| (name.as_str(), self.read(sibling, std::slice::from_ref(name)))),
        );
        made.extend(self.fields.iter().map(|(name, paths)| (name.as_str(), self.read(sibling, paths))));
        let mut shown: Fields = made.keys().map(|name| (*name, texts(element, name))).collect();
        if let Some(set) = set {
            let own_id = texts(parent, "id");
            set.normalize(&mut made, &own_id);
            set.normalize(&mut shown, &own_id);
        }
        shown.iter().all(|(name, values)| {
            let is_source = sources.iter().any(|source| source == name);
            made.get(name).is_some_and(|made| if is_source { values.is_subset(made) } else { values == made })
        })
    }

    fn read(&self, sibling: &Value, paths: &[String]) -> Texts {
        let strip = |text: String| {
            let stripped = self.strip.iter().find_map(|prefix| text.strip_prefix(&prefix.to_lowercase()));
            stripped.unwrap_or(&text).to_owned()
        };
        texts_at_any(sibling, paths).into_iter().map(strip).collect()
    }
}

fn has_shape(value: &Value, shape: &Value) -> bool {
    match (value, shape) {
        _ if is_empty(value) => is_unset(shape),
        (Value::Array(items), Value::Array(shapes)) => {
            items.len() == shapes.len()
                && items.iter().zip(shapes).all(|(item, shape)| has_shape(item, shape))
        }
        (Value::Object(_), Value::Object(shapes)) => {
            shapes.iter().all(|(name, shape)| has_shape(&value[name], shape))
        }
        _ => value == shape,
    }
}

/// `configmap` names `kubernetes_config_map` and `kubernetes_config_map_v1`.
fn names_type(kind: &str, resource_type: &str) -> bool {
    let is_version =
        |word: &str| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    resource_type.split('_').skip(1).filter(|word| !is_version(word)).collect::<String>() == kind
}

/// Whether the text at a dotted path is `key`, or the map there has it.
fn has_key(value: &Value, path: &str, key: &str) -> bool {
    match (value, path.split_once('.').unwrap_or((path, ""))) {
        (Value::Array(items), _) => items.iter().any(|item| has_key(item, path, key)),
        (_, ("", _)) => value == key || value.get(key).is_some(),
        (_, (name, rest)) => field(value, name).is_some_and(|inner| has_key(inner, rest, key)),
    }
}
