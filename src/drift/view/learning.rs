//! Learning a stack's secrets from its states and plans, and noting the paths at which they stand.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::marks::{PAIR_VALUES, is_secret_pair, secret_arguments, walk_document};
use super::repeats::{Digest, digest};
use super::{Knowledge, ResourceView, marks_in_state};
use crate::drift::model::finding::MASK;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::piece::Piece;
use crate::drift::model::values::{KeyPaths, is_empty, leaves, walk, without_types};
use crate::drift::plan::Plan;
use crate::drift::secrets::names::{is_plain_name, may_name_an_object};
use crate::drift::secrets::settings::settings;
use crate::drift::secrets::text::{Part, masked, secret_parts};
use crate::drift::secrets::upstream::{is_upstream, telling_values};
use crate::drift::secrets::{SHORTEST_FRAGMENT, is_sealed, is_word};
use crate::graph::address::Address;
use crate::graph::state::State;

/// One object, with the engine's marks.
type Side<'a> = (&'a Address, &'a KeyPaths, &'a Value);
/// The same, for one that may have been unpacked only for this look.
type OpenedSide<'a> = (&'a Address, &'a KeyPaths, Cow<'a, Value>);
/// The names of some outputs, by the data source that reads them.
type Outputs<'a> = BTreeMap<&'a Address, BTreeSet<&'a str>>;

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
        let marks = Vec::from_iter(state.instances.values().map(marks_in_state));
        let sides = || {
            (state.instances.iter().zip(&marks))
                .map(|((address, one), marked)| (address, marked, Cow::Owned(without_types(&one.attributes))))
        };
        for (address, instance) in state.instances.iter().filter(|(address, _)| is_upstream(address)) {
            let values = without_types(&instance.attributes);
            self.secrets.suspect(&values["outputs"]);
            self.stored_upstreams.push((address.clone(), values));
        }
        self.learn_all(sides, |_, _| KeyPaths::default());
    }

    pub fn learn_plan(&mut self, plan: &Plan) {
        let variables =
            plan.variables.iter().filter(|(name, _)| plan.configuration.is_sensitive_variable(name));
        variables.for_each(|(_, value)| self.secrets.add(value));
        let stored = std::mem::take(&mut self.stored_upstreams);
        let read = plan.objects.iter().map(|(address, object)| (address, &object.values));
        let upstreams = stored.iter().map(|(address, values)| (address, values)).chain(read);
        let (mut sensitive, mut presumed) = (Outputs::new(), Outputs::new());
        for (address, values) in upstreams.filter(|(address, _)| is_upstream(address)) {
            let upstream = self.record.upstreams.get(address).cloned().unwrap_or_default();
            let outputs = values["outputs"].as_object().into_iter().flatten();
            for (name, value) in outputs.filter(|(name, _)| !upstream.open.contains(*name)) {
                let is_sensitive = upstream.sensitive.contains(name);
                self.secrets.suspect(value);
                for value in telling_values(name, value, is_sensitive || !upstream.is_read, self.rules) {
                    if is_sensitive { self.secrets.add(value) } else { self.secrets.presume(value) }
                }
                let outputs = if is_sensitive { &mut sensitive } else { &mut presumed };
                outputs.entry(address).or_default().insert(name);
            }
        }
        plan.moves().for_each(|(from, to)| self.record.copy(from, to));

        self.learn_all(
            || plan.sides(),
            |knowledge, side| {
                let mut paths = knowledge.derived_paths(side, plan, &sensitive);
                paths.include(&knowledge.traced_paths(side, &sensitive));
                paths
            },
        );
        if presumed.is_empty() {
            return;
        }
        for (address, marked, values) in plan.sides() {
            let side = (address, marked, &*values);
            let mut paths = self.secret_paths(side);
            paths.include(&self.derived_paths(side, plan, &presumed));
            paths.include(&self.traced_paths(side, &presumed));
            if !paths.is_empty() {
                self.record.presumed.entry(side.0.clone()).or_default().include(&paths);
            }
        }
    }

    /// For want of a state. They are sealed, so this finds only what was not known for a secret.
    pub fn learn_baselines(&mut self, baselines: &BTreeMap<Address, Value>) {
        let unmarked = KeyPaths::default();
        let sides = || baselines.iter().map(|(address, values)| (address, &unmarked, Cow::Borrowed(values)));
        self.learn_all(sides, |_, _| KeyPaths::default());
    }

    /// First the secrets of all, since a copy of one can stand in any other.
    fn learn_all<'s, I: Iterator<Item = OpenedSide<'s>>>(
        &mut self,
        sides: impl Fn() -> I,
        further: impl Fn(&Self, Side<'_>) -> KeyPaths,
    ) {
        let digests =
            sides().map(|(address, marked, values)| self.learn((address, marked, &values))).collect();
        self.note_paths(sides(), digests, further);
    }

    /// Gives the digest of the side.
    fn learn(&mut self, side: Side<'_>) -> Digest {
        let ((address, marked, values), own) = (side, self.digest_of(side));
        let once_secret = (self.record.paths_of(address), self.record.presumed.get(address));
        if self.repeats.learnt.insert(digest(&(own, once_secret))) {
            let (view, mut found) = (self.view(address, marked, &[values]), Found::default());
            walk(&mut AttributePath::default(), values, &mut |path, inner| {
                view.find_secrets(path, inner, &mut found)
            });
            drop(view);
            found.known.iter().for_each(|leaf| self.secrets.add(leaf));
            found.suspected.iter().for_each(|leaf| self.secrets.suspect(leaf));
        }
        own
    }

    /// With what the schema says of its values, since that may have been read meanwhile.
    fn digest_of(&self, side: Side<'_>) -> Digest {
        let ((address, _, values), mut sensitive) = (side, Vec::new());
        if let Some(schema) = self.schemas.get(&address.resource_type) {
            walk(&mut AttributePath::default(), values, &mut |path, inner| {
                sensitive.extend((!is_empty(inner) && schema.is_sensitive(path)).then(|| path.clone()));
            });
        }
        digest(&(side, sensitive))
    }

    /// These paths are kept for good, so what is only presumed is set aside meanwhile.
    fn note_paths<'s>(
        &mut self,
        sides: impl Iterator<Item = OpenedSide<'s>>,
        digests: Vec<Digest>,
        further: impl Fn(&Self, Side<'_>) -> KeyPaths,
    ) {
        let all = self.secrets.certain().map(|certain| std::mem::replace(&mut self.secrets, certain));
        let presumed = std::mem::take(&mut self.record.presumed);
        for ((address, marked, values), own) in sides.zip(digests) {
            let side = (address, marked, &*values);
            let premises = digest(&(own, self.record.paths_of(address), self.secrets.count_certain()));
            if !self.repeats.without_paths.contains(&premises) {
                let paths = self.secret_paths(side);
                self.record.add(address, &paths, &values["id"], self.key);
                self.repeats.without_paths.extend(paths.is_empty().then_some(premises));
            }
            let paths = further(self, side);
            if !paths.is_empty() {
                self.record.add(address, &paths, &values["id"], self.key);
                // The resource may repeat those values.
                let twins = self.secret_paths(side);
                self.record.add(address, &twins, &values["id"], self.key);
            }
        }
        self.record.presumed = presumed;
        if let Some(all) = all {
            self.secrets = all;
        }
    }

    /// What is secret only by its present value or mark, which the next value may lack.
    fn secret_paths(&self, (address, marked, values): Side<'_>) -> KeyPaths {
        let mut paths = KeyPaths::default();
        if !address.is_managed() {
            return paths;
        }
        let view = self.view(address, marked, &[values]);
        let names = view.names_in_marked_texts(values);
        walk(&mut AttributePath::default(), values, &mut |path, inner| {
            view.find_paths(path, inner, false, &names, &mut paths);
        });
        view.find_twins(values, &mut paths);
        paths.widen_at(|key| view.seal_key(key) != key);
        paths
    }

    /// Where the code puts one of `outputs`, by whatever way. A text that only holds a copy is masked as any is.
    fn traced_paths(&self, (address, _, values): Side<'_>, outputs: &Outputs<'_>) -> KeyPaths {
        let mut paths = KeyPaths::default();
        let derivations = (!outputs.is_empty()).then(|| self.derivations.get(&address.block())).flatten();
        let Some(derivations) = derivations else { return paths };
        for derivation in derivations {
            let mut secret = outputs.iter().filter(|(source, _)| source.block() == derivation.source);
            let is_read = |name: &&str| derivation.outputs.is_empty() || derivation.outputs.contains(*name);
            if !secret.any(|(_, names)| names.iter().any(is_read)) {
                continue;
            }
            let (attribute, own) =
                (derivation.path.attribute(), KeyPaths::from_iter([derivation.path.clone()]));
            let mut there = leaves(&AttributePath::of(attribute), &values[attribute]);
            there.retain(|(path, _)| own.covers(path) || own.reaches(path));
            // In a document, or in the elements of a list, the copy may be another value's.
            let only_copies =
                there.iter().all(|(path, leaf)| own.covers(path) && self.secrets.holds_known(leaf));
            if !there.is_empty() && (derivation.is_transformed || !only_copies) {
                paths.insert(&derivation.path);
            }
        }
        paths
    }

    /// For want of the code, a plan tells this much: an argument that names a secret output, and shows no copy of
    /// it, has computed something from it.
    fn derived_paths(&self, (address, _, values): Side<'_>, plan: &Plan, outputs: &Outputs<'_>) -> KeyPaths {
        if outputs.is_empty() {
            return KeyPaths::default();
        }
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
        derived.collect()
    }
}

