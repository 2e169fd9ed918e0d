//! What another state says of its outputs. The engine drops that when it reads them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Secrets, is_word};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{leaves, without_types};
use crate::drift::rules::Rules;
use crate::graph::address::Address;
use crate::graph::state::State;

/// An output that is neither open nor sensitive is presumed to be a secret.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Upstream {
    pub open: BTreeSet<String>,
    pub sensitive: BTreeSet<String>,
    /// A keyed digest of the data source's object, when the state was last asked for.
    pub asked_for: String,
    pub asked_at: DateTime<Utc>,
    /// Whether it could be read that time.
    pub is_read: bool,
}

/// By the resource block.
pub type Derivations = BTreeMap<Address, BTreeSet<Derivation>>;

/// A path whose value the code takes from another state's outputs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Derivation {
    pub path: AttributePath,
    /// The block of the `terraform_remote_state`.
    pub source: Address,
    /// Empty where it may be any.
    pub outputs: BTreeSet<String>,
    /// A function has had it, so the value may hold it in a form that no search finds.
    pub is_transformed: bool,
}

pub fn is_upstream(address: &Address) -> bool {
    !address.is_managed() && address.resource_type == "terraform_remote_state"
}

/// The objects of the data sources by which a state reads others.
pub fn sources_in(state: &State) -> impl Iterator<Item = (&Address, Value)> {
    let sources = state.instances.iter().filter(|(address, _)| is_upstream(address));
    sources.map(|(address, source)| (address, without_types(&source.attributes)))
}

/// The values in an output of which a copy is no coincidence. A word is one of them only under a key that
/// is named like a secret, or as the whole of an output that `is_likely_secret`.
pub fn telling_values<'v>(
    name: &str,
    output: &'v Value,
    is_likely_secret: bool,
    rules: &Rules,
) -> Vec<&'v Value> {
    if output.is_string() && (is_likely_secret || rules.names_a_secret(name)) {
        return vec![output];
    }
    let is_named = |step: &Step| matches!(step, Step::Key(key) if rules.names_a_secret(key));
    (leaves(&AttributePath::default(), output).into_iter())
        .filter(|(path, leaf)| !leaf.as_str().is_some_and(is_word) || path.0.iter().any(is_named))
        .map(|(_, leaf)| leaf)
        .collect()
}

impl Upstream {
    /// `read` is the data source's object, and `state` the state that it reads. That state has lost the marks
    /// of what it reads in turn, so `further` has what is known of those states.
    pub fn learn(
        &mut self,
        read: &Value,
        state: &State,
        further: &BTreeMap<Address, Upstream>,
        rules: &Rules,
    ) {
        let mut sensitive = Secrets::default();
        let mut presumed = Secrets::default();
        let unread = Upstream::default();
        for (address, source) in sources_in(state) {
            let upstream = further.get(address).unwrap_or(&unread);
            let outputs = source["outputs"].as_object().into_iter().flatten();
            for (name, value) in outputs.filter(|(name, _)| !upstream.open.contains(*name)) {
                let secrets = if upstream.sensitive.contains(name) { &mut sensitive } else { &mut presumed };
                for value in telling_values(name, value, true, rules) {
                    secrets.add(value);
                }
            }
        }
        let defaults = read["defaults"].as_object().into_iter().flatten();
        self.open.extend(defaults.map(|(name, _)| name.clone()));
        for (name, output) in &state.outputs {
            let values = leaves(&AttributePath::default(), &output.value);
            let holds = |secrets: &Secrets| values.iter().any(|(_, leaf)| secrets.holds_known(leaf));
            self.open.remove(name);
            self.sensitive.remove(name);
            if output.sensitive || holds(&sensitive) {
                self.sensitive.insert(name.clone());
            } else if !holds(&presumed) {
                self.open.insert(name.clone());
            }
        }
    }
}
