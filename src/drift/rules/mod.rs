//! What is known about providers, as data: severity, noise, secrets, echoes, selectors and vouchers.
//!
//! The built-in files in `config/rules/` and users' files share one format. Users' entries beat
//! built-in ones; within a layer the most specific wins, and ties go to the later.

mod access;
mod audit;
mod authors;
pub mod child;
mod cloud;
mod console;
#[cfg(test)]
mod direction_tests;
mod echo;
#[cfg(test)]
mod echo_tests;
mod element;
mod format;
mod inline_lists;
pub mod inventory;
mod listing;
mod meaning;
mod movement;
pub mod mute;
mod narrowing;
mod ownership;
#[cfg(test)]
mod pack_tests;
mod packs;
mod pattern;
pub mod rating;
pub mod reach;
mod removal;
mod resource;
mod scope;
mod secret;
mod siblings;
mod stated;
mod tables;
#[cfg(test)]
mod tests;
mod validation;
#[cfg(test)]
mod value_tests;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::audit::{AuditRule, AuditRules};
pub use self::child::Call;
pub use self::cloud::{CloudRule, Readings};
pub use self::element::field;
pub use self::format::{
    Comparison, EchoRule, FunctionalRule, Level, List, MirrorRule, NoiseRule, OwnTagsRule, Pack,
    RecomputedRule, Rule, RuleFile, SecretRule, SelectorRule, SetRule, VoucherRule,
};
pub use self::listing::Entry;
pub use self::movement::Movement;
use self::ownership::values_at;
pub use self::ownership::{LocalRule, OwnerRule, Ownership, TimerRule};
pub use self::packs::{BUILT_IN, PackEntry};
use self::packs::{BuiltInFile, FILES};
pub use self::pattern::AttributePattern;
use self::reach::Reach;
pub use self::removal::RemovalRule;
pub use self::resource::ResourceRules;
use self::scope::{Applied, Layer, Origin, Table};
pub use self::siblings::Siblings;
use self::tables::Tables;
use super::model::finding::Severity;
use super::model::path::AttributePath;
use crate::graph::address::Address;

#[derive(Debug, Clone)]
pub struct Rules {
    user: Tables,
    /// The providers whose built-in packs are turned off.
    disabled: BTreeSet<&'static str>,
    reaches: Vec<Reach>,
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
    #[error("no built-in pack is called {name:?}; they are {known}")]
    UnknownPack { name: String, known: String },
}

impl Rules {
    /// The built-in rules, under the user's files, each given with the name to cite it by.
    pub fn new(user: Vec<(String, RuleFile)>) -> Result<Rules, RulesError> {
        let reaches = user.iter().flat_map(|(source, file)| Reach::all_in(source, file)).collect();
        let mut rules = Rules { user: Tables::default(), disabled: BTreeSet::new(), reaches };
        let mut tables = Tables::default();
        for (source, file) in user {
            tables.add(&Origin { layer: Layer::User, source: source.into() }, file)?;
        }
        tables.distrust_ids(|provider| rules.cloud(provider).is_some());
        rules.user = tables;
        Ok(rules)
    }

    pub fn built_in() -> Rules {
        Rules { user: Tables::default(), disabled: BTreeSet::new(), reaches: Vec::new() }
    }

    /// Turns a built-in pack off, but for its safeguards.
    pub fn without(mut self, pack: &str) -> Result<Rules, RulesError> {
        let names = || FILES.iter().filter(|file| file.is_pack).map(|file| file.name);
        let unknown =
            || RulesError::UnknownPack { name: pack.to_owned(), known: Vec::from_iter(names()).join(", ") };
        self.disabled.insert(names().find(|name| *name == pack).ok_or_else(unknown)?);
        Ok(self)
    }

    /// What to tell of a locked provider whose major version its packs were not checked against.
    pub fn doubts(&self, source: &str, version: &str) -> Vec<String> {
        let provider = packs::provider_at(source);
        let packs = self.layers(provider).flat_map(|tables| &tables.packs).map(|scoped| &scoped.entry);
        packs
            .filter(|pack| pack.provider == provider)
            .filter_map(|pack| pack.doubt(source, version))
            .collect()
    }

