//! Where an entry came from, and the resources that it applies to.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use super::format::List;
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;

/// Users' entries beat built-in ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    BuiltIn,
    User,
}

#[derive(Debug, Clone)]
pub struct Origin {
    pub layer: Layer,
    pub source: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct Scoped<T> {
    pub origin: Origin,
    pub entry: T,
    /// Each pattern with the text that a matching type starts with. None means every resource.
    patterns: Vec<(String, AddressPattern)>,
}

/// Entries in the order written, indexed by the types that they name.
#[derive(Debug, Clone)]
pub struct Table<T> {
    entries: Vec<Scoped<T>>,
    by_type: BTreeMap<String, Vec<usize>>,
    /// The entries that may apply to a type which they do not spell out.
    broad: Vec<usize>,
}

/// An entry that applies to one resource.
#[derive(Debug)]
pub struct Applied<'a, T> {
    pub origin: &'a Origin,
    pub entry: &'a T,
    /// The most exact of the entry's patterns that matched, if it has any.
    pub resource: Option<&'a AddressPattern>,
}

impl<T> Scoped<T> {
    pub fn new(origin: &Origin, resource: Option<List<AddressPattern>>, entry: T) -> Scoped<T> {
        let patterns = resource.as_deref().unwrap_or_default().iter();
        let patterns = patterns.map(|pattern| (type_prefix(pattern), pattern.clone())).collect();
        Scoped { origin: origin.clone(), entry, patterns }
    }

    pub fn patterns(&self) -> impl Iterator<Item = &AddressPattern> {
        self.patterns.iter().map(|(_, pattern)| pattern)
    }

    fn apply(&self, address: &Address) -> Option<Applied<'_, T>> {
        // The prefix rules out nearly all of the built-in patterns without the cost of a match.
        let resource = (self.patterns.iter())
            .filter(|(prefix, pattern)| address.resource_type.starts_with(prefix) && pattern.matches(address))
            .map(|(_, pattern)| pattern)
            .max_by_key(|pattern| pattern.specificity());
        let applied = Applied { origin: &self.origin, entry: &self.entry, resource };
        (resource.is_some() || self.patterns.is_empty()).then_some(applied)
    }
}

impl<T> Table<T> {
    pub fn push(&mut self, scoped: Scoped<T>) {
        let named = |(prefix, pattern): &(String, AddressPattern)| {
            pattern.to_string()[prefix.len()..].starts_with('.').then(|| prefix.clone())
        };
        let position = self.entries.len();
        match scoped.patterns.iter().map(named).collect::<Option<Vec<String>>>() {
            Some(types) if !types.is_empty() => {
                types.into_iter().for_each(|name| self.by_type.entry(name).or_default().push(position));
            }
            _ => self.broad.push(position),
        }
        self.entries.push(scoped);
    }

    /// The entries that apply to `address`, in the order written.
    pub fn applying(&self, address: &Address) -> Vec<Applied<'_, T>> {
        let named = self.by_type.get(&address.resource_type).into_iter().flatten();
        let mut positions: Vec<usize> = named.chain(&self.broad).copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().filter_map(|position| self.entries[position].apply(address)).collect()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { entries: Vec::new(), by_type: BTreeMap::new(), broad: Vec::new() }
    }
}

impl<T> Deref for Table<T> {
    type Target = [Scoped<T>];

    fn deref(&self) -> &[Scoped<T>] {
        &self.entries
    }
}

impl<T> Applied<'_, T> {
    pub fn specificity(&self) -> usize {
        self.resource.map_or(0, AddressPattern::specificity)
    }
}

/// The entries that apply to `address`, in the order written.
pub fn applying<'a, T>(entries: &'a [Scoped<T>], address: &Address) -> Vec<Applied<'a, T>> {
    entries.iter().filter_map(|scoped| scoped.apply(address)).collect()
}

fn type_prefix(pattern: &AddressPattern) -> String {
    let text = pattern.to_string();
    let prefix = text.split(['*', '?', '.']).next().unwrap_or_default();
    let may_be_keyword = ["module", "data", "ephemeral"].iter().any(|keyword| keyword.starts_with(prefix));
    if may_be_keyword { String::new() } else { prefix.to_owned() }
}
