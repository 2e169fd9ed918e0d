//! All that is known about how to read one resource: its shape, its rules, and where its secrets are.

use serde_json::{Map, Value};

use super::finding::{Severity, UNKNOWN};
use super::path::{AttributePath, Step};
use super::plan::{Movement, Plan};
use super::rules::{ResourceRules, Rules};
use super::secrets::{DigestKey, Secrets, is_sealed, map_keys};
use super::shape::{Shape, Shapes};
use super::values::{KeyPaths, document, is_empty, leaves, walk};
use crate::graph::address::{Address, InstanceKey};
use crate::graph::state::{Instance, State};

/// What is known about a whole stack. It grows as states and plans are read.
#[derive(Clone)]
pub struct Knowledge<'a> {
    pub rules: &'a Rules,
    pub key: &'a DigestKey,
    pub shapes: Shapes,
    pub secrets: Secrets,
}

pub struct Lens<'a> {
    pub rules: ResourceRules<'a>,
    pub shape: &'a Shape,
    pub key: &'a DigestKey,
    secrets: &'a Secrets,
    sensitive: KeyPaths,
}

impl<'a> Knowledge<'a> {
    pub fn new(rules: &'a Rules, key: &'a DigestKey) -> Knowledge<'a> {
        Knowledge { rules, key, shapes: Shapes::new(), secrets: Secrets::default() }
    }

    /// `marked` holds the engine's marks, and `values` every side of the resource that will be looked at.
    pub fn lens(&self, address: &Address, marked: &KeyPaths, values: &[&Value]) -> Lens<'_> {
        let mut lens = Lens {
            rules: self.rules.for_resource(address),
            shape: self.shapes.get(&address.resource_type).unwrap_or(&Shape::Any),
            key: self.key,
            secrets: &self.secrets,
            sensitive: marked.clone(),
        };
        values.iter().for_each(|value| lens.mark_named_pairs(&AttributePath::default(), value));
        for mirror in lens.rules.mirrors() {
            lens.sensitive.copy_between(&mirror.attribute, &mirror.of);
            lens.sensitive.copy_between(&mirror.of, &mirror.attribute);
        }
        lens
    }

    pub fn learn_state(&mut self, state: &State) {
        for (address, instance) in &state.instances {
            self.learn(address, &marks_in_state(instance), &instance.attributes);
        }
        // A sensitive output that is a whole object says little about each value in it.
        let outputs = state.outputs.values().filter(|output| output.sensitive && output.value.is_string());
        outputs.for_each(|output| self.secrets.add(&output.value));
    }

    pub fn learn_plan(&mut self, plan: &Plan) {
        for (address, object) in &plan.objects {
            self.learn(address, &object.sensitive, &object.values);
        }
        for (address, change) in
            plan.drift.iter().chain(&plan.changes).filter(|(_, change)| !change.does_nothing())
        {
            self.learn(address, &change.movement.sensitive, &change.movement.before);
            self.learn(address, &change.movement.sensitive, &change.movement.after);
        }
        let variables =
            plan.variables.iter().filter(|(name, _)| plan.configuration.is_sensitive_variable(name));
        variables.for_each(|(_, value)| self.secrets.add(value));
    }

    fn learn(&mut self, address: &Address, marked: &KeyPaths, values: &Value) {
        let lens = self.lens(address, marked, &[values]);
        let (mut known, mut suspected) = (Vec::new(), Vec::new());
        lens.find_secrets(&AttributePath::default(), values, &mut known, &mut suspected);
        known.iter().for_each(|leaf| self.secrets.add(leaf));
        suspected.iter().for_each(|leaf| self.secrets.suspect(leaf));
    }
}

pub fn marks_in_state(instance: &Instance) -> KeyPaths {
    let step = |key: &InstanceKey| match key {
        InstanceKey::Name(name) => Step::Key(name.clone()),
        InstanceKey::Index(_) => Step::Index(0),
    };
    instance.sensitive_paths.iter().map(|keys| AttributePath(keys.iter().map(step).collect())).collect()
}

