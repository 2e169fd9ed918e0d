//! What is known about providers, as data: severity, noise, secrets, echoes, selectors and vouchers.
//!
//! The built-in files in `config/rules/` and users' files share one format. Users' entries beat
//! built-in ones; within a layer the most specific wins, and ties go to the later.

mod cloud;
mod echo;
#[cfg(test)]
mod echo_tests;
mod element;
mod format;
mod listing;
mod movement;
mod ownership;
mod pattern;
pub mod rating;
mod resource;
mod scope;
mod secret;
mod siblings;
#[cfg(test)]
mod tests;
mod validation;
#[cfg(test)]
mod value_tests;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::cloud::{CloudRule, Readings};
pub use self::format::{
    Comparison, EchoRule, FunctionalRule, Level, List, MirrorRule, NoiseRule, OwnTagsRule, Pack,
    RecomputedRule, Rule, RuleFile, SecretRule, SelectorRule, SetRule, VoucherRule,
};
pub use self::listing::Entry;
pub use self::movement::Movement;
use self::ownership::OwnershipTables;
pub use self::ownership::{OwnerRule, Ownership};
pub use self::pattern::AttributePattern;
pub use self::resource::ResourceRules;
use self::scope::{Layer, Origin, Scoped, applying};
use self::secret::Secret;
pub use self::siblings::Siblings;
use super::model::finding::Severity;
use super::model::path::AttributePath;
use super::model::values::leaves;
use crate::graph::address::Address;

/// The name and text of each built-in file.
pub const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));

#[derive(Debug, Clone)]
pub struct Rules {
    rules: Vec<Scoped<Rule>>,
    noise: Vec<Scoped<Noise>>,
    secrets: Vec<Scoped<Secret>>,
    mirrors: Vec<Scoped<Mirror>>,
    recomputed: Vec<Scoped<RecomputedRule>>,
    sets: Vec<Scoped<SetRule>>,
    echoes: Vec<Scoped<EchoRule>>,
    vouchers: Vec<Scoped<VoucherRule>>,
    selectors: Vec<Scoped<SelectorRule>>,
    own_tags: Vec<Scoped<OwnTagsRule>>,
    functional: Vec<Scoped<FunctionalRule>>,
    clouds: Vec<Scoped<CloudRule>>,
    ownership: OwnershipTables,
}

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Rating {
    /// `None` means that the change is ignored.
    pub severity: Option<Severity>,
    /// The rule's name, and its source in brackets.
    pub rule: String,
    pub reason: Option<String>,
    /// The change opens, widens, unencrypts or stops recording.
    pub exposes: bool,
    /// The rule has an `attribute` for this path, and its tests passed.
    pub names_path: bool,
}

#[derive(Debug, Clone)]
pub struct Noise {
    pub compare: Comparison,
    pub reason: String,
    attribute: List<AttributePattern>,
}

/// The top-level map `attribute` repeats the map `of`.
#[derive(Debug, Clone, PartialEq)]
pub struct Mirror {
    pub attribute: String,
    pub of: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("{file}: [[{table}]] number {number} {problem}")]
    Entry { file: String, table: &'static str, number: usize, problem: &'static str },
    #[error("the built-in rules {0:?} cannot be read, which is a bug in driftd")]
    BuiltIn(&'static str, #[source] Box<toml::de::Error>),
}

impl Rules {
    /// The built-in rules, under the user's files, each given with the name to cite it by.
    pub fn new(user: Vec<(String, RuleFile)>) -> Result<Rules, RulesError> {
        let mut rules = Rules {
            rules: Vec::new(),
            noise: Vec::new(),
            secrets: Vec::new(),
            mirrors: Vec::new(),
            recomputed: Vec::new(),
            sets: Vec::new(),
            echoes: Vec::new(),
            vouchers: Vec::new(),
            selectors: Vec::new(),
            own_tags: Vec::new(),
            functional: Vec::new(),
            clouds: Vec::new(),
            ownership: OwnershipTables::default(),
        };
        let mut built_in: Vec<(&str, RuleFile)> = Vec::new();
        for (name, text) in BUILT_IN {
            let file = toml::from_str(text).map_err(|error| RulesError::BuiltIn(name, Box::new(error)))?;
            built_in.push((name, file));
        }
        // Ties go to the later, and a pack knows better than what holds for every provider.
        built_in.sort_by_key(|(_, file)| file.pack.is_some());
        for (name, file) in built_in {
            rules.add(&Origin { layer: Layer::BuiltIn, source: format!("built-in {name}").into() }, file)?;
        }
        for (source, file) in user {
            rules.add(&Origin { layer: Layer::User, source: source.into() }, file)?;
        }
        // Where no rule knows the cloud, nothing says that its IDs do not repeat from server to server.
        for echo in rules.echoes.iter_mut().map(|scoped| &mut scoped.entry) {
            let is_known = |of_type: &String| {
                rules.clouds.iter().any(|cloud| of_type.split('_').next() == Some(&cloud.entry.provider))
            };
            echo.by_name = echo.by_name.or((!echo.parent.iter().all(is_known)).then_some(true));
        }
        Ok(rules)
    }

