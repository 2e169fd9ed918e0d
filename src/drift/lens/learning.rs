//! Learning a stack's secrets from its states and plans, and noting the paths at which they stand.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Knowledge, Lens, PAIR_VALUES, marks_in_state};
use crate::drift::finding::MASK;
use crate::drift::path::{AttributePath, Step};
use crate::drift::plan::Plan;
use crate::drift::secrets::record::is_upstream;
use crate::drift::secrets::settings::settings;
use crate::drift::secrets::text::{masked, secret_parts};
use crate::drift::secrets::{SHORTEST_FRAGMENT, is_sealed, is_word};
use crate::drift::values::{KeyPaths, document, is_empty, leaves, walk, without_types};
use crate::graph::address::Address;
use crate::graph::state::State;

/// One object, with the engine's marks.
type Side<'a> = (&'a Address, &'a KeyPaths, &'a Value);

#[derive(Default)]
struct Found {
    known: Vec<Value>,
    suspected: Vec<Value>,
}

impl Knowledge<'_> {
    pub fn learn_state(&mut self, state: &State) {
        // A sensitive output that is a whole object says little about each value in it.
        let outputs = state.outputs.values().filter(|output| output.sensitive && output.value.is_string());
        outputs.for_each(|output| self.secrets.add(&output.value));
        self.record.follow(state, self.key);
        let objects = || {
            let instances = state.instances.iter();
            instances.map(|(address, one)| (address, marks_in_state(one), without_types(&one.attributes)))
        };
        for (address, marked, values) in objects() {
            self.learn((address, &marked, &values));
            if is_upstream(address) {
                self.secrets.suspect(&values["outputs"]);
                self.stored_upstreams.push((address.clone(), values));
            }
        }
        objects().for_each(|(address, marked, values)| self.note_paths((address, &marked, &values)));
    }

    pub fn learn_plan(&mut self, plan: &Plan) {
        let variables =
            plan.variables.iter().filter(|(name, _)| plan.configuration.is_sensitive_variable(name));
        variables.for_each(|(_, value)| self.secrets.add(value));
        let stored = std::mem::take(&mut self.stored_upstreams);
        let read = plan.objects.iter().map(|(address, object)| (address, &object.values));
        let upstreams = stored.iter().map(|(address, values)| (address, values)).chain(read);
        let mut outputs: BTreeMap<&Address, BTreeSet<&str>> = BTreeMap::new();
        for (address, values) in upstreams.filter(|(address, _)| is_upstream(address)) {
            for (name, value) in values["outputs"].as_object().into_iter().flatten() {
                if !self.record.is_open_output(address, name) {
                    self.secrets.add(value);
                    outputs.entry(address).or_default().insert(name);
                }
            }
        }
        plan.moves().for_each(|(from, to)| self.record.copy(from, to));

        let mut sides: Vec<Side<'_>> = plan
            .objects
            .iter()
            .map(|(address, object)| (address, &object.sensitive, &object.values))
            .collect();
        for (address, change) in plan.drift.iter().chain(&plan.changes) {
            let movement = &change.movement;
            if !change.does_nothing() {
                sides.extend(
                    [&movement.before, &movement.after].map(|side| (address, &movement.sensitive, side)),
                );
            }
        }
        sides.iter().for_each(|side| self.learn(*side));
        sides.iter().for_each(|side| self.note_paths(*side));
        if !outputs.is_empty() {
            sides.iter().for_each(|side| self.note_derived_paths(*side, plan, &outputs));
        }
    }

    /// For want of a state. They are sealed, so this finds only what was not known for a secret.
    pub fn learn_baselines(&mut self, baselines: &BTreeMap<Address, Value>) {
        let unmarked = KeyPaths::default();
        baselines.iter().for_each(|(address, values)| self.learn((address, &unmarked, values)));
        baselines.iter().for_each(|(address, values)| self.note_paths((address, &unmarked, values)));
    }

    fn learn(&mut self, (address, marked, values): Side<'_>) {
        let mut found = Found::default();
        self.lens(address, marked, &[values]).find_secrets(&AttributePath::default(), values, &mut found);
        found.known.iter().for_each(|leaf| self.secrets.add(leaf));
        found.suspected.iter().for_each(|leaf| self.secrets.suspect(leaf));
    }

    /// Notes what is secret only by its present value or mark, which the next value may lack.
    fn note_paths(&mut self, (address, marked, values): Side<'_>) {
        if !address.is_managed() {
            return;
        }
        let mut paths = KeyPaths::default();
        let lens = self.lens(address, marked, &[values]);
        lens.find_paths(&AttributePath::default(), values, &lens.names_in_marked_texts(values), &mut paths);
        lens.find_twins(values, &mut paths);
        paths.widen_at(|key| lens.seal_key(key) != key);
        self.record.add(address, &paths, &values["id"], self.key);
    }

    /// An argument that names a secret output, and shows no copy of it, has computed something from it.
    fn note_derived_paths(
        &mut self,
        (address, _, values): Side<'_>,
        plan: &Plan,
        outputs: &BTreeMap<&Address, BTreeSet<&str>>,
    ) {
        let block = plan.configuration.block(address);
        let names_an_output = |attribute: &str| {
            let near = outputs.iter().filter(|(source, _)| source.module == address.module);
            near.filter(|(source, _)| block.attribute_refers_to(attribute, source)).any(|(source, names)| {
                // A plan lists a reference to an output as the data source's name, continued.
                let spellings = names.iter().flat_map(|name| [format!(".{name}"), format!("[\"{name}\"]")]);
                spellings
                    .map(|step| Address {
                        name: format!("{}.outputs{step}", source.name),
                        ..(*source).clone()
                    })
                    .any(|output| block.attribute_refers_to(attribute, &output))
            })
        };
        let attributes = values.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
        let derived = attributes
            .filter(|(name, _)| names_an_output(name))
            .filter(|(_, value)| {
                !leaves(&AttributePath::default(), value).iter().any(|(_, leaf)| self.secrets.is_copy(leaf))
            })
            .map(|(name, _)| AttributePath::of(name))
            .filter(|path| !self.record.paths_of(address).is_some_and(|known| known.reaches(path)));
        let derived: KeyPaths = derived.collect();
        self.record.add(address, &derived, &values["id"], self.key);
    }
}