    pub fn for_resource(&self, address: &Address) -> ResourceRules<'_> {
        let mut rules = self.applying(address, |tables| &tables.rules);
        ResourceRules {
            by_author: rules.extract_if(.., |rule| rule.entry.names_an_author()).collect(),
            rules,
            noise: self.applying(address, |tables| &tables.noise),
            secrets: self.applying(address, |tables| &tables.secrets),
            mirrors: self.mirrors_in(address),
            recomputed: self.applying(address, |tables| &tables.recomputed),
            sets: self.applying(address, |tables| &tables.sets),
            functional: self.applying(address, |tables| &tables.functional),
            echoes: self.echoes_in(&address.resource_type),
            covering: Default::default(),
        }
    }

    /// Whether a severity can depend on who made a change.
    pub fn name_authors(&self) -> bool {
        self.user.rules.iter().any(|rule| rule.entry.names_an_author())
    }

    /// What the users' own entries set out to match.
    pub fn reaches(&self) -> &[Reach] {
        &self.reaches
    }

    /// Who, other than a person, moves this resource's values.
    pub fn ownership(&self, address: &Address) -> Ownership<'_> {
        Ownership {
            owners: self.entries_for(address, |tables| &tables.ownership.owners),
            follows: self.entries_for(address, |tables| &tables.ownership.follows),
            revealing: self.entries_for(address, |tables| &tables.ownership.revealing),
            timers: self.timers(address),
            local: self.entries_for(address, |tables| &tables.ownership.local),
        }
    }

    pub fn timers(&self, address: &Address) -> Vec<&TimerRule> {
        self.entries_for(address, |tables| &tables.ownership.timers)
    }

    /// Whether an update in place of this path is known to write nothing else. `real` is the whole object.
    pub fn has_voucher(&self, address: &Address, path: &AttributePath, real: &Value) -> bool {
        self.entries_for(address, |tables| &tables.vouchers).into_iter().any(|rule| vouches(rule, path, real))
    }

    /// Whether such an update is known at least to send no file or content.
    pub fn uploads_nothing(&self, address: &Address, path: &AttributePath, real: &Value) -> bool {
        let rules = self.entries_for(address, |tables| &tables.no_uploads);
        self.has_voucher(address, path, real) || rules.into_iter().any(|rule| vouches(rule, path, real))
    }

    /// Where this resource or data source may hold selectors, for the resources of any provider.
    pub fn selectors(&self, address: &Address) -> Vec<&SelectorRule> {
        let layers = self.layers_where(|file| file.has_selectors);
        layers.flat_map(|tables| tables.selectors.applying(address)).map(|applied| applied.entry).collect()
    }

    pub fn own_tags(&self, address: &Address) -> Vec<&AttributePattern> {
        let layers = self.layers_where(|file| file.has_selectors);
        let applied = layers.flat_map(|tables| tables.own_tags.applying(address));
        applied.flat_map(|applied| applied.entry.attribute.iter()).collect()
    }

    pub fn cloud(&self, provider: &str) -> Option<&CloudRule> {
        self.layers(provider).filter_map(|tables| tables.cloud(provider)).last()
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
        let mut mirrors = self.applying(address, |tables| &tables.mirrors);
        mirrors.sort_by_key(|mirror| (&mirror.entry.attribute, mirror.origin.layer, mirror.specificity()));
        mirrors.reverse();
        mirrors.dedup_by_key(|mirror| &mirror.entry.attribute);
        mirrors.into_iter().map(|mirror| mirror.entry).collect()
    }

    fn echoes_in(&self, parent_type: &str) -> Vec<&EchoRule> {
        let echoes = self.layers(parent_type).flat_map(|tables| &tables.echoes).map(|scoped| &scoped.entry);
        echoes.filter(|echo| echo.has_parent(parent_type)).collect()
    }

    fn applying<'a, T>(
        &'a self,
        address: &Address,
        table: fn(&'a Tables) -> &'a Table<T>,
    ) -> Vec<Applied<'a, T>> {
        self.layers(&address.resource_type).flat_map(|tables| table(tables).applying(address)).collect()
    }

    fn entries_for<'a, T>(&'a self, address: &Address, table: fn(&'a Tables) -> &'a Table<T>) -> Vec<&'a T> {
        self.applying(address, table).into_iter().map(|applied| applied.entry).collect()
    }

    /// What holds for every provider, then this type's pack, then the user's files.
    fn layers(&self, resource_type: &str) -> impl Iterator<Item = &Tables> + use<'_> {
        Vec::from_iter(self.layers_where(|file| file.holds_for(resource_type))).into_iter()
    }

    fn layers_where(&self, is_needed: impl Fn(&BuiltInFile) -> bool) -> impl Iterator<Item = &Tables> {
        let built_in = FILES.iter().filter(move |file| is_needed(file));
        built_in
            .map(|file| if self.disabled.contains(file.name) { file.safeguards() } else { file.tables() })
            .chain([&self.user])
    }
}

fn vouches(voucher: &VoucherRule, path: &AttributePath, real: &Value) -> bool {
    let is_set = |pattern: &AttributePattern| values_at(real, pattern).next().is_some();
    voucher.attribute.iter().any(|pattern| pattern.covers(path))
        && !voucher.unless.as_deref().unwrap_or_default().iter().any(is_set)
        && voucher.needs.as_deref().unwrap_or_default().iter().all(is_set)
}