    pub fn for_resource(&self, address: &Address) -> ResourceRules<'_> {
        ResourceRules {
            rules: applying(&self.rules, address),
            noise: applying(&self.noise, address),
            secrets: applying(&self.secrets, address),
            mirrors: self.mirrors_in(address),
            recomputed: applying(&self.recomputed, address),
            sets: applying(&self.sets, address),
            functional: applying(&self.functional, address),
            echoes: self.echoes_in(&address.resource_type),
        }
    }

    /// Who, other than a person, moves this resource's values.
    pub fn ownership(&self, address: &Address) -> Ownership<'_> {
        self.ownership.of(address)
    }

    /// Whether an update in place of this path is known to write nothing else. `real` is the whole object.
    pub fn has_voucher(&self, address: &Address, path: &AttributePath, real: &Value) -> bool {
        let is_set = |pattern: &AttributePattern| {
            leaves(&AttributePath::default(), real)
                .iter()
                .any(|(at, leaf)| pattern.covers(at) && **leaf != false)
        };
        applying(&self.vouchers, address).into_iter().map(|applied| applied.entry).any(|voucher| {
            voucher.attribute.iter().any(|pattern| pattern.covers(path))
                && !voucher.unless.as_deref().unwrap_or_default().iter().any(is_set)
                && voucher.needs.as_deref().unwrap_or_default().iter().all(is_set)
        })
    }

    /// Where this resource or data source may hold selectors.
    pub fn selectors(&self, address: &Address) -> Vec<&SelectorRule> {
        applying(&self.selectors, address).into_iter().map(|applied| applied.entry).collect()
    }

    pub fn own_tags(&self, address: &Address) -> Vec<&AttributePattern> {
        applying(&self.own_tags, address)
            .into_iter()
            .flat_map(|applied| applied.entry.attribute.iter())
            .collect()
    }

    pub fn cloud(&self, provider: &str) -> Option<&CloudRule> {
        self.clouds.iter().rev().map(|scoped| &scoped.entry).find(|rule| rule.provider == provider)
    }

    /// Whether a name, such as a variable's, is one that secrets go by in any resource.
    pub fn names_a_secret(&self, name: &str) -> bool {
        self.for_resource(&Address::of_no_type()).names_a_secret(name)
    }

    /// The types of resource that a parent of this type may echo, each once.
    pub fn sibling_types<'a>(&'a self, parent_type: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let siblings = self.echoes_in(parent_type).into_iter().flat_map(|echo| echo.sibling.iter());
        siblings.map(String::as_str).collect::<BTreeSet<_>>().into_iter()
    }

    fn mirrors_in(&self, address: &Address) -> Vec<&Mirror> {
        let mut mirrors = applying(&self.mirrors, address);
        mirrors.sort_by_key(|mirror| (&mirror.entry.attribute, mirror.origin.layer, mirror.specificity()));
        mirrors.reverse();
        mirrors.dedup_by_key(|mirror| &mirror.entry.attribute);
        mirrors.into_iter().map(|mirror| mirror.entry).collect()
    }

    fn echoes_in(&self, parent_type: &str) -> Vec<&EchoRule> {
        let echoes = self.echoes.iter().map(|scoped| &scoped.entry);
        echoes.filter(|echo| echo.has_parent(parent_type)).collect()
    }

    fn add(&mut self, origin: &Origin, mut file: RuleFile) -> Result<(), RulesError> {
        validation::check_file(&origin.source, &file)?;
        self.ownership.add(origin, &mut file);
        for mut rule in file.rule {
            self.rules.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for NoiseRule { resource, attribute, compare, reason } in file.noise {
            self.noise.push(Scoped::new(origin, resource, Noise { compare, reason, attribute }));
        }
        for mut rule in file.secret {
            self.secrets.push(Scoped::new(origin, rule.resource.take(), Secret::new(rule)));
        }
        for MirrorRule { resource, attribute, of } in file.mirror {
            let mirrors = attribute.iter().map(|name| Mirror { attribute: name.clone(), of: of.clone() });
            self.mirrors.extend(mirrors.map(|mirror| Scoped::new(origin, resource.clone(), mirror)));
        }
        for mut rule in file.recomputed {
            self.recomputed.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.set {
            self.sets.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for rule in file.voucher {
            self.vouchers.push(Scoped::new(origin, Some(rule.resource.clone()), rule));
        }
        for mut rule in file.selector {
            self.selectors.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.own_tags {
            self.own_tags.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.functional {
            self.functional.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        self.clouds.extend(file.cloud.into_iter().map(|cloud| Scoped::new(origin, None, cloud)));
        self.echoes.extend(file.echo.into_iter().map(|echo| Scoped::new(origin, None, echo)));
        Ok(())
    }
}