impl Lens<'_> {
    /// The engine, the schema or the key's own name says that this is a secret.
    pub fn is_sensitive(&self, path: &AttributePath) -> bool {
        let names_a_secret = |step: &Step| matches!(step, Step::Key(key) if self.rules.names_a_secret(key));
        self.sensitive.covers(path) || self.shape.is_sensitive(path) || path.0.iter().any(names_a_secret)
    }

    /// Whatever stands at this path is masked.
    pub fn hides(&self, path: &AttributePath) -> bool {
        self.is_sensitive(path) || self.rules.carries_secrets(path)
    }

    /// A version or the like: it moves whenever the content does, and nothing can put it back.
    pub fn is_companion(&self, path: &AttributePath) -> bool {
        self.rules.may_be_unknown(path) && self.shape.is_read_only(path)
    }

    /// Something that code can set, other than a mere label.
    pub fn is_content(&self, path: &AttributePath) -> bool {
        !self.shape.is_read_only(path)
            && self.rules.rate(path).is_none_or(|rating| rating.severity != Some(Severity::Low))
    }

    /// The value at `path` with each secret in it replaced by its keyed digest.
    pub fn seal(&self, path: &AttributePath, value: &Value) -> Value {
        match value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(at, item)| self.seal(&path.index(at), item)).collect()
            }
            Value::Object(fields) => {
                let seal_field =
                    |(key, field): (&String, _)| (self.seal_key(key), self.seal(&path.key(key), field));
                fields.iter().map(seal_field).collect()
            }
            _ if is_empty(value) || is_sealed(value) || *value == UNKNOWN => value.clone(),
            // A switch such as `manage_master_user_password` is no secret for being named like one.
            Value::Bool(_) if !self.sensitive.covers(path) => value.clone(),
            _ if self.hides(path) => self.key.seal(value).into(),
            _ => {
                let sealed = document(value).map(|inner| (self.seal(path, &inner), inner));
                let value = match sealed {
                    Some((sealed, inner)) if sealed != inner => sealed.to_string().into(),
                    _ => value.clone(),
                };
                if self.secrets.is_copy(&value) { self.key.seal(&value).into() } else { value }
            }
        }
    }

    /// A map's key can be a copy of a secret too. An attribute's name is the provider's, and never is.
    pub fn seal_path(&self, path: &AttributePath) -> AttributePath {
        map_keys(path, |key| self.seal_key(key))
    }

    pub fn seal_movement(&self, movement: &mut Movement) {
        for side in [&mut movement.before, &mut movement.after] {
            *side = self.seal(&AttributePath::default(), side);
        }
        movement.replace_paths.iter_mut().for_each(|path| *path = self.seal_path(path));
        movement.sensitive.widen_at(|key| self.seal_key(key) != key);
    }

    fn seal_key(&self, key: &str) -> String {
        let text = Value::from(key);
        if self.secrets.is_copy(&text) && !self.shape.has_field_named(key) {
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

    /// Looks into JSON documents too, where a key can name a secret that the engine knows nothing of.
    fn find_secrets(
        &self,
        base: &AttributePath,
        value: &Value,
        known: &mut Vec<Value>,
        suspected: &mut Vec<Value>,
    ) {
        for (path, leaf) in leaves(base, value) {
            if self.is_sensitive(&path) {
                known.push(leaf.clone());
                continue;
            }
            suspected.extend(self.rules.carries_secrets(&path).then(|| leaf.clone()));
            document(leaf).iter().for_each(|inner| self.find_secrets(&path, inner, known, suspected));
        }
    }

    /// Marks the `value` of each `{ name = "DB_PASSWORD", value = … }`.
    fn mark_named_pairs(&mut self, base: &AttributePath, value: &Value) {
        walk(&mut base.clone(), value, &mut |path, inner| {
            let names =
                ["name", "key", "Name", "Key"].into_iter().filter_map(|field| inner.get(field)?.as_str());
            if names.into_iter().any(|name| self.rules.names_a_secret(name)) {
                self.sensitive.insert(&path.key("value"));
                self.sensitive.insert(&path.key("Value"));
            }
            document(inner).iter().for_each(|inside| self.mark_named_pairs(path, inside));
        });
    }
}
