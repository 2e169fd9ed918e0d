//! All that is known about how to read one resource: its schema, its rules, and where its secrets are.

mod learning;
mod marks;
mod repeats;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use self::marks::{Marker, Marks};
use self::repeats::Repeats;
use super::model::finding::{Severity, UNKNOWN};
use super::model::path::{AttributePath, Step};
use super::model::piece::Piece;
use super::model::values::{KeyPaths, is_empty, json};
use super::plan::Diff;
use super::plan::schema::{Schema, Schemas};
use super::rules::{ResourceRules, Rules};
use super::secrets::names::{OF_A_WORKLOAD, names_a_component};
use super::secrets::record::SecretRecord;
use super::secrets::text::{Part, hook_part, masked, secret_parts};
use super::secrets::upstream::Derivations;
use super::secrets::{DigestKey, Secrets, is_sealed, map_keys, sealed_in_part};
use crate::graph::address::{Address, InstanceKey};
use crate::graph::state::Instance;

/// Under a block that is named like a secret, these say where the secret is kept or how it is mounted.
const REFERENCES: [&str; 14] = [
    "name",
    "secret_name",
    "secretName",
    "value_from",
    "valueFrom",
    "items",
    "path",
    "optional",
    "default_mode",
    "defaultMode",
    "audience",
    "expiration_seconds",
    "expirationSeconds",
    "namespace",
];

/// What is known about a whole stack. It grows as states and plans are read.
#[derive(Clone)]
pub struct Knowledge<'a> {
    pub rules: &'a Rules,
    pub key: &'a DigestKey,
    /// Its primary name, for the rules that hold only in some stacks.
    pub stack: Option<String>,
    pub schemas: Schemas,
    pub secrets: Secrets,
    pub record: SecretRecord,
    /// The state's `terraform_remote_state` objects, until a plan has shown which are still read.
    pub(super) stored_upstreams: Vec<(Address, Value)>,
    /// The other states that have been asked for since this was made.
    pub asked_upstreams: BTreeSet<Address>,
    /// What the code computes from their outputs.
    pub derivations: Derivations,
    pub(super) repeats: Repeats,
}

pub struct ResourceView<'a> {
    pub rules: ResourceRules<'a>,
    pub schema: &'a Schema,
    pub key: &'a DigestKey,
    secrets: &'a Secrets,
    sensitive: KeyPaths,
    marks: Marks,
    once_secret: KeyPaths,
    /// The paths under which children show. One such as `access_keys` names no secret.
    child_kinds: BTreeSet<String>,
}

impl<'a> Knowledge<'a> {
    pub fn new(rules: &'a Rules, key: &'a DigestKey) -> Knowledge<'a> {
        let (schemas, secrets, record, stored_upstreams, asked_upstreams, derivations) = Default::default();
        Knowledge {
            rules,
            key,
            stack: None,
            schemas,
            secrets,
            record,
            stored_upstreams,
            asked_upstreams,
            derivations,
            repeats: Repeats::default(),
        }
    }

    pub fn in_stack(self, stack: Option<&str>) -> Knowledge<'a> {
        Knowledge { stack: stack.map(str::to_owned), ..self }
    }

    /// Without what is only presumed, for changes that cannot be taken back.
    pub fn certain(&self) -> Knowledge<'a> {
        let mut certain = self.clone();
        certain.secrets = self.secrets.certain().unwrap_or(certain.secrets);
        certain.record.presumed.clear();
        certain
    }

    /// `marked` holds the engine's marks, and `values` every side of the resource that will be looked at.
    pub fn view(&self, address: &Address, marked: &KeyPaths, values: &[&Value]) -> ResourceView<'_> {
        let rules = self.rules.for_resource(address).in_stack(self.stack.as_deref());
        let marker = Marker { address, rules: &rules, of_large_texts: &self.repeats.marks_of_large_texts };
        let mut view = ResourceView {
            marks: marker.marks_of(values),
            rules,
            schema: self.schemas.get(&address.resource_type).unwrap_or(&Schema::Any),
            key: self.key,
            secrets: &self.secrets,
            sensitive: marked.clone(),
            child_kinds: BTreeSet::new(),
            once_secret: self.record.paths_of(address).cloned().unwrap_or_default(),
        };
        self.record.presumed.get(address).into_iter().for_each(|paths| view.once_secret.include(paths));
        for mirror in view.rules.mirrors() {
            for paths in [&mut view.sensitive, &mut view.once_secret] {
                paths.copy_between(&mirror.attribute, &mirror.of);
                paths.copy_between(&mirror.of, &mirror.attribute);
            }
        }
        view
    }
}