impl ResourceView<'_> {
    /// Looks into documents and texts too, where a key can name a secret that the engine knows nothing of.
    fn find_secrets(&self, path: &AttributePath, value: &Value, found: &mut Found) {
        if value.is_array() || value.is_object() {
            if is_secret_pair(&self.rules, value) {
                found.known.extend(PAIR_VALUES.iter().filter_map(|field| value.get(field)).cloned());
            }
            for (_, _, secret) in secret_arguments(&self.rules, path, value) {
                found.add_from_text(secret);
            }
            return;
        }
        if is_empty(value) || is_sealed(value) {
            return;
        }
        if self.is_secret_itself(path) {
            let values = if self.may_be_name(path, value) { &mut found.suspected } else { &mut found.known };
            values.push(value.clone());
        } else if let Some(text) = value.as_str().filter(|_| self.is_in_a_kubernetes_secret(path, value)) {
            found.add_from_text(text);
        } else if self.marks.paired.covers(path)
            || self.once_secret.covers(path)
            || self.rules.carries_secrets(path)
        {
            found.suspected.push(value.clone());
        }
        if !walk_document(path, value, &mut |path, inner| self.find_secrets(path, inner, found))
            && let Some(text) = value.as_str()
        {
            self.find_secrets_in_text(text, found);
        }
    }

    fn is_in_a_kubernetes_secret(&self, path: &AttributePath, value: &Value) -> bool {
        let is_its_map = |map: &[Step]| self.marks.secret_data.contains(&AttributePath(map.to_vec()));
        !self.marks.secret_data.is_empty()
            && path.0.split_last().is_some_and(|(_, map)| is_its_map(map))
            && !is_plain_name(path, value)
    }

    fn may_be_name(&self, path: &AttributePath, value: &Value) -> bool {
        let attribute = AttributePath::of(path.attribute());
        let is_secret_as_a_part = path.0.get(1).is_some_and(|step| matches!(step, Step::Key(_)))
            && self.is_secret_itself(&attribute);
        if is_secret_as_a_part && is_plain_name(path, value) {
            return true;
        }
        let (Some(Step::Key(key)), Some(text)) = (path.0.last(), value.as_str()) else { return false };
        may_name_an_object(key, text) && !self.sensitive.covers(path) && !self.schema.is_sensitive(path)
    }

    fn find_secrets_in_text(&self, text: &str, found: &mut Found) {
        let by_name = |text| secret_parts(text, |name| self.rules.names_a_secret(name));
        for part in by_name(text) {
            if part.content.is_empty() {
                by_name(&text[part.range]).iter().for_each(|inner| found.add_part(inner));
            } else {
                found.add_part(&part);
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

    fn find_paths(
        &self,
        path: &AttributePath,
        leaf: &Value,
        is_in_document: bool,
        names: &BTreeSet<&str>,
        paths: &mut KeyPaths,
    ) {
        if leaf.is_array() || leaf.is_object() || is_empty(leaf) {
            return;
        }
        let is_repeated =
            is_in_document && matches!(path.0.last(), Some(Step::Key(key)) if names.contains(key.as_str()));
        let is_noted_by_mark = self.sensitive.covers(path) && !leaf.is_boolean();
        let inside = Piece::of_document(leaf);
        if !(is_repeated || is_noted_by_mark || inside.is_some() || self.secrets.holds_known(leaf)) {
            return;
        }
        let is_always_hidden = self.schema.is_sensitive(path)
            || self.is_named_secret(path)
            || self.rules.carries_secrets(path)
            || self.is_secret_argument(leaf);
        match (inside, leaf.as_str()) {
            _ if is_always_hidden => {}
            _ if is_repeated || is_noted_by_mark => paths.insert(path),
            (Some(inside), _) => {
                inside.walk(&mut path.clone(), &[], &mut |path, inner| {
                    self.find_paths(path, inner, true, names, paths)
                });
            }
            (None, Some(text)) => self.find_paths_in_text(path, text, paths),
            (None, None) => paths.insert(path),
        }
    }

    /// Where the resource repeats what now stands at a path that was once secret. That value is only taken
    /// for a secret, so it is not looked for in other resources.
    fn find_twins(&self, values: &Value, paths: &mut KeyPaths) {
        if self.once_secret.is_empty() {
            return;
        }
        // In a list, the path also covers the elements that never were secret.
        let is_own = |path: &AttributePath| {
            self.once_secret.covers(path) && !matches!(path.0.last(), Some(Step::Index(_)))
        };
        let (mut hidden, root) = (BTreeSet::new(), &mut AttributePath::default());
        walk(root, values, &mut |path, inner| {
            visit_texts(path, inner, &mut |path, text| hidden.extend(is_own(path).then(|| text.to_owned())));
        });
        if hidden.is_empty() {
            return;
        }
        walk(root, values, &mut |path, inner| {
            visit_texts(path, inner, &mut |path, text| {
                if hidden.contains(text) && !self.hides(path) {
                    paths.insert(path);
                }
            });
        });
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

/// A text that is too long to repeat by chance, or each such text in the document that it holds.
fn visit_texts(path: &AttributePath, value: &Value, visit: &mut dyn FnMut(&AttributePath, &str)) {
    match (Piece::of_document(value), value.as_str()) {
        (Some(inside), _) => {
            inside.walk(&mut path.clone(), &[], &mut |path, inner| visit_texts(path, inner, visit))
        }
        (None, Some(text)) if text.len() >= SHORTEST_FRAGMENT && !is_word(text) => visit(path, text),
        _ => {}
    }
}

impl Found {
    fn add_part(&mut self, part: &Part) {
        if part.may_be_name {
            self.suspected.push(part.content.as_str().into());
        } else {
            self.add_from_text(&part.content);
        }
    }

    /// `password: postgres` must not make a secret of every image and user of that name.
    fn add_from_text(&mut self, secret: &str) {
        let uncommented = secret.split_once(" #").map(|(value, _)| value.trim_matches([' ', '"', '\'']));
        // What follows a semicolon may be a connection string's next field.
        let first_field = secret.split_once(';').map(|(value, _)| value).filter(|_| secret.contains('='));
        for secret in [secret].into_iter().chain(uncommented).chain(first_field) {
            let is_common = is_word(secret) || secret.bytes().all(|byte| byte.is_ascii_digit());
            if is_common { &mut self.suspected } else { &mut self.known }.push(secret.into());
        }
    }
}
