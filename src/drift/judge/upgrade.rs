//! Telling a provider's new way of reading an object from a change to the object.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::probe_result::ProbeResult;
use crate::drift::model::finding::ProviderUpgrade;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{KeyPaths, is_unset};

/// Provider versions by `namespace/type`. A state does not record them, so driftd does.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProviderVersions {
    pub serial: u64,
    /// As they were when this serial of the state was first seen.
    pub with_state: BTreeMap<String, String>,
    pub current: BTreeMap<String, String>,
}

impl ProviderVersions {
    /// `locked` holds source addresses with their versions.
    pub fn update<'a>(
        &self,
        serial: u64,
        locked: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> ProviderVersions {
        let current: BTreeMap<_, _> =
            locked.map(|(source, version)| (short_name(source).into(), version.into())).collect();
        let mut with_state = current.clone();
        if serial == self.serial {
            with_state.extend(self.with_state.clone());
        }
        ProviderVersions { serial, with_state, current }
    }

    pub(super) fn is_upgraded(&self, source: &str) -> bool {
        self.with_state.get(short_name(source)) != self.current.get(short_name(source))
    }

    pub(super) fn upgrade_of(&self, source: &str) -> ProviderUpgrade {
        let provider = short_name(source);
        let to = self.current.get(provider).cloned();
        let from = self.with_state.get(provider).filter(|from| to.as_ref().is_some_and(|to| to != *from));
        ProviderUpgrade { provider: provider.to_owned(), from: from.cloned(), to }
    }
}

fn short_name(source: &str) -> &str {
    source.split_once('/').map_or(source, |(_host, name)| name)
}

/// The fields that today's schema has and the stored object never had: the state cannot have
/// drifted from a value that it did not record.
pub(super) fn unrecorded(stored: &Value, upgraded: &Value) -> KeyPaths {
    fn collect(path: &mut AttributePath, stored: &Value, upgraded: &Value, found: &mut KeyPaths) {
        match (stored, upgraded) {
            _ if stored == upgraded => {}
            // A state wraps a value of dynamic type, and no schema has fields in it.
            (Value::Object(old), _) if old.keys().eq(["type", "value"]) => {}
            (Value::Object(old), Value::Object(new)) => {
                for (key, value) in new {
                    path.0.push(Step::Key(key.clone()));
                    match old.get(key) {
                        Some(kept) => collect(path, kept, value, found),
                        None if is_unset(value) || *value == 0 => found.insert(path),
                        None => {}
                    }
                    path.0.pop();
                }
            }
            (Value::Array(old), Value::Array(new)) => {
                for (kept, value) in old.iter().zip(new) {
                    collect(path, kept, value, found);
                }
            }
            _ => {}
        }
    }
    let mut found = KeyPaths::default();
    collect(&mut AttributePath::default(), stored, upgraded, &mut found);
    found
}

/// Types with the attributes that moved on every one of their several instances at once.
pub(super) fn moved_everywhere(probed: &ProbeResult) -> BTreeMap<String, BTreeSet<String>> {
    let mut by_type: BTreeMap<&str, (usize, BTreeSet<&str>)> = BTreeMap::new();
    for seen in probed.seen.values() {
        let all = || seen.real.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        let (count, moved) = by_type.entry(&seen.address.resource_type).or_insert_with(|| (0, all()));
        *count += 1;
        let state = seen.state();
        moved.retain(|name| state[name] != seen.real[name]);
    }
    let several = by_type.into_iter().filter(|(_, (count, _))| *count > 1);
    several
        .map(|(name, (_, moved))| (name.to_owned(), moved.into_iter().map(str::to_owned).collect()))
        .collect()
}