pub fn marks_in_state(instance: &Instance) -> KeyPaths {
    let step = |key: &InstanceKey| match key {
        InstanceKey::Name(name) => Step::Key(name.clone()),
        InstanceKey::Index(_) => Step::Index(0),
    };
    instance.sensitive_paths.iter().map(|keys| AttributePath(keys.iter().map(step).collect())).collect()
}

impl ResourceView<'_> {
    pub fn with_children<'k>(self, kinds: impl Iterator<Item = &'k str>) -> Self {
        ResourceView { child_kinds: kinds.map(str::to_owned).collect(), ..self }
    }

    /// The engine, the schema or the key's own name says that this is a secret.
    pub fn is_sensitive(&self, path: &AttributePath) -> bool {
        self.is_secret_itself(path) || self.marks.paired.covers(path)
    }

    /// Whatever stands at this path is masked.
    pub fn hides(&self, path: &AttributePath) -> bool {
        self.is_sensitive(path)
            || self.once_secret.covers(path)
            || self.marks.argument_paths.contains(path)
            || self.rules.carries_secrets(path)
    }

    /// Whether the list at this path has an element that follows a flag which is named like a secret.
    pub fn has_secret_argument(&self, list: &AttributePath) -> bool {
        let mut under = self.marks.argument_paths.range(list..).take_while(|at| list.covers(at));
        under.any(|at| at.0.len() == list.0.len() + 1)
    }

    fn is_secret_itself(&self, path: &AttributePath) -> bool {
        self.sensitive.covers(path) || self.schema.is_sensitive(path) || self.is_named_secret(path)
    }

    fn is_named_secret(&self, path: &AttributePath) -> bool {
        let is_of_a_child = self.child_kinds.contains(path.attribute());
        let keys = path.0.iter().skip(is_of_a_child.into()).rev().filter_map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Index(_) => None,
        });
        let ends_search = |key: &str| {
            REFERENCES.contains(&key) || OF_A_WORKLOAD.contains(&key) || self.marks.object_keys.contains(key)
        };
        (keys.take_while(|key| !ends_search(key)).enumerate())
            .any(|(height, key)| self.rules.names_a_secret(key) && (height == 0 || !names_a_component(key)))
    }

    /// A version or the like: it moves whenever the content does, and nothing can put it back.
    pub fn is_companion(&self, path: &AttributePath) -> bool {
        self.rules.may_be_unknown(path) && self.schema.is_read_only(path)
    }

    /// Something that code can set, other than a mere label.
    pub fn is_content(&self, path: &AttributePath) -> bool {
        !self.schema.is_read_only(path)
            && self.rules.rate(path).is_none_or(|rating| rating.severity != Some(Severity::Low))
    }

    /// The value at `path` with each secret in it replaced by its keyed digest.
    pub fn seal(&self, path: &AttributePath, value: &Value) -> Value {
        self.seal_at(&mut path.clone(), value)
    }

    fn seal_at(&self, path: &mut AttributePath, value: &Value) -> Value {
        match value {
            Value::Array(items) => {
                let seal_item = |(at, item)| path.under(Step::Index(at), |path| self.seal_at(path, item));
                items.iter().enumerate().map(seal_item).collect()
            }
            Value::Object(fields) => {
                let seal_field = |(key, field): (&String, _)| {
                    (self.seal_key(key), path.under(Step::Key(key.clone()), |path| self.seal_at(path, field)))
                };
                fields.iter().map(seal_field).collect()
            }
            _ if is_empty(value) || is_sealed(value) || *value == UNKNOWN => value.clone(),
            // A switch such as `manage_master_user_password` is no secret for being named like one.
            Value::Bool(_) if !self.sensitive.covers(path) => value.clone(),
            _ if self.hides(path) || self.is_secret_argument(value) => self.seal_whole(value),
            Value::String(text) => self.seal_text(path, value, text),
            _ if self.secrets.is_copy(value) => self.seal_whole(value),
            _ => value.clone(),
        }
    }

    pub fn seal_whole(&self, scalar: &Value) -> Value {
        match scalar.as_str().and_then(sealed_in_part) {
            Some((seal, _)) => seal.into(),
            None if is_sealed(scalar) => scalar.clone(),
            None => self.key.seal(scalar).into(),
        }
    }

    /// The piece, sealed, as JSON. `has_changed` is set if it held a secret.
    fn seal_piece(&self, path: &mut AttributePath, piece: Piece<'_>, has_changed: &mut bool) -> String {
        match piece {
            Piece::Whole(value) => {
                let sealed = self.seal_at(path, &value);
                *has_changed |= sealed != value;
                json(&sealed)
            }
            Piece::Items(items) => {
                let seal_item = |(at, item)| {
                    path.under(Step::Index(at), |path| self.seal_piece(path, Piece::of(item), has_changed))
                };
                format!("[{}]", Vec::from_iter(items.into_iter().enumerate().map(seal_item)).join(","))
            }
            Piece::Fields(fields) => {
                let mut sealed = BTreeMap::new();
                for (key, field) in fields {
                    let name = self.seal_key(&key);
                    *has_changed |= name != key;
                    let json = path
                        .under(Step::Key(key), |path| self.seal_piece(path, Piece::of(field), has_changed));
                    sealed.insert(name, json);
                }
                let fields = sealed.into_iter().map(|(name, json)| format!("{}:{json}", Value::from(name)));
                format!("{{{}}}", Vec::from_iter(fields).join(","))
            }
        }
    }

    fn seal_text(&self, path: &mut AttributePath, value: &Value, text: &str) -> Value {
        if let Some(inner) = Piece::of_document(value) {
            let mut has_changed = false;
            let sealed = self.seal_piece(path, inner, &mut has_changed);
            let text = if has_changed { sealed } else { text.to_owned() };
            return if self.secrets.copies_in(&text).is_empty() {
                text.into()
            } else {
                self.seal_whole(value)
            };
        }
        let text = sealed_in_part(text).map_or(text, |(_, masked)| masked);
        let parts = self.secret_parts(path, text);
        let shown = masked(text, &parts);
        // An ID is looked up by its seal.
        let is_sealed_id = !parts.is_empty() && *path == AttributePath::of("id");
        if is_sealed_id || !self.secrets.copies_in(&shown).is_empty() {
            self.seal_whole(value)
        } else if parts.is_empty() {
            value.clone()
        } else {
            self.key.seal_in_part(value, &shown).into()
        }
    }

    /// A setting in the text at `path` counts as a key under that path.
    fn secret_parts(&self, path: &AttributePath, text: &str) -> Vec<Part> {
        let mut parts = secret_parts(text, |name| {
            self.rules.names_a_secret(name) || self.once_secret.covers(&path.key(name))
        });
        if let Some(Step::Key(name)) = path.0.last()
            && let Some(key) = hook_part(name, text)
            && parts
                .iter()
                .all(|part| part.range.end <= key.range.start || part.range.start >= key.range.start)
        {
            parts.retain(|part| part.range.start < key.range.start);
            parts.push(key);
        }
        parts
    }

    fn is_secret_argument(&self, value: &Value) -> bool {
        self.marks.arguments.contains(value)
    }

    /// A map's key can be a copy of a secret too. An attribute's name is the provider's, and never is.
    pub fn seal_path(&self, path: &AttributePath) -> AttributePath {
        map_keys(path, |key| self.seal_key(key))
    }

    pub fn seal_diff(&self, diff: &mut Diff) {
        for side in [&mut diff.before, &mut diff.after] {
            *side = self.seal(&AttributePath::default(), side);
        }
        diff.replace_paths.iter_mut().for_each(|path| *path = self.seal_path(path));
        diff.sensitive.widen_at(|key| self.seal_key(key) != key);
    }

    fn seal_key(&self, key: &str) -> String {
        let text = Value::from(key);
        if self.secrets.is_copy(&text) && !self.schema.has_field_named(key) {
            self.key.seal(&text)
        } else {
            key.to_owned()
        }
    }

    /// An object with its mirrors (`tags_all`) folded into what they mirror (`tags`), so that each
    /// key is compared once, at the value that the cloud has. `earlier` supplies a mirror that is unknown.
    pub fn fold(&self, object: &Value, earlier: Option<&Value>) -> Value {
        let mut folded = object.clone();
        let Some(fields) = folded.as_object_mut() else { return folded };
        for mirror in self.rules.mirrors() {
            let inherited: Map<String, Value> = match (fields.remove(&mirror.attribute), earlier) {
                (Some(Value::Object(all)), _) => all,
                (Some(unknown), Some(earlier)) if unknown == UNKNOWN => {
                    let mut all = earlier[&mirror.attribute].as_object().cloned().unwrap_or_default();
                    all.retain(|key, _| earlier[&mirror.of].get(key).is_none());
                    all
                }
                (Some(other), _) if !is_empty(&other) && other != UNKNOWN => {
                    fields.insert(mirror.attribute.clone(), other);
                    continue;
                }
                _ => continue,
            };
            match fields.entry(&mirror.of).or_insert(Value::Null) {
                Value::Object(own) => inherited.into_iter().for_each(|(key, value)| {
                    own.entry(key).or_insert(value);
                }),
                own @ Value::Null => *own = inherited.into(),
                _ => {}
            }
        }
        folded
    }
}