impl Lens<'_> {
    /// Looks into documents and texts too, where a key can name a secret that the engine knows nothing of.
    fn find_secrets(&self, base: &AttributePath, value: &Value, found: &mut Found) {
        walk(&mut base.clone(), value, &mut |path, inner| {
            if self.is_secret_pair(inner) {
                found.known.extend(PAIR_VALUES.iter().filter_map(|field| inner.get(field)).cloned());
            }
            for (_, argument) in self.secret_arguments(inner) {
                found.add_from_text(argument.as_str().unwrap_or_default());
            }
            if inner.is_array() || inner.is_object() || is_empty(inner) || is_sealed(inner) {
                return;
            }
            if self.is_secret_itself(path) {
                found.known.push(inner.clone());
            } else if self.paired.covers(path)
                || self.once_secret.covers(path)
                || self.rules.carries_secrets(path)
            {
                found.suspected.push(inner.clone());
            }
            match (document(inner), inner.as_str()) {
                (Some(inside), _) => self.find_secrets(path, &inside, found),
                (None, Some(text)) => self.find_secrets_in_text(text, found),
                (None, None) => {}
            }
        });
    }

    fn find_secrets_in_text(&self, text: &str, found: &mut Found) {
        let by_name = |text| secret_parts(text, |name| self.rules.names_a_secret(name));
        for part in by_name(text) {
            if part.content.is_empty() {
                by_name(&text[part.range]).iter().for_each(|inner| found.add_from_text(&inner.content));
            } else {
                found.add_from_text(&part.content);
            }
        }
    }

    /// The names under which the resource's own documents may repeat a sensitive text, as a Helm release's
    /// metadata does its values. Where known secrets explain the mark, only theirs.
    fn names_in_marked_texts<'v>(&self, values: &'v Value) -> BTreeSet<&'v str> {
        let mut names = BTreeSet::new();
        if self.sensitive.is_empty() {
            return names;
        }
        let marked = leaves(&AttributePath::default(), values);
        for (_, text) in marked.iter().filter(|(path, _)| self.sensitive.covers(path)) {
            let mut all = settings(text.as_str().unwrap_or_default());
            all.retain(|setting| !setting.is_group());
            let (copies, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|setting| {
                !self.rules.names_a_secret(setting.name) && self.secrets.is_copy(&setting.content().into())
            });
            // What is named like a secret does not show why the engine marked the text.
            names.extend(if copies.is_empty() { others } else { copies }.iter().map(|setting| setting.name));
        }
        names
    }

    fn find_paths(&self, base: &AttributePath, value: &Value, names: &BTreeSet<&str>, paths: &mut KeyPaths) {
        for (path, leaf) in leaves(base, value) {
            let is_repeated = !base.is_empty()
                && matches!(path.0.last(), Some(Step::Key(key)) if names.contains(key.as_str()));
            let is_noted_by_mark = self.sensitive.covers(&path) && !leaf.is_boolean();
            let has_copy = || match leaf.as_str() {
                Some(text) => !self.secrets.copies_in(text).is_empty(),
                None => self.secrets.is_copy(leaf),
            };
            let inside = document(leaf);
            if !(is_repeated || is_noted_by_mark || inside.is_some() || has_copy()) {
                continue;
            }
            let is_always_hidden = self.shape.is_sensitive(&path)
                || self.is_named_secret(&path)
                || self.rules.carries_secrets(&path)
                || self.is_secret_argument(leaf);
            match (inside, leaf.as_str()) {
                _ if is_always_hidden => {}
                _ if is_repeated || is_noted_by_mark => paths.insert(&path),
                (Some(inside), _) => self.find_paths(&path, &inside, names, paths),
                (None, Some(text)) => self.find_paths_in_text(&path, text, paths),
                (None, None) => paths.insert(&path),
            }
        }
    }

    /// Where the resource repeats what now stands at a path that was once secret. That value is only taken
    /// for a secret, so it is not looked for in other resources.
    fn find_twins(&self, values: &Value, paths: &mut KeyPaths) {
        if self.once_secret.is_empty() {
            return;
        }
        let (mut texts, mut pending) = (Vec::new(), vec![(AttributePath::default(), values.clone())]);
        while let Some((base, value)) = pending.pop() {
            for (path, leaf) in leaves(&base, &value) {
                match (document(leaf), leaf.as_str()) {
                    (Some(inside), _) => pending.push((path, inside)),
                    (None, Some(text)) if text.len() >= SHORTEST_FRAGMENT && !is_word(text) => {
                        texts.push((path, text.to_owned()))
                    }
                    _ => {}
                }
            }
        }
        // In a list, the path also covers the elements that never were secret.
        let is_own = |path: &AttributePath| {
            self.once_secret.covers(path) && !matches!(path.0.last(), Some(Step::Index(_)))
        };
        let hidden: BTreeSet<&String> =
            texts.iter().filter(|(path, _)| is_own(path)).map(|(_, text)| text).collect();
        let twins = texts.iter().filter(|(path, text)| hidden.contains(text) && !self.hides(path));
        twins.for_each(|(path, _)| paths.insert(path));
    }

    /// In a text of several lines, a copy that lies in one setting makes only that setting secret.
    fn find_paths_in_text(&self, path: &AttributePath, text: &str, paths: &mut KeyPaths) {
        let text = masked(text, &self.secret_parts(path, text));
        if text.trim() == MASK {
            return paths.insert(path);
        }
        let all = if text.contains('\n') { settings(&text) } else { Vec::new() };
        for copy in self.secrets.copies_in(&text) {
            let nearest = all[..all.partition_point(|setting| setting.value_at <= copy.start)].last();
            match nearest.filter(|setting| setting.value().end >= copy.end) {
                Some(setting) => paths.insert(&path.key(setting.name)),
                None => paths.insert(path),
            }
        }
    }
}

impl Found {
    /// `password: postgres` must not make a secret of every image and user of that name.
    fn add_from_text(&mut self, secret: &str) {
        let uncommented = secret.split_once(" #").map(|(value, _)| value.trim_matches([' ', '"', '\'']));
        for secret in [secret].into_iter().chain(uncommented) {
            let is_common = is_word(secret) || secret.bytes().all(|byte| byte.is_ascii_digit());
            if is_common { &mut self.suspected } else { &mut self.known }.push(secret.into());
        }
    }
}
